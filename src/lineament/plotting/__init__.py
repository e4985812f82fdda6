"""Drawings, notebook views, and what the reports are made of."""
