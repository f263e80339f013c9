"""What an agent sees of a task, in NumPy alone, so that an exported policy needs no environment."""
