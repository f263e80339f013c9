"""Generates prior data by recording a policy or one of the package's own controllers."""
