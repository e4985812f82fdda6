"""Cascaded regression: the supervised descent method (Xiong and De la Torre, 2013)."""
