"""`auto`: this project's own algorithm, with one set of settings for all tasks."""
