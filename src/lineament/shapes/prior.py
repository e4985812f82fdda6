"""A shape prior that allows for shapes that a few examples did not show."""

import itertools
from collections.abc import Callable

import numpy as np

from lineament.shapes.shape_model import LEAST_NOISE, POSE_PARAMETERS, ShapeModel
from lineament.shapes.similarity import align, as_complex

BEND = 0.15
"""Points this many object sizes apart bend together."""
BENDING, NOISE = 10.0 ** np.arange(-3, 0.1, 0.6), 10.0 ** np.arange(-4, 0.1, 0.5)
"""The amounts that are tried, as shares of the shapes' mean variance."""


def shape_precisions(model: ShapeModel, shapes: np.ndarray, folds: np.ndarray) -> Callable[[int | None], np.ndarray]:
    """Without any one fold, the (2n, 2n) precision of a shape in the object's frame, which leaves its pose free.

    The covariance is the shapes' own, plus that of smooth bending, plus noise, in the amounts under which
    held-out folds are likeliest.
    """
    from scipy.linalg import solve_triangular

    if model.mean.size == POSE_PARAMETERS:  # two points have no shape
        return lambda _: np.zeros((POSE_PARAMETERS, POSE_PARAMETERS))
    offsets = (align(shapes, model.mean) - model.mean).reshape(len(shapes), -1)
    # Everything is expressed along the directions that are not pose, turned so that bending is diagonal.
    free = np.linalg.svd(model.basis[:POSE_PARAMETERS])[2][POSE_PARAMETERS:]
    distances = abs(as_complex(model.mean)[:, None] - as_complex(model.mean))
    bending = np.kron(np.exp(-distances / BEND) * (1 + distances / BEND), np.eye(2))
    bends, turn = np.linalg.eigh(free @ bending @ free.T)
    axes = turn.T @ free
    offsets = offsets @ axes.T
    variance = float((offsets**2).mean())

    def covariance(of: np.ndarray, amounts: tuple[float, float]) -> np.ndarray:
        return of.T @ of / len(of) + np.diag(variance * (amounts[0] * bends.clip(0) + amounts[1]) + LEAST_NOISE)

    def negative_log_likelihood(amounts: tuple[float, float]) -> float:
        total = 0.0
        for fold in np.unique(folds)[: 5 if len(axes) < 300 else 1]:
            centred = offsets - offsets[folds != fold].mean(0)
            held, factor = centred[folds == fold], np.linalg.cholesky(covariance(centred[folds != fold], amounts))
            whitened = solve_triangular(factor, held.T, lower=True)
            total += (whitened**2).sum() / 2 + len(held) * np.log(factor.diagonal()).sum()
        return total

    amounts = min(itertools.product(BENDING, NOISE), key=negative_log_likelihood)
    return lambda without: axes.T @ np.linalg.solve(covariance(offsets[folds != without], amounts), axes)
