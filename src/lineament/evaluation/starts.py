"""Starts of a known difficulty, for measuring how far a method reaches."""

import numpy as np
from numpy.typing import ArrayLike

from lineament.errors import LineamentError
from lineament.evaluation.faces import FACE_ANCHORS, are_faces
from lineament.shapes.boxes import size_of
from lineament.shapes.similarity import as_complex, as_points, fit_poses


def sigma_noise_starts(
    mean: np.ndarray, truth: ArrayLike, sigma: float, *, draws: int = 10, size: float = 150.0, seed: int = 0
) -> np.ndarray:
    """`(objects, draws, n, 2)` starts for `(objects, n, 2)` true shapes, as in Alabort-i-Medina and Zafeiriou (2014).

    The mean shape gets the true scale and place, and stays upright. Three of its points get Gaussian noise of `sigma`
    pixels for an object `size` pixels across. The start is the scale and shift nearest to the affine map of those.
    """
    truth = np.asarray(truth, float)
    if truth.shape[1:] != mean.shape:
        raise LineamentError(f"expected true shapes of (objects, {len(mean)}, 2), not {truth.shape}")
    if not (sigma >= 0 and size > 0 and draws >= 1):
        raise LineamentError("sigma must be at least 0, size above 0, and draws at least 1")
    mean = (mean - mean.mean(0)) / size_of(mean)
    homogeneous = np.column_stack([mean, np.ones(len(mean))])
    noise = np.random.default_rng(seed).normal(0, sigma / size, (len(truth), draws, 3, 2))
    scales, shifts = fit_poses(mean, mean + homogeneous @ np.linalg.pinv(homogeneous[_anchors(mean)]) @ noise)
    true_scales, true_shifts = fit_poses(mean, truth[:, None])
    return as_points((as_complex(mean) * scales.real + shifts) * abs(true_scales) + true_shifts)


def _anchors(mean: np.ndarray) -> list[int]:
    """For any object but a face, two points far apart and the one furthest from the line through them."""
    if are_faces(mean[None]):
        return list(FACE_ANCHORS)
    points = as_complex(mean)
    first = int(abs(points).argmax())
    second = int(abs(points - points[first]).argmax())
    return [first, second, int(abs(((points - points[first]) / (points[second] - points[first])).imag).argmax())]
