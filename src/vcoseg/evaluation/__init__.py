"""Evaluation of a result against ground truth: readers, per-frame metrics and their aggregation."""
