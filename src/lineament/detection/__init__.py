"""Finding the object: the detector, and how it is learned from the labelled objects alone."""
