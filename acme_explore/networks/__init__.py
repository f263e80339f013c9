"""Haiku networks, their optimisers, and the NumPy code that runs policies without JAX."""
