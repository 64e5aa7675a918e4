"""Video input and output: files, frame directories and arrays as upright RGB frames with presentation times."""
