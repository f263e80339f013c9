"""Many runs from lists of values."""
