"""The command line. Each command parses its arguments, calls `api`, and prints the result."""
