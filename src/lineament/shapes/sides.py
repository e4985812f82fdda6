"""Which shapes are the mirror images of the others, as left wings are of right ones."""

import numpy as np

from lineament.shapes.boxes import size_of
from lineament.shapes.shape_model import procrustes_mean
from lineament.shapes.similarity import as_complex, fit_poses, place

LEAST_CHIRALITY = 0.15
"""The Procrustes distance between a shape and its mirror image below which it has no side: it is nearly a line."""
UNCLEAR, MOST_UNCLEAR = 0.4, 0.12
"""Sides are two clusters. If more than the second share of the shapes have a `handedness` under the first, the object
only bends either way, as a worm does."""


def reflected(shapes: np.ndarray, chosen: np.ndarray | bool = True) -> np.ndarray:
    """(..., n, 2) shapes, of which the chosen have x reversed."""
    return np.where(np.asarray(chosen)[..., None, None], shapes * (-1, 1), shapes)


def handedness(shapes: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """About 1 for shapes like the mean, and -1 for those like its mirror image. 0 if their points cannot tell."""
    with np.errstate(invalid="ignore", divide="ignore"):
        chirality = _square_distances(np.where(np.isnan(shapes), np.nan, reflected(mean)), mean)
        signs = (_square_distances(reflected(shapes), mean) - _square_distances(shapes, mean)) / chirality
    return np.where(chirality > LEAST_CHIRALITY**2, np.nan_to_num(signs), 0)


def find_sides(shapes: np.ndarray) -> np.ndarray:
    """(N,): whether each of (N, n, 2) shapes is a mirror image of the majority. Missing points are NaN."""
    known = (~np.isnan(shapes[..., 0])).sum(1)
    mirrored, usable = np.zeros(len(shapes), bool), (known >= 3) & (size_of(shapes) > 0)
    if not usable.any():
        return mirrored
    # The first guess at the mean is the fullest shape that has the clearest side.
    fullest = shapes[usable & (known == known[usable].max())][:50]
    mean = max(fullest, key=lambda shape: np.median(abs(handedness(fullest, shape))))
    some = shapes[usable][:: usable.sum() // 1000 + 1]
    for _ in range(3):
        mean = procrustes_mean(reflected(some, handedness(some, mean) < 0))
    signs = handedness(shapes, mean)
    if (told := signs[signs != 0]).size and np.mean(abs(told) < UNCLEAR) > MOST_UNCLEAR:
        return np.zeros(len(shapes), bool)
    is_minority = (told < 0).sum() < (told > 0).sum() or ((told < 0).sum() == (told > 0).sum() and signs[0] >= 0)
    return signs * (1 if is_minority else -1) < -UNCLEAR


def _square_distances(shapes: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """The share of each shape's spread that no similarity of the mean explains, over the points that both have."""
    shapes = np.where(np.isnan(mean), np.nan, shapes)
    factors, shifts = fit_poses(np.nan_to_num(mean), shapes)
    misses = as_complex(shapes - place(mean, factors, shifts))
    known = ~np.isnan(misses)
    centred = as_complex(shapes) - np.nansum(as_complex(shapes), -1, keepdims=True) / known.sum(-1, keepdims=True)
    return np.nansum(abs(misses) ** 2, -1) / np.nansum(abs(centred) ** 2, -1)
