"""Reads and writes RLDS through TFDS. Nothing else in `data` loads TensorFlow."""

# This import triggers the import of the catalog, which must find no module here half loaded.
import tensorflow_datasets  # noqa: F401
