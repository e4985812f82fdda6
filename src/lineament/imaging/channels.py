"""The one channel that a model reads: luma, or a mix of red, green and blue that shows its object better."""

import numpy as np

Channels = tuple[float, float, float] | None
"""Weights that sum to 1, so that a grey image is read as it is. None is luma."""


def mixed(pixels: np.ndarray, channels: Channels) -> np.ndarray:
    return pixels if channels is None or pixels.ndim == 2 else pixels @ np.array(channels, np.float32)
