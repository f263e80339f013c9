"""`fit`, which trains on Python objects, and the `Run` that it returns."""
