"""Sweeps, which train a run for each combination of some settings' values."""
