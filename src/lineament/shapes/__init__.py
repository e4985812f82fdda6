"""Shapes, their statistics, and the Gaussian belief about one object. Arrays only."""
