"""Labelled shapes that the other shapes cannot explain, and why."""

from dataclasses import dataclass

import numpy as np

from lineament.shapes.boxes import size_of
from lineament.shapes.shape_model import ShapeModel, learn_shape_model, procrustes_mean
from lineament.shapes.sides import find_sides, reflected
from lineament.shapes.similarity import as_complex, as_points, fit_poses

FEWEST_SHAPES = 5
SUSPECT = 7.0
"""A shape is suspect when its misfit is this many times the usual one."""
LEAST_MISFIT = 0.01
"""In object sizes. Among shapes that are nearly equal, a slip of the hand is still no outlier."""
STRAY = 0.25
"""One point that is this many object sizes from where the others put it is a slip, and no anatomy."""
BOTH_SIDES = 0.2
"""Where this share of the shapes are mirror images, the set has both sides, and a side is nothing to remark on."""
FOLDS = 5


@dataclass(frozen=True)
class Outlier:
    index: int
    score: float
    """Its misfit over the usual misfit."""
    cause: str
    is_error: bool
    """Whether it is surely a labelling error, and no unusual object."""


def shape_outliers(shapes: np.ndarray) -> list[Outlier]:
    """The suspects among (N, n, 2) shapes, worst first. Missing points are NaN."""
    usable = np.flatnonzero(((~np.isnan(shapes[..., 0])).sum(1) >= 3) & (size_of(shapes) > 0))
    if len(usable) < FEWEST_SHAPES:
        return []
    numbers = np.flatnonzero(~np.isnan(shapes[usable, :, 0]).all(0))
    shapes = shapes[usable][:, numbers]
    if (mirrored := find_sides(shapes)).mean() >= BOTH_SIDES:
        shapes = reflected(shapes, mirrored)
    mean = procrustes_mean(shapes)
    if np.isnan(mean).any():
        return []
    # Each shape is judged by a model of other shapes, and of none that lies far from the mean.
    distances = np.nanmean(abs(_offsets(shapes, mean)) ** 2, axis=1)
    is_plain = distances <= max(np.quantile(distances, 0.8), 4 * np.median(distances))
    folds = np.arange(len(shapes)) % FOLDS
    models, misfits = [], np.empty(len(shapes))
    for fold in range(FOLDS):
        others = shapes[is_plain & (folds != fold)][:1000]
        others = np.concatenate([others, mean[None]]) if np.isnan(others).all(0).any() else others
        models.append(learn_shape_model(others, modes=min(shapes.shape[1] // 2, 20)))
        misfits[folds == fold] = _misfits(shapes[folds == fold], models[fold])
    usual = max(np.median(misfits), LEAST_MISFIT)
    suspects = [i for i in np.argsort(-misfits) if misfits[i] > SUSPECT * usual]
    return [
        Outlier(int(usable[i]), float(misfits[i] / usual), *_cause(shapes[i], models[folds[i]], numbers))
        for i in suspects
    ]


def _offsets(shapes: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Complex offsets from the mean, of shapes turned and scaled to match it."""
    factors, shifts = fit_poses(mean, shapes)
    centred = as_complex(shapes) - shifts
    spread = np.sqrt(np.nansum(abs(centred) ** 2, 1) / np.nansum(abs(as_complex(mean) + 0 * centred) ** 2, 1))
    return centred * np.exp(-1j * np.angle(factors)) / spread[:, None] - as_complex(mean)


def _point_misfits(shapes: np.ndarray, model: ShapeModel) -> np.ndarray:
    """(N, n): each point's distance from the nearest plausible shape, in object sizes."""
    offsets = as_points(_offsets(model.complete(shapes), model.mean))
    limits = 4 * np.sqrt(model.variances)
    weights = np.tensordot(offsets, model.modes, ((1, 2), (1, 2))).clip(-limits, limits)
    return np.linalg.norm(offsets - np.tensordot(weights, model.modes, 1), axis=2)


def _misfits(shapes: np.ndarray, model: ShapeModel) -> np.ndarray:
    return _point_misfits(shapes, model).max(1)


def _cause(shape: np.ndarray, model: ShapeModel, numbers: np.ndarray) -> tuple[str, bool]:
    distances = _point_misfits(shape[None], model)[0]
    explained, known = distances.max() / 3, np.flatnonzero(~np.isnan(shape[:, 0]))
    for first in np.argsort(-distances)[:3]:
        swapped = np.repeat(shape[None], len(shape), 0)
        swapped[:, first], swapped[np.arange(len(shape)), np.arange(len(shape))] = shape, shape[first]
        if (misfits := _misfits(swapped, model)).min() < explained:
            one, other = numbers[np.sort([first, misfits.argmin()])]
            return f"points {one} and {other} seem to be swapped", True
    if _misfits(reflected(shape[None]), model)[0] < explained:
        return "the shape is a mirror image of the others: is it the other side, or is y flipped?", False
    if np.quantile(distances, 0.85) < distances.max() / 4:
        return f"point {numbers[distances.argmax()]} is far from its place", bool(distances.max() > STRAY)
    reordered = np.repeat(shape[None], 12, 0)
    for candidate, turn in zip(reordered, np.exp(2j * np.pi * np.arange(12) / 12), strict=True):
        candidate[known] = shape[known][_nearest_order(as_complex(model.mean[known]) * turn, as_complex(shape[known]))]
    if _misfits(reordered, model).min() < explained:
        return "the points seem to be in another order", True
    return "the shape is unlike the others", False


def _nearest_order(wanted: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The order of some complex points in which they lie nearest to others, whatever their place and size."""
    from scipy.optimize import linear_sum_assignment

    wanted, given = ((points - points.mean()) / points.std() for points in (wanted, given))
    return linear_sum_assignment(abs(wanted[:, None] - given) ** 2)[1]
