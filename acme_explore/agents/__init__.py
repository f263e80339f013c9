"""Algorithms, each a recipe that returns parts for the runtime to run."""
