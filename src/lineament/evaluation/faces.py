"""The iBUG scheme of 68 face points, for which the literature has error measures of its own."""

import numpy as np

from lineament.shapes.boxes import size_of
from lineament.shapes.similarity import as_complex

FACE_POINTS = 68
FACE_INTERIOR = [index for index in range(17, FACE_POINTS) if index not in (60, 64)]
OUTER_EYE_CORNERS = 36, 45
FACE_ANCHORS = 0, 8, 16
"""The jaw's two ends and the chin."""

CHIN, BROWS, NOSE_BASE = slice(7, 10), slice(17, 27), slice(31, 36)
RIGHT_EYE, LEFT_EYE, EYES = slice(36, 42), slice(42, 48), slice(36, 48)
OUTER_LIPS, INNER_LIPS = slice(48, 60), slice(60, 68)
WIDEST_EYE, LIPS_APART = 0.2, 0.08
"""In object sizes, and well above what faces have: an eye's radius, and the way between the two lip lines' centres."""


def are_faces(shapes: np.ndarray) -> bool:
    """Whether most of the whole shapes among (objects, n, 2) follow the scheme, in any pose from front to profile.

    They do if brows, eyes, nose, mouth and chin come in that order, the eyes are small, and the lip lines are nested.
    """
    if shapes.shape[1] != FACE_POINTS:
        return False
    shapes = shapes[np.isfinite(shapes).all(axis=(1, 2))]
    points, sizes = as_complex(shapes), size_of(shapes)
    centres = np.array([points[:, part].mean(1) for part in (BROWS, EYES, NOSE_BASE, OUTER_LIPS, CHIN)])
    follows = ((np.diff(centres, axis=0) * (centres[-1] - centres[0]).conj()).real > 0).all(axis=0)
    for eye in (points[:, RIGHT_EYE], points[:, LEFT_EYE]):
        follows &= abs(eye - eye.mean(1, keepdims=True)).max(1) < WIDEST_EYE * sizes
    follows &= abs(points[:, INNER_LIPS].mean(1) - points[:, OUTER_LIPS].mean(1)) < LIPS_APART * sizes
    return 2 * int(follows.sum()) > len(shapes)
