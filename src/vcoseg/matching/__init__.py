"""Selection of the common classes from a `TrackTable`."""
