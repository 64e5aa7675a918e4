"""The `Method` protocol, and the default method that implements it."""
