"""Tracks: association across keyframes and chunks, and the table that holds them."""
