"""Which points are each other's mirror images."""

from typing import NamedTuple

import numpy as np

from lineament.shapes.similarity import align, as_complex, as_points, fit_poses

TOLERANCE = 0.04
"""How far, in object sizes, a symmetric mean's points may lie from their twins' reflections."""


TILT = np.radians(25)
"""An axis of symmetry is upright within half of this."""


class Mirror(NamedTuple):
    axis: int
    """The coordinate that the reflection reverses: 0 for left and right, 1 for top and bottom."""
    twins: np.ndarray
    """(n,): the point that each becomes."""


def find_mirror(mean: np.ndarray) -> Mirror | None:
    """A reflection that leaves a mean shape as it is, if there is one."""
    return next(iter(find_mirrors(mean)), None)


def find_mirrors(mean: np.ndarray, tolerance: float = TOLERANCE, tilted: bool = False) -> list[Mirror]:
    """Such reflections about the image's axes, and if `tilted` about the shape's own."""
    from scipy.optimize import linear_sum_assignment

    points, found = as_complex(mean), dict[bytes, Mirror]()
    principal = np.angle((points**2).sum())
    for doubled_angle in (np.pi, 0, principal, principal + np.pi):
        moved = points.conj() * np.exp(1j * doubled_angle)
        for _ in range(3):
            _, twins = linear_sum_assignment(abs(points[:, None] - moved) ** 2)
            factor, _ = fit_poses(mean, as_points(points.conj()[twins]))
            moved = as_complex(align(as_points(points.conj()[twins]), mean))[np.argsort(twins)]
        distance = np.sqrt((abs(moved[twins] - points) ** 2).mean())
        is_upright = abs(np.angle(factor[0] ** 2)) < 2 * TILT
        if distance < tolerance and (tilted or is_upright) and (twins[twins] == np.arange(len(mean))).all():
            found.setdefault(twins.tobytes(), Mirror(int(factor[0].real > 0), twins))
    return list(found.values())
