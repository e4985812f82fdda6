"""Points that the user holds. Pins are (n, 2), with NaN for the points that are free."""

import math

import numpy as np

from lineament.shapes.belief import Belief
from lineament.shapes.boxes import size_of
from lineament.shapes.ellipses import FREEDOM
from lineament.shapes.similarity import scale_of

PIN_SPREAD = 1e-4
"""The standard deviation of a pinned point, in object sizes."""
NEAR_PIN = 0.03
"""In object sizes: about how far a good fit's worst point lies from its pin."""


def pinned(belief: Belief, pins: np.ndarray | None, freedom: float = math.inf) -> Belief:
    """The belief that agrees with the pins."""
    if pins is None:
        return belief
    precision = ~np.isnan(pins[:, 0]) / (PIN_SPREAD * scale_of(belief.pose)) ** 2
    return belief.observe(pins, precision[:, None, None] * np.eye(2), freedom)


def pins_log_likelihood(points: np.ndarray, pins: np.ndarray) -> float:
    """Of the pins, if a fit at these points is on their object. It is at most 0."""
    squares = ((points - pins) ** 2).sum(1) / (NEAR_PIN * size_of(points) + 1e-9) ** 2
    return -float(np.nansum(np.log1p(squares / FREEDOM))) * (FREEDOM + 2) / 2
