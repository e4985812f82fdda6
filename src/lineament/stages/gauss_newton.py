"""The one Gauss-Newton loop, which finds the likeliest points under an image cost and two priors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lineament.compiled import kernel
from lineament.imaging.workspace import Step
from lineament.shapes.belief import Belief, update
from lineament.shapes.shape_model import POSE_PARAMETERS
from lineament.shapes.similarity import fit_pose, invert


class Linearisation(NamedTuple):
    """A cost near some points: `cost - information' p + p' hessian p / 2`, for a step p of the belief's parameters."""

    cost: float
    hessian: np.ndarray
    information: np.ndarray


def descend(
    linearise: Callable[[np.ndarray], Linearisation],
    belief: Belief,
    *,
    iterations: int,
    shape_prior: float = 1.0,
    tolerance: float = 0.0,
    path: list[Step] | None = None,
    name: str = "",
) -> Belief:
    """Minimise the cost, plus `shape_prior` times the shape's own, plus that of leaving the belief.

    It stops early when a step moves the points by less than `tolerance` object sizes, as a root mean square.
    The result's evidence is minus the last cost that was measured.
    """
    model, precision = belief.shape_model, belief.precision

    def advance(points: np.ndarray) -> tuple[float, float]:
        nonlocal precision
        cost, hessian, information = linearise(points)
        priors = belief.points, belief.precision, model.mean, model.basis, model.variances, shape_prior
        precision, moved = _step(points, *priors, hessian, information)
        return cost, moved

    points, cost = iterate(advance, belief.points, iterations, tolerance, path, name)
    return belief._replace(points=points, precision=precision, evidence=-cost)


def iterate(
    advance: Callable[[np.ndarray], tuple[float, float]],
    start: np.ndarray,
    iterations: int,
    tolerance: float,
    path: list[Step] | None,
    name: str,
) -> tuple[np.ndarray, float]:
    """The loop itself. `advance` steps points in place, and returns their cost before and how far they moved.

    A cost whose Hessian never changes brings an `advance` that has the inverse ready.
    """
    points, cost, stop = start.copy(), np.nan, "iteration limit"
    for _ in range(iterations):
        before = points if path is None else points.copy()
        cost, moved = advance(points)
        if path is not None:
            path.append(Step(name, before, cost))
        if moved < tolerance:
            stop = "converged"
            break
    if path is not None:
        path.append(Step(name, points.copy(), advance(points.copy())[0], stop))
    return points, cost


@kernel
def _step(
    points: np.ndarray,
    anchor: np.ndarray,
    anchor_precision: np.ndarray,
    mean: np.ndarray,
    basis: np.ndarray,
    variances: np.ndarray,
    shape_prior: float,
    hessian: np.ndarray,
    information: np.ndarray,
) -> tuple[np.ndarray, float]:
    """Move the points in place. Return the posterior precision, and how far they moved."""
    pose, count = fit_pose(mean, points), len(information)
    a, b, tx, ty = invert(pose)
    shape, pull = np.empty(mean.size), np.empty(mean.size)
    for i in range(len(points)):
        x, y = points[i, 0], points[i, 1]
        shape[2 * i], shape[2 * i + 1] = a * x - b * y + tx, b * x + a * y + ty
        x, y = anchor[i, 0] - x, anchor[i, 1] - y
        pull[2 * i], pull[2 * i + 1] = a * x - b * y, b * x + a * y
    precision, total = np.empty((count, count)), np.zeros(count)
    for row in range(count):
        weight = to_anchor = 0.0
        for k in range(mean.size):
            weight += basis[row, k] * shape[k]
            to_anchor += basis[row, k] * pull[k]
        for k in range(count):
            precision[row, k] = hessian[row, k] + anchor_precision[row, k]
            total[k] += anchor_precision[row, k] * to_anchor
        total[row] += information[row]
        if row >= POSE_PARAMETERS:
            stiffness = shape_prior / variances[row - POSE_PARAMETERS]
            precision[row, row] += stiffness
            total[row] -= stiffness * weight
    step, squares = update(points, pose, basis, precision, total), 0.0
    for row in range(count):
        squares += step[row] ** 2
    return precision, np.sqrt(squares / len(points))
