"""Measurements: those of `bench`, and longer ones that run with `python -m`."""
