"""Inference backends: ONNX Runtime on CPUs, and torch on GPUs."""
