"""Implementations of Chen et al. 2012 and Guo et al. 2013, and the algorithms that they share."""
