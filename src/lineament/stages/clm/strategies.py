"""The local strategies: from each landmark's response map to a position and a 2x2 precision.

Maps are (n, 16, 16) float32 and never negative. Positions are (x, y) in their cells. An empty map has no precision.
"""

from typing import Any

import numpy as np

from lineament.core.kernels import kernel
from lineament.core.simd import LANES, element, load, maximum, ramp, splat, store, total

WINDOW = LANES
CELL_VARIANCE = 1 / 12
"""A response stands for its whole cell, so no map is sharper than this."""
EMPTY = 1e-20
LEAST_LOG_ODDS = 0.05
"""Log-odds that stand less than this above their window's mean are no response."""
FADE = 12.0
"""The variance of the Gaussian that favours a window's middle over look-alikes at its edges."""
HEIGHT = 0.2
"""Brings a usual peak to about 1."""

Measurement = tuple[np.ndarray, np.ndarray]
"""(n, 2) positions and their (n, 2, 2) precisions."""


def weighted_peak(maps: np.ndarray) -> Measurement:
    """The highest cell, trusted as much as it is high."""
    flat = maps.reshape(len(maps), -1)
    rows, columns = np.divmod(flat.argmax(1), WINDOW)
    return np.stack([columns, rows], 1).astype(np.float64), flat.max(1)[:, None, None] * np.eye(2)


def gaussian_response(maps: np.ndarray) -> Measurement:
    """The map's mean and covariance, which are those of a kernel density of endless width."""
    return kernel_density(maps, np.full((len(maps), 2), (WINDOW - 1) / 2), np.inf, 1)


@kernel
def kernel_density(maps: np.ndarray, starts: np.ndarray, variance: float, shifts: int) -> Measurement:
    """The mode that mean shifts with a Gaussian kernel reach from each start, and the map's covariance about it."""
    positions, precisions = starts.copy(), np.zeros((len(maps), 2, 2))
    down = np.empty(WINDOW, np.float32)
    for i in range(len(maps)):
        x, y = starts[i, 0], starts[i, 1]
        for _ in range(shifts):
            store(down, 0, _bell(y, variance))
            weights = moments = splat(0, WINDOW)
            for row in range(WINDOW):
                line = load(maps, (i * WINDOW + row) * WINDOW, WINDOW) * element(down, row)
                weights += line
                moments += line * row
            across = _bell(x, variance)
            mass = total(weights * across)
            if mass > EMPTY:
                x, y = total(weights * across * ramp(WINDOW)) / mass, total(moments * across) / mass
        weights = moments = squares = splat(0, WINDOW)
        for row in range(WINDOW):
            line = load(maps, (i * WINDOW + row) * WINDOW, WINDOW)
            weights += line
            moments += line * (row - y)
            squares += line * (row - y) ** 2
        mass, offsets = total(weights), ramp(WINDOW) - x
        if mass > EMPTY:
            xx, yy = total(weights * offsets * offsets) / mass + CELL_VARIANCE, total(squares) / mass + CELL_VARIANCE
            xy = total(moments * offsets) / mass
            scale = 1 / (xx * yy - xy * xy)
            precisions[i, 0, 0], precisions[i, 1, 1] = yy * scale, xx * scale
            precisions[i, 0, 1] = precisions[i, 1, 0] = -xy * scale
            positions[i, 0], positions[i, 1] = x, y
    return positions, precisions


@kernel
def sharpen(log_odds: np.ndarray) -> np.ndarray:
    """Maps from (n, 16, 16) log-odds: clipped at their mean, as a floor would swamp a peak, and faded at the edges."""
    maps, lanes, area = np.empty_like(log_odds), np.empty(WINDOW, np.float32), WINDOW * WINDOW
    fade = _bell((WINDOW - 1) / 2, FADE)
    for start in range(0, log_odds.size, area):
        sums, highest = splat(0, WINDOW), load(log_odds, start, WINDOW)
        for at in range(start, start + area, WINDOW):
            sums, highest = sums + load(log_odds, at, WINDOW), maximum(load(log_odds, at, WINDOW), highest)
        store(lanes, 0, highest)
        floor, peak = total(sums) / area + LEAST_LOG_ODDS, lanes[0]
        for lane in lanes:
            peak = lane if lane > peak else peak
        store(lanes, 0, fade * HEIGHT)
        for row in range(WINDOW):
            line = load(log_odds, start + row * WINDOW, WINDOW)
            store(
                maps, start + row * WINDOW, maximum((line - floor) * _exp(line - peak), 0) * fade * element(lanes, row)
            )
    return maps


@kernel
def _bell(centre: float, variance: float) -> Any:
    """A Gaussian of height 1 along a row of cells."""
    offsets = ramp(WINDOW) - centre
    return _exp(offsets * offsets * (-0.5 / variance))


@kernel
def _exp(exponents: Any) -> Any:
    """(1 + t / 256)^256 for a vector of t up to 0. It stops at 1e-10, so that products of three are not subnormal."""
    values = maximum(1 + exponents * (1 / 256), 0.914)
    for _ in range(8):
        values *= values
    return values
