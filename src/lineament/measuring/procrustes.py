"""Generalised Procrustes analysis, with missing points and semilandmarks. Shapes are complex, (objects, points)."""

import numpy as np

from lineament.measuring.splines import Spline
from lineament.shapes.shape_model import procrustes_mean
from lineament.shapes.similarity import as_complex, as_points

MOST_ROUNDS, SETTLED = 200, 1e-13
"""Superimposing ends when the mean moves by less than this, which takes a few rounds."""
SLIDING_ROUNDS = 5
"""The shapes settle in these. After them the mean itself only creeps along the outline, until its points bunch."""
CHUNK = 1 << 21
"""Shapes slide in lots whose systems of equations have about this many numbers."""


def superimpose(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shapes centred, of unit centroid size and turned to their mean, and that mean, also of unit size."""
    shapes = shapes - shapes.mean(1, keepdims=True)
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    mean = shapes[0]
    for _ in range(MOST_ROUNDS):
        before, mean = mean, turns_to(mean, shapes) @ shapes
        mean /= np.linalg.norm(mean)
        if np.linalg.norm(mean - before) < SETTLED:
            break
    return shapes * turns_to(mean, shapes)[:, None], mean


def turns_to(mean: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """The rotation that takes each shape nearest to a centred mean."""
    return np.exp(-1j * np.angle(shapes @ mean.conj()))


def estimate_missing(shapes: np.ndarray) -> np.ndarray:
    """Put each NaN point where the thin-plate spline from the mean to the known points takes it (Gunz et al. 2009)."""
    missing = np.isnan(shapes)
    if not missing.any():
        return shapes
    mean, shapes = as_complex(procrustes_mean(as_points(shapes), rounds=5)), shapes.copy()
    alike: dict[bytes, list[int]] = {}
    for index in np.flatnonzero(missing.any(1)).tolist():
        alike.setdefault(missing[index].tobytes(), []).append(index)
    for rows in alike.values():
        gap = missing[rows[0]]
        shapes[np.ix_(rows, gap)] = Spline(mean[~gap]).warp(mean[gap], shapes[np.ix_(rows, ~gap)])
    return shapes


def slide(shapes: np.ndarray, sliders: np.ndarray, *, by_bending: bool = True) -> np.ndarray:
    """Slide semilandmarks to the least bending energy from the mean, or the least Procrustes distance to it.

    `sliders` has the point before each, itself and the point after. A round moves each along its tangent (Bookstein
    1997), then back onto the outline as it was labelled (Gunz and Mitteroecker 2013), so none leaves it.
    """
    before, moving, after = sliders.T
    slid, lots = shapes.copy(), np.array_split(np.arange(len(shapes)), 1 + len(shapes) * len(sliders) ** 2 // CHUNK)
    for _ in range(SLIDING_ROUNDS):
        mean = superimpose(slid)[1]
        bending = Spline(mean).bending if by_bending else None
        for lot in lots:
            now, labelled = slid[lot], shapes[lot]
            tangents = np.sign(now[:, after] - now[:, before])
            centred = now - now.mean(1, keepdims=True)
            if bending is None:
                targets = mean * (np.linalg.norm(centred, axis=1) / turns_to(mean, centred))[:, None]
                steps = ((targets - centred)[:, moving] * tangents.conj()).real
            else:
                steps = _least_bending(centred, moving, tangents, bending)
            moved = now[:, moving] + steps * tangents
            slid[np.ix_(lot, moving)] = _onto_outline(moved, *(labelled[:, row] for row in sliders.T))
    return slid


def _least_bending(shapes: np.ndarray, moving: np.ndarray, tangents: np.ndarray, bending: np.ndarray) -> np.ndarray:
    directions = as_points(tangents)
    systems = bending[np.ix_(moving, moving)] * (directions @ directions.mT)
    # An ellipse can turn within itself at no cost, and the ridge then leaves it as it is.
    systems += 1e-9 * (abs(bending).max() + 1) * np.eye(len(moving))
    return -np.linalg.solve(systems, (shapes @ bending[:, moving] * tangents.conj()).real[..., None])[..., 0]


def _onto_outline(points: np.ndarray, before: np.ndarray, corner: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The nearest place on the two sides that meet at each corner."""
    sides, offsets = np.array([before, after]) - corner, points - corner
    feet = sides * (offsets / np.where(sides == 0, 1, sides)).real.clip(0, 1)
    return corner + np.where(abs(offsets - feet[0]) <= abs(offsets - feet[1]), *feet)
