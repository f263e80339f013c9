"""Reads and writes RLDS in the layout of TFDS. Only the builders load TFDS and TensorFlow."""
