"""Soft actor-critic as RLPD runs it (Ball, Smith, Kostrikov and Levine, 2023)."""
