"""Whole data sets, in any format: reading, checking and writing."""
