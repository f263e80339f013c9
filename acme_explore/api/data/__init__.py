"""The `data` commands, as functions."""
