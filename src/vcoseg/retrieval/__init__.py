"""Queries: what the user asks for, as track-table rows and embeddings."""
