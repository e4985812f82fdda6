"""Fitting with a trained model: stages and restarts, the search without a box, and calibrated results."""
