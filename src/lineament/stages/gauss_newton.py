"""The one Gauss-Newton loop, which finds the likeliest points under an image cost and two priors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lineament.compiled import kernel
from lineament.imaging.workspace import Step
from lineament.shapes.belief import Belief, move, update
from lineament.shapes.shape_model import POSE_PARAMETERS
from lineament.shapes.similarity import fit_pose, invert


class Linearisation(NamedTuple):
    """A cost near some points: `cost - information' p + p' hessian p / 2`, for a step p of the belief's parameters."""

    cost: float
    hessian: np.ndarray
    information: np.ndarray


class StepControl(NamedTuple):
    longest: float = np.inf
    """A step that would move the points further, in object sizes and as a root mean square, is shortened."""
    backtrack: bool = False
    """Whether half of a step is taken back, again and again, while it leaves the objective higher."""


FREE = StepControl()
ADDITIVE = np.zeros((0, 0, 0))


def descend(
    linearise: Callable[[np.ndarray], Linearisation],
    belief: Belief,
    *,
    iterations: int,
    shape_prior: float = 1.0,
    tolerance: float = 0.0,
    path: list[Step] | None = None,
    name: str = "",
    start: np.ndarray | None = None,
    control: StepControl = FREE,
    composition: np.ndarray = ADDITIVE,
    stepped: Callable[[np.ndarray], object] | None = None,
) -> Belief:
    """Minimise the cost, plus `shape_prior` times the shape's own, plus that of leaving the belief.

    It starts at `start`, or else at the belief. It stops early when a step moves the points by less than `tolerance`
    object sizes, as a root mean square. The result's evidence is minus the last cost that was measured.

    With a (k, k, modes) `composition`, the cost is linearised in a reference frame, whose step p is the step
    `p + (composition @ w) @ p` of a shape with the weights w. `stepped` is told each p that is taken.
    """
    model, precisions = belief.shape_model, [belief.precision]
    priors = belief.points, belief.precision, model.mean, model.basis, model.variances, float(shape_prior)
    lowest, best, step, moved = np.inf, belief.points, np.zeros(0), 0.0

    def advance(points: np.ndarray) -> tuple[float, float]:
        nonlocal lowest, best, step, moved
        cost, hessian, information = linearise(points)
        here = points.copy() if control.backtrack else points
        precision, penalty, fresh, length = _step(points, *priors, hessian, information, composition, control.longest)
        if control.backtrack and cost + penalty > lowest:
            points[:] = (here + best) / 2
            step, moved = step / 2, moved / 2
            taken = -step
        else:
            lowest, best, step, moved = cost + penalty, here, fresh, length
            taken = step
        if stepped:
            stepped(taken)
        precisions.append(precision)
        return cost, moved

    points, cost = iterate(advance, belief.points if start is None else start, iterations, tolerance, path, name)
    # A path ends with one more call, which only measures.
    return belief._replace(points=points, precision=precisions[-1 if path is None else -2], evidence=-cost)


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
    composition: np.ndarray,
    longest: float,
) -> tuple[np.ndarray, float, np.ndarray, float]:
    """Move the points in place. Return the posterior precision, the priors' cost before, the step and its length."""
    pose, count = fit_pose(mean, points), len(information)
    a, b, tx, ty = invert(pose)
    shape, away = np.empty(mean.size), np.empty(mean.size)
    for i in range(len(points)):
        x, y = points[i, 0], points[i, 1]
        shape[2 * i], shape[2 * i + 1] = a * x - b * y + tx, b * x + a * y + ty
        x, y = anchor[i, 0] - x, anchor[i, 1] - y
        away[2 * i], away[2 * i + 1] = a * x - b * y, b * x + a * y
    weights, to_anchor = _applied(basis[:count], shape), _applied(basis[:count], away)
    prior, pull, penalty = anchor_precision.copy(), _applied(anchor_precision, to_anchor), 0.0
    for row in range(count):
        penalty += pull[row] * to_anchor[row] / 2
        if row >= POSE_PARAMETERS:
            stiffness = shape_prior / variances[row - POSE_PARAMETERS]
            prior[row, row] += stiffness
            pull[row] -= stiffness * weights[row]
            penalty += stiffness * weights[row] ** 2 / 2

    directions, system = basis[:count].copy(), prior.copy()
    if len(composition):  # the priors are taken to the reference frame, where no warp has to be inverted
        carried = np.empty((count, count))
        for row in range(count):
            column = _applied(composition[row], weights[POSE_PARAMETERS:])
            for k in range(count):
                carried[k, row] = column[k] + (k == row)
        directions, pull, half = _product(carried, directions), _applied(carried, pull), _product(carried, prior)
        for row in range(count):
            for k, value in enumerate(_applied(carried, half[row])):
                system[row, k] = value
    for row in range(count):
        pull[row] += information[row]
        for k in range(count):
            system[row, k] += hessian[row, k]
            prior[row, k] += hessian[row, k]

    trial, squares = np.zeros(points.shape), 0.0
    step = update(trial, (1.0, 0.0, 0.0, 0.0), directions, system, pull)
    for value in trial.ravel():
        squares += value * value
    length = np.sqrt(squares / len(points))
    share = longest / length if length > longest else 1.0
    for row in range(count):
        step[row] *= share
    move(points, pose, directions, step)
    return prior, penalty, step, length * share


@kernel
def _applied(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """`matrix @ vector`, for which Numba would import SciPy's BLAS."""
    result = np.empty(len(matrix))
    for row in range(len(matrix)):
        value = 0.0
        for k in range(len(vector)):
            value += matrix[row, k] * vector[k]
        result[row] = value
    return result


@kernel
def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    result = np.zeros((len(left), right.shape[1]))
    for row in range(len(left)):
        for k in range(len(right)):
            weight = left[row, k]
            for column in range(right.shape[1]):
                result[row, column] += weight * right[k, column]
    return result
