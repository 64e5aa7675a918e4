"""Torch modules: thin wrappers around the transformers models that accept any image size."""
