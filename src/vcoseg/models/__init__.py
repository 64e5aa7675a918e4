"""Pretrained models: downloaded by name, and run in ONNX Runtime on a CPU or in torch on a GPU."""
