"""Writes a policy as an ONNX model, which mirrors `networks/numpy_*.py` operator by operator."""
