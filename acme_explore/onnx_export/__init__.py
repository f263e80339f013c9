"""Writes a policy as an ONNX model, from the same description as the NumPy code runs."""
