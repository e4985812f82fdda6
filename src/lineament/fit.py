"""The result of fitting one object."""

import math
from dataclasses import dataclass, field

import numpy as np

from lineament.dataset import point_index
from lineament.errors import LineamentError
from lineament.shapes.boxes import Box, bounds
from lineament.shapes.ellipses import ELLIPSE, principal_variances, probability_within, square_roots
from lineament.shapes.path import Step


@dataclass(frozen=True, eq=False)
class Fit:
    """One object's landmarks, and how sure the model is of them."""

    points: np.ndarray
    """(n, 2): x and y in pixels from the centre of the top left pixel. NaN if there is no object."""
    covariance: np.ndarray = field(repr=False)
    """(n, 2, 2): of each point's error, in square pixels."""
    confidence: float
    """The probability that the points are, on average, within 0.05 object sizes of the truth."""
    hidden: np.ndarray = field(repr=False)
    """(n,) booleans: the points that seem to be covered."""
    path: tuple[Step, ...] = field(default=(), repr=False)
    """The shape and cost at each iteration, if `path=True` was asked for."""
    mirrored: bool = False
    """Whether the object is the mirror image of the model's side. Never, if the object is symmetric."""
    names: tuple[str, ...] = field(default=(), repr=False)
    correlation: tuple[np.ndarray, complex] | None = field(default=None, repr=False)
    """(n, 2, k) loadings of the whitened errors on factors that they share, and the direction of their frame."""

    @staticmethod
    def missing(count: int, names: tuple[str, ...] = ()) -> "Fit":
        """The result for an image without the object."""
        return Fit(np.full((count, 2), np.nan), np.full((count, 2, 2), np.nan), 0.0, np.zeros(count, bool), names=names)

    @property
    def found(self) -> bool:
        return not math.isnan(self.points[0, 0])

    @property
    def box(self) -> Box:
        """x0, y0, x1, y1 around the points."""
        return tuple(bounds(self.points).tolist())

    def __getitem__(self, point: int | str) -> np.ndarray:
        """The x and y of a point, by its name or its number from 0."""
        return self.points[point_index(point, self.names, len(self.points))]

    @property
    def joint_covariance(self) -> np.ndarray:
        """(2n, 2n): of the errors of x0, y0, x1, ... together. Its diagonal blocks are `covariance`."""
        count = len(self.points)
        loadings, direction = self.correlation or (np.zeros((count, 2, 1)), 1)
        turn = np.array([[direction.real, -direction.imag], [direction.imag, direction.real]])
        turn[0] *= -1 if self.mirrored else 1
        shared = (square_roots(self.covariance) @ turn @ loadings).reshape(2 * count, -1)
        joint = (shared @ shared.T).reshape(count, 2, count, 2)
        joint[np.arange(count), :, np.arange(count)] = self.covariance
        return joint.reshape(2 * count, -1)

    @property
    def radii(self) -> np.ndarray:
        """(n,): the longer half-axis of each point's 90% ellipse, in pixels. The worst point has the largest."""
        return np.sqrt(ELLIPSE * principal_variances(self.covariance)[0])

    def within(self, pixels: float) -> np.ndarray:
        """(n,): the probability that each point is this near to the truth."""
        if not pixels >= 0:
            raise LineamentError(f"a distance is 0 or more pixels, not {pixels}")
        return np.nan_to_num(probability_within(self.covariance, pixels))

    def _repr_html_(self) -> str:
        from lineament.plotting.notebook import fit_html  # it loads the shape model's kernels

        return fit_html(self)
