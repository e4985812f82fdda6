"""Distances, angles, areas and the like, each with its gradient, which takes the points' covariance to its own.

Points are complex here, (objects, points), and so is a gradient: the derivative by x, plus i times that by y.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lineament.errors import LineamentError
from lineament.fit import Fit
from lineament.shapes.similarity import as_complex, as_points

INTERVAL = 1.6448536269514722
"""90% of a Gaussian lies within this many standard deviations of its mean."""

Differentiated = tuple[np.ndarray, np.ndarray]


def _length(points: np.ndarray) -> Differentiated:
    steps = np.diff(points)
    return abs(steps).sum(1), -np.diff(np.sign(steps), prepend=0, append=0)


def _angle(points: np.ndarray) -> Differentiated:
    """Between the directions from point 0 to 1, and from 2 to 3."""
    first, second = points[:, 1] - points[:, 0], points[:, 3] - points[:, 2]
    turn = np.where(first * second == 0, np.nan, np.angle(second * first.conj()))
    gradient = (1j * np.sign(turn) / np.array([first, -first, -second, second]).conj()).T
    return np.degrees(abs(turn)), gradient * 180 / math.pi


def _area(points: np.ndarray) -> Differentiated:
    following = np.roll(points, -1, 1)
    signed = (points.conj() * following).imag.sum(1) / 2
    return abs(signed), np.sign(signed)[:, None] * (following - np.roll(points, 1, 1)) / 2j


def _centroid_size(points: np.ndarray) -> Differentiated:
    centred = points - points.mean(1, keepdims=True)
    size = np.linalg.norm(centred, axis=1)
    return size, centred / size[:, None]


def _difference(first: Differentiated, second: Differentiated) -> Differentiated:
    return first[0] - second[0], np.hstack([first[1], -second[1]])


def _ratio(first: Differentiated, second: Differentiated) -> Differentiated:
    divisor = np.where(second[0] == 0, np.nan, second[0])
    ratio = first[0] / divisor
    return ratio, np.hstack([first[1], -ratio[:, None] * second[1]]) / divisor[:, None]


OF_POINTS: dict[str, tuple[Callable[[np.ndarray], Differentiated], int, float]] = {
    "distance": (_length, 1, math.inf),
    "angle": (_angle, 0, 180),
    "area": (_area, 2, math.inf),
    "length": (_length, 1, math.inf),
    "centroid size": (_centroid_size, 1, math.inf),
}
"""For each kind: its function, its power of length, and its largest value."""
OF_MEASURES = {"difference": _difference, "ratio": _ratio}


class Measure(NamedTuple):
    name: str
    kind: str
    points: tuple[int, ...]
    """Those that it depends on, in the order of its gradient."""
    operands: "tuple[Measure, ...]" = ()

    @property
    def power(self) -> int:
        """The power of length in its unit: 0 for an angle, and 2 for an area."""
        if not self.operands:
            return OF_POINTS[self.kind][1]
        return self.operands[0].power - (self.operands[1].power if self.kind == "ratio" else 0)

    @property
    def in_degrees(self) -> bool:
        return self.kind == "angle" or (self.kind == "difference" and self.operands[0].in_degrees)

    @property
    def limits(self) -> tuple[float, float]:
        if not self.operands:
            return 0, OF_POINTS[self.kind][2]
        is_signed = self.kind == "difference" or any(operand.limits[0] for operand in self.operands)
        return -math.inf if is_signed else 0, math.inf

    def of(self, shapes: np.ndarray) -> Differentiated:
        """Its values in pixels, for (objects, n, 2) shapes, and their gradients. NaN where a point is missing."""
        with np.errstate(invalid="ignore", divide="ignore"):
            if self.operands:
                return OF_MEASURES[self.kind](*(operand.of(shapes) for operand in self.operands))
            return OF_POINTS[self.kind][0](as_complex(shapes)[:, self.points])


def intervals(measures: Sequence[Measure], shapes: np.ndarray, fits: Sequence[Fit]) -> np.ndarray:
    """(measures, 2, objects): the ends of 90% intervals in pixels, from each fit's joint covariance, to first order."""
    values, gradients = zip(*(measure.of(shapes) for measure in measures), strict=True)
    rows = np.repeat(np.arange(len(measures)), [len(measure.points) for measure in measures])
    columns = np.concatenate([measure.points for measure in measures])
    variances = np.full((len(fits), len(measures)), np.nan)
    for index, (fit, parts) in enumerate(zip(fits, np.nan_to_num(np.hstack(gradients)), strict=True)):
        if fit.found:
            jacobian = np.zeros((len(measures), len(fit.points)), complex)
            np.add.at(jacobian, (rows, columns), parts)
            jacobian = as_points(jacobian).reshape(len(measures), -1)
            variances[index] = (jacobian @ fit.joint_covariance * jacobian).sum(1)
    ends = np.array(values)[:, None] + INTERVAL * np.array([[-1], [1]]) * np.sqrt(variances.T.clip(min=0))[:, None]
    return np.array([end.clip(*measure.limits) for measure, end in zip(measures, ends, strict=True)])


def check_order(measure: Measure, shapes: np.ndarray) -> None:
    """Refuse an area whose outline crosses itself in all of the shapes, as the parts of such a one cancel."""
    whole = np.flatnonzero(np.isfinite(measure.of(shapes)[0])).tolist() if measure.kind == "area" else []
    if whole and all(_crosses_itself(shapes[index, measure.points]) for index in whole[:: len(whole) // 100 + 1]):
        raise LineamentError(f"the area {measure.name}: its outline crosses itself, so list the points in their order")


def _crosses_itself(polygon: np.ndarray) -> bool:
    starts = as_complex(polygon)
    sides = np.roll(starts, -1) - starts
    heights = ((starts - starts[:, None]) * sides[:, None].conj()).imag
    straddles = heights * np.roll(heights, -1, 1) < -1e-9 * abs(sides).max() ** 4
    return bool((straddles & straddles.T).any())
