"""This project's own recipe, with one set of settings for all tasks."""
