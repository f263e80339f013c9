"""One reader per file format. All give the same RLDS episodes, and none needs TensorFlow."""
