"""Long measurements, each run with `python -m`."""
