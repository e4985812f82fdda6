"""Similarity transforms. A pose (a, b, tx, ty) takes (x, y) to (a x - b y + tx, b x + a y + ty)."""

import numpy as np

from lineament.compiled import kernel

Pose = tuple[float, float, float, float]


@kernel
def fit_pose(centred: np.ndarray, target: np.ndarray) -> Pose:
    """The pose that takes (n, 2) points, whose centroid is the origin, nearest to `target`."""
    a = b = tx = ty = norm = 0.0
    for i in range(len(centred)):
        x, y, u, v = centred[i, 0], centred[i, 1], target[i, 0], target[i, 1]
        a += x * u + y * v
        b += x * v - y * u
        norm += x * x + y * y
        tx += u
        ty += v
    a, b = a / norm, b / norm
    if not a * a + b * b > 1e-12:  # the points coincide, and a pose must have an inverse
        a, b = 1e-6, 0.0
    return a, b, tx / len(centred), ty / len(centred)


@kernel
def invert(pose: Pose) -> Pose:
    a, b, tx, ty = pose
    c, d = a / (a * a + b * b), -b / (a * a + b * b)
    return c, d, d * ty - c * tx, -d * tx - c * ty


@kernel
def compose(outer: Pose, inner: Pose) -> Pose:
    """The pose that applies `inner`, then `outer`."""
    a, b, tx, ty = outer
    c, d, x, y = inner
    return a * c - b * d, b * c + a * d, a * x - b * y + tx, b * x + a * y + ty


def as_complex(points: np.ndarray) -> np.ndarray:
    """(..., 2) points as x + iy, on which a similarity is a product and a sum."""
    return np.ascontiguousarray(points, np.float64).view(np.complex128)[..., 0]


def as_points(numbers: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(numbers, np.complex128)[..., None].view(np.float64)


def transform(pose: Pose, points: np.ndarray) -> np.ndarray:
    return as_points(as_complex(points) * complex(*pose[:2]) + complex(*pose[2:]))


def linear_part(pose: Pose) -> np.ndarray:
    """The 2x2 matrix that rotates and scales."""
    return np.array([[pose[0], -pose[1]], [pose[1], pose[0]]])


def fit_poses(source: np.ndarray, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Complex (..., 1) factors and shifts that take `source` nearest to the known points of (..., n, 2) shapes."""
    targets = as_complex(shapes)
    known = ~np.isnan(targets)
    sources, targets = as_complex(source) * known, np.where(known, targets, 0)
    count = known.sum(-1, keepdims=True)
    source_centre, target_centre = sources.sum(-1, keepdims=True) / count, targets.sum(-1, keepdims=True) / count
    centred = (sources - source_centre) * known
    factors = (centred.conj() * targets).sum(-1, keepdims=True) / (abs(centred) ** 2).sum(-1, keepdims=True)
    return factors, target_centre - factors * source_centre


def align(shapes: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Each shape with its pose undone, so that it differs from `source` by no similarity."""
    factors, shifts = fit_poses(source, shapes)
    return as_points((as_complex(shapes) - shifts) / factors)


def bounds(shapes: np.ndarray) -> np.ndarray:
    """(..., 4): x0, y0, x1, y1 around each shape's known points."""
    return np.concatenate([np.fmin.reduce(shapes, -2), np.fmax.reduce(shapes, -2)], -1)


def size_of(shapes: np.ndarray) -> np.ndarray:
    """An object's size: the mean of the width and height of the box around its points."""
    box = bounds(shapes)
    return (box[..., 2:] - box[..., :2]).mean(-1)
