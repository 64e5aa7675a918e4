"""The track embeddings that a result stores, for search and for the reuse of its classes."""
