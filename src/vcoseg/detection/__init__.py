"""Keyframe features, saliency and object proposals."""
