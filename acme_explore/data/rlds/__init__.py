"""Reads and writes RLDS through TFDS. Only this part of `data` loads TensorFlow."""

# First, so that the catalog, which this import brings in, finds no module here half loaded.
import tensorflow_datasets  # noqa: F401
