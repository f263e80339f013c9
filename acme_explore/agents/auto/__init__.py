"""`auto`: the choice of a method for a task and its prior data."""
