"""Sampling, warps and features: the compiled kernels that read pixels."""
