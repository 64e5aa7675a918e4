"""Guo, Li, Cheong and Zhou, "Video Co-segmentation for Meaningful Action Extraction", ICCV 2013.

docs/guo2013.md maps the paper's equations to this package's functions.
"""
