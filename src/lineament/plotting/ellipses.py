"""What pictures need of a fit, and its points' error ellipses."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from lineament.shapes.ellipses import COVERAGE

Outlines = Sequence[Sequence[int]]


class Fitted(Protocol):
    """A `Fit`, which shows itself through this package and so cannot be imported by it."""

    @property
    def points(self) -> np.ndarray: ...
    @property
    def covariance(self) -> np.ndarray: ...
    @property
    def confidence(self) -> float: ...
    @property
    def hidden(self) -> np.ndarray: ...
    @property
    def found(self) -> bool: ...


def ellipse_outlines(points: np.ndarray, covariance: np.ndarray, *, coverage: float = COVERAGE) -> np.ndarray:
    """`(n, 49, 2)`: closed curves around the points, each holding that share of its point's Gaussian."""
    variances, axes = np.linalg.eigh(covariance)
    radii = np.sqrt(-2 * math.log(1 - coverage) * variances.clip(min=0))
    angles = np.linspace(0, 2 * math.pi, 49)
    return points[:, None] + np.einsum("nij,nj,jk->nki", axes, radii, np.array([np.cos(angles), np.sin(angles)]))
