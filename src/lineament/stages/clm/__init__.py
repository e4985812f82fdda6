"""Constrained local models: DBASM (Martins et al., 2012) and its baselines."""
