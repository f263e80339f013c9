"""Haiku networks, and the policy's NumPy twin."""
