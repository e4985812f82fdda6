"""Small convolutional networks that move the points."""
