"""Runs the ONNX networks, without torch."""
