"""Prior data as RLDS episodes: readers, TFDS builders and checks."""
