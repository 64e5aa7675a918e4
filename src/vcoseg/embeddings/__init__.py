"""Appearance and motion embeddings of tracks."""
