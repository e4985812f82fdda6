"""The result of fitting one object."""

import math
from dataclasses import dataclass, field

import numpy as np

from lineament.shapes.boxes import Box, bounds, rescale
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

    @staticmethod
    def missing(count: int) -> "Fit":
        """The result for an image without the object."""
        return Fit(np.full((count, 2), np.nan), np.full((count, 2, 2), np.nan), 0.0, np.zeros(count, bool))

    @property
    def found(self) -> bool:
        return not math.isnan(self.points[0, 0])

    @property
    def box(self) -> Box:
        """x0, y0, x1, y1 around the points."""
        return tuple(bounds(self.points).tolist())

    def enlarged(self, factor: int) -> "Fit":
        """This fit, made on a reduced image, in the full image's pixels."""
        if factor == 1:
            return self
        path = tuple(step._replace(points=rescale(step.points, factor)) for step in self.path)
        return Fit(rescale(self.points, factor), self.covariance * factor**2, self.confidence, self.hidden, path)

    def _repr_html_(self) -> str:
        from lineament.plotting.notebook import fit_html  # it loads the shape model's kernels

        return fit_html(self)
