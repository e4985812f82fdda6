"""Whether two fits are on one object. Each is taken as the ellipse of its points, so long objects may lie close."""

import cmath
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from lineament.shapes.boxes import size_of
from lineament.shapes.similarity import as_complex, as_points

SAME_OBJECT = 1.45
"""Standard deviations of the larger one's points, between the centres. It is 0.4 of the size of a round object."""
LEAST_WIDTH = 0.15
"""An object's deviation across is taken as at least this share of that along, since its points may lie on a line."""
SIZE_RATIO = 4.0
"""A much smaller object within a larger one is another object."""
SLENDER, BESIDE = 0.25, (-0.36, 0.36, -0.24, 0.24, -0.14, 0.14)
"""Objects of less width may lie closer than the detector's cells tell apart, at about so many sizes."""


class Footprint(NamedTuple):
    centre: complex
    axis: complex
    """The direction in which the points spread most, with that standard deviation as its length."""
    width: float
    """The deviation across, over that along."""

    @staticmethod
    def of(points: np.ndarray) -> "Footprint":
        centred = (numbers := as_complex(points)) - (centre := complex(numbers.sum()) / len(points))
        both, difference = float((centred @ centred.conj()).real) + 1e-12, complex(centred @ centred)
        along = math.sqrt((both + abs(difference)) / (2 * len(points)))
        width = math.sqrt(abs(both - abs(difference)) / (both + abs(difference)))
        return Footprint(centre, cmath.rect(along, cmath.phase(difference) / 2), max(width, LEAST_WIDTH))

    def deviations(self, offsets: Any) -> Any:
        """The Mahalanobis length of complex offsets."""
        own = offsets / self.axis
        return abs(own.real + 1j * own.imag / self.width)


def are_same_object(first: np.ndarray, second: np.ndarray) -> bool:
    small, large = sorted(map(Footprint.of, (first, second)), key=lambda each: abs(each.axis))
    # Long objects that cross have one centre, and the end of one lies far outside the other.
    is_along = large.deviations(small.axis) < 2 * SAME_OBJECT
    is_near = large.deviations(small.centre - large.centre) < SAME_OBJECT
    return is_near and is_along and abs(large.axis) < SIZE_RATIO * abs(small.axis)


def is_among(points: np.ndarray, others: Iterable[np.ndarray]) -> bool:
    return any(are_same_object(points, other) for other in others)


def places_beside(points: np.ndarray) -> list[np.ndarray]:
    """Where other objects would lie side by side with this one, if it is slender."""
    if (footprint := Footprint.of(points)).width >= SLENDER:
        return []
    shifts = as_points(1j * footprint.axis / abs(footprint.axis) * size_of(points) * np.array(BESIDE))
    return list(points + shifts[:, None])
