"""SUPE with a count-based bonus, and with one set of settings for all tasks."""
