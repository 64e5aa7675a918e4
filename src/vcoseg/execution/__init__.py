"""Executors, parallel mapping, cancellation and progress reporting."""
