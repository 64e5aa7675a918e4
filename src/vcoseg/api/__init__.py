"""The Python entry points, and the results that they return."""
