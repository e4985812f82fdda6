"""Similarity transforms. A pose (a, b, tx, ty) takes (x, y) to (a x - b y + tx, b x + a y + ty)."""

import math

import numpy as np

from lineament.core.kernels import kernel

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
def map_vector(pose: Pose, x: float, y: float) -> tuple[float, float]:
    """A difference of points, turned and scaled."""
    return pose[0] * x - pose[1] * y, pose[1] * x + pose[0] * y


@kernel
def map_point(pose: Pose, x: float, y: float) -> tuple[float, float]:
    x, y = map_vector(pose, x, y)
    return x + pose[2], y + pose[3]


@kernel
def invert(pose: Pose) -> Pose:
    a, b, tx, ty = pose
    c, d = a / (a * a + b * b), -b / (a * a + b * b)
    return c, d, d * ty - c * tx, -d * tx - c * ty


@kernel
def compose(outer: Pose, inner: Pose) -> Pose:
    """The pose that applies `inner`, then `outer`."""
    return map_vector(outer, inner[0], inner[1]) + map_point(outer, inner[2], inner[3])


@kernel
def offsets_in_frame(pose: Pose, points: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """(2n,): how far (n, 2) points lie from a `reference` shape in the frame of a pose."""
    offsets, to_frame = np.empty(points.size), invert(pose)
    for i in range(len(points)):
        x, y = map_point(to_frame, points[i, 0], points[i, 1])
        offsets[2 * i], offsets[2 * i + 1] = x - reference[i, 0], y - reference[i, 1]
    return offsets


@kernel
def moves_in_frame(pose: Pose, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """(2n,): the way from some (n, 2) points of the image to others, in the frame of a pose."""
    moves, to_frame = np.empty(start.size), invert(pose)
    for i in range(len(start)):
        moves[2 * i], moves[2 * i + 1] = map_vector(to_frame, end[i, 0] - start[i, 0], end[i, 1] - start[i, 1])
    return moves


@kernel
def displace(points: np.ndarray, pose: Pose, moves: np.ndarray) -> None:
    """Add (2n,) moves in the frame of a pose to the points, in place."""
    for i in range(len(points)):
        x, y = map_vector(pose, moves[2 * i], moves[2 * i + 1])
        points[i, 0] += x
        points[i, 1] += y


def scale_of(pose: Pose) -> float:
    return math.hypot(pose[0], pose[1])


def as_complex(points: np.ndarray) -> np.ndarray:
    """(..., 2) points as x + iy, on which a similarity is a product and a sum."""
    return np.ascontiguousarray(points, np.float64).view(np.complex128)[..., 0]


def as_points(numbers: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(numbers, np.complex128)[..., None].view(np.float64)


def transform(pose: Pose, points: np.ndarray) -> np.ndarray:
    return place(points, complex(*pose[:2]), complex(*pose[2:]))


def place(shapes: np.ndarray, factors: np.ndarray | complex, shifts: np.ndarray | complex) -> np.ndarray:
    """(..., n, 2) shapes under similarities that are given as `fit_poses` gives them."""
    return as_points(as_complex(shapes) * factors + shifts)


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


def differences_in_frame(mean: np.ndarray, start: np.ndarray, end: np.ndarray, posed: np.ndarray) -> np.ndarray:
    """`end - start`, each (..., n, 2), in the frames of the shapes `posed`."""
    return as_points(as_complex(end - start) / fit_poses(mean, posed)[0])
