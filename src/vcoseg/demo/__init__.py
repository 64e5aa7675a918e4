"""Synthetic clips with known ground truth, for `vcoseg demo` and the tests."""
