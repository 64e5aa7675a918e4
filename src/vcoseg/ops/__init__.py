"""Pure functions on boxes, images, masks and vectors."""
