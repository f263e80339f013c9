"""The check of a GPU, which `gpu_check.py` in a checkout starts."""
