"""Which points are each other's mirror images."""

from typing import NamedTuple

import numpy as np

from lineament.shapes.similarity import align, as_complex, fit_poses

TOLERANCE = 0.04
"""How far, in object sizes, a symmetric mean's points may lie from their twins' reflections."""
TILT = np.radians(25)
"""The axis of symmetry lies within half of this of an axis of the image."""


class Mirror(NamedTuple):
    axis: int
    """The coordinate that the reflection reverses: 0 for left and right, 1 for top and bottom."""
    twins: np.ndarray
    """(n,): the point that each becomes."""


def find_mirror(mean: np.ndarray) -> Mirror | None:
    """The reflection that leaves a mean shape as it is, if there is one."""
    from scipy.optimize import linear_sum_assignment

    for axis in (0, 1):
        reflected = moved = mean * np.where(np.arange(2) == axis, -1, 1)
        for _ in range(3):
            _, twins = linear_sum_assignment(abs(as_complex(mean)[:, None] - as_complex(moved)) ** 2)
            factor, _ = fit_poses(mean, reflected[twins])
            moved = align(reflected[twins], mean)[np.argsort(twins)]
        is_close = np.sqrt(((moved[twins] - mean) ** 2).sum(1).mean()) < TOLERANCE
        if is_close and abs(np.angle(factor[0])) < TILT and (twins[twins] == np.arange(len(mean))).all():
            return Mirror(axis, twins)
    return None
