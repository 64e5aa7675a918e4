"""Atomic writes, cache keys and CSV tables."""
