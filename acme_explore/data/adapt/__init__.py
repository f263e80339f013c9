"""Turns stored episodes into those that a task and the `prior_*` settings ask for."""
