"""The Gauss-Newton loop, which finds the likeliest points under an image cost and two priors."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lineament.core.kernels import kernel
from lineament.core.matrices import dot, matmul, matvec
from lineament.shapes.belief import Belief, move, update
from lineament.shapes.path import Step
from lineament.shapes.shape_model import POSE_PARAMETERS
from lineament.shapes.similarity import fit_pose, moves_in_frame, offsets_in_frame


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


Priors = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, float]
"""The belief's points and precision; the shape model's mean, basis and variances; and the weight of those."""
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
    object sizes, as a root mean square.

    With a (k, k, modes) `composition`, the cost is linearised in a reference frame, whose step p is the step
    `p + (composition @ w) @ p` of a shape with the weights w. `stepped` is told each p that is taken.
    """
    model, precisions = belief.shape_model, [belief.precision]
    priors = belief.points, belief.precision, model.mean, model.basis, model.variances, float(shape_prior)
    lowest, best, step, moved = np.inf, belief.points, np.zeros(0), 0.0

    def advance(points: np.ndarray) -> tuple[float, float]:
        nonlocal lowest, best, step, moved
        cost = (linear := linearise(points)).cost
        here = points.copy() if control.backtrack else points
        precision, prior_cost, fresh, length = _step(points, priors, tuple(linear), composition, control.longest)
        if control.backtrack and cost + prior_cost > lowest:
            points[:] = (here + best) / 2
            step, moved = step / 2, moved / 2
            taken = -step
        else:
            lowest, best, step, moved = cost + prior_cost, here, fresh, length
            taken = step
        if stepped:
            stepped(taken)
        precisions.append(precision)
        return cost, moved

    points = iterate(advance, belief.points if start is None else start, iterations, tolerance, path, name)
    # A path ends with one more call, which only measures.
    return belief._replace(points=points, precision=precisions[-1 if path is None else -2])


def iterate(
    advance: Callable[[np.ndarray], tuple[float, float]],
    start: np.ndarray,
    iterations: int,
    tolerance: float,
    path: list[Step] | None,
    name: str,
) -> np.ndarray:
    """The loop itself. `advance` steps points in place, and returns their cost before and how far they moved.

    A cost whose Hessian never changes brings an `advance` that has the inverse ready.
    """
    points, stop = start.copy(), "iteration limit"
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
    return points


@kernel
def _step(
    points: np.ndarray, priors: Priors, cost: tuple[Any, ...], composition: np.ndarray, longest: float
) -> tuple[np.ndarray, float, np.ndarray, float]:
    """Move the points in place. Return the posterior precision, the priors' cost before, the step and its length."""
    (anchor, anchor_precision, mean, basis, variances, shape_prior), (_, hessian, information) = priors, cost
    pose, count = fit_pose(mean, points), len(information)
    weights = matvec(basis[:count], offsets_in_frame(pose, points, mean))
    to_anchor = matvec(basis[:count], moves_in_frame(pose, points, anchor))
    prior, descent, prior_cost = anchor_precision.copy(), matvec(anchor_precision, to_anchor), 0.0
    for row in range(count):
        prior_cost += descent[row] * to_anchor[row] / 2
        if row >= POSE_PARAMETERS:
            mode_precision = shape_prior / variances[row - POSE_PARAMETERS]
            prior[row, row] += mode_precision
            descent[row] -= mode_precision * weights[row]
            prior_cost += mode_precision * weights[row] ** 2 / 2

    directions, system = basis[:count].copy(), prior.copy()
    if len(composition):  # the priors are taken to the reference frame, where no warp has to be inverted
        jacobian = np.empty((count, count))
        for row in range(count):
            column = matvec(composition[row], weights[POSE_PARAMETERS:])
            for k in range(count):
                jacobian[k, row] = column[k] + (k == row)
        directions, descent, half = matmul(jacobian, directions), matvec(jacobian, descent), matmul(jacobian, prior)
        for row in range(count):
            for k, value in enumerate(matvec(jacobian, half[row])):
                system[row, k] = value
    for row in range(count):
        descent[row] += information[row]
        for k in range(count):
            system[row, k] += hessian[row, k]
            prior[row, k] += hessian[row, k]

    trial = np.zeros(points.shape)
    step = update(trial, (1.0, 0.0, 0.0, 0.0), directions, system, descent)
    length = np.sqrt(dot(trial.ravel(), trial.ravel()) / len(points))
    share = longest / length if length > longest else 1.0
    for row in range(count):
        step[row] *= share
    move(points, pose, directions, step)
    return prior, prior_cost, step, length * share
