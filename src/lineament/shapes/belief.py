"""What is known about one object, and its update by measured points.

In the object's frame the true points are `points + basis' p + e`. The parameters p, which are the pose and the first
modes, have a joint Gaussian. Each point's residual e, off those modes, has a Gaussian of its own.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from lineament.core.kernels import kernel
from lineament.core.matrices import dot, matvec
from lineament.shapes.ellipses import square_roots
from lineament.shapes.shape_model import POSE_PARAMETERS, ShapeModel
from lineament.shapes.similarity import Pose, displace, fit_pose, linear_part, moves_in_frame, transform

POSE_SPREAD = 0.1
"""How far, in object sizes, each parameter of the pose moves the points of a start: about a box's error."""


REWEIGHTINGS = 4


class Belief(NamedTuple):
    shape_model: ShapeModel
    points: np.ndarray
    """(n, 2) float64: the mean, in the image's pixels."""
    precision: np.ndarray
    """(m, m): of the parameters along the first m rows of the shape model's basis."""
    residual: np.ndarray
    """(n, 2, 2): the covariance of each point's residual, in the object's frame."""
    expected_error: np.ndarray | None = None
    """(n,): the error that a stage expects of each point in this very image, in object sizes, if one can tell."""
    factors: np.ndarray | None = None
    """(m, 2n): the parameters' directions, if they are not the shape model's."""

    @staticmethod
    def around(shape_model: ShapeModel, points: np.ndarray, modes: int | None = None) -> "Belief":
        """The vague belief with which a fit starts: shape varies as in training, and pose by `POSE_SPREAD`."""
        return Belief(shape_model, np.ascontiguousarray(points, np.float64), *_vague(shape_model, modes))

    @property
    def pose(self) -> Pose:
        """From the object's frame to the image."""
        return fit_pose(self.shape_model.mean, self.points)

    @property
    def basis(self) -> np.ndarray:
        return self.shape_model.basis[: len(self.precision)] if self.factors is None else self.factors

    @property
    def upright(self) -> np.ndarray:
        """The mean shape at this pose."""
        return transform(self.pose, self.shape_model.mean)

    @property
    def covariance(self) -> np.ndarray:
        """(n, 2, 2): each point's, in pixels."""
        basis = self.basis
        spread = np.linalg.solve(self.precision, basis).reshape(len(basis), -1, 2)
        linear = linear_part(self.pose)
        return linear @ (np.einsum("mia,mib->iab", basis.reshape(spread.shape), spread) + self.residual) @ linear.T

    @property
    def whitened(self) -> np.ndarray:
        """(n, 2, m): the loadings of the points' whitened errors on independent unit factors, in the object's frame."""
        shared = np.linalg.solve(np.linalg.cholesky(self.precision), self.basis).T.reshape(len(self.points), 2, -1)
        return np.linalg.solve(square_roots(shared @ shared.swapaxes(1, 2) + self.residual), shared)

    def observe(self, targets: np.ndarray, precisions: np.ndarray, freedom: float = math.inf) -> "Belief":
        """The belief after measuring (n, 2) points with (n, 2, 2) precisions, in pixels.

        A zero precision says nothing, nor does a target that is NaN. With finite degrees of `freedom`, each residual is
        Student's t, and is reweighted until it settles: a point that lies far off alone then hardly drags the others.
        """
        targets, precisions = np.array(targets, np.float64, order="C"), np.array(precisions, np.float64, order="C")
        if targets.shape != self.points.shape or precisions.shape != self.residual.shape:
            raise ValueError(f"{len(self.points)} points cannot be measured by {targets.shape} and {precisions.shape}")
        widening: Any = 1.0
        for _ in range(1 if freedom == math.inf else REWEIGHTINGS):
            state = self.points.copy(), self.precision.astype(np.float64), self.residual * widening
            alone = _condition(state, self.shape_model.mean, self.basis, targets, precisions).reshape(-1, 2, 1)
            if freedom < math.inf:
                squares = alone.swapaxes(1, 2) @ np.linalg.solve(self.residual, alone)
                widening = np.maximum((freedom + squares) / (freedom + 2), 1)
        return self._replace(points=state[0], precision=state[1], residual=state[2])


@functools.lru_cache(maxsize=64)
def _vague(shape_model: ShapeModel, modes: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The precision and the residual, which beliefs share and never change."""
    count, variances = len(shape_model.mean), shape_model.variances
    pose_variances = np.full(POSE_PARAMETERS, count * POSE_SPREAD**2)
    left_out = np.zeros(0) if modes is None else variances[modes:]
    residual = np.tile(np.eye(2) * (shape_model.noise + left_out.sum() / (2 * count)), (count, 1, 1))
    return np.diag(1 / np.concatenate([pose_variances, variances[:modes] + shape_model.noise])), residual


Matrix = tuple[float, float, float, float]
"""2x2, row by row."""


@kernel
def _matrix(stack: np.ndarray, i: int) -> Matrix:
    return stack[i, 0, 0], stack[i, 0, 1], stack[i, 1, 0], stack[i, 1, 1]


@kernel
def _product(left: Matrix, right: Matrix) -> Matrix:
    (a, b, c, d), (e, f, g, h) = left, right
    return a * e + b * g, a * f + b * h, c * e + d * g, c * f + d * h


@kernel
def _condition(
    state: tuple[np.ndarray, ...], mean: np.ndarray, basis: np.ndarray, targets: np.ndarray, precisions: np.ndarray
) -> np.ndarray:
    """Turn a belief's points, precision and residual into the posterior's, in place. Return the residuals' means."""
    points, precision, residual = state
    pose, count = fit_pose(mean, points), len(precision)
    a, b, _, _ = pose
    weighted, gains = np.zeros((count, mean.size)), np.zeros(residual.shape)
    offsets = moves_in_frame(pose, points, targets)
    for i in range(len(points)):
        # Numba's isfinite subtracts, which reassociation folds away.
        if not abs(offsets[2 * i]) + abs(offsets[2 * i + 1]) < np.inf:
            offsets[2 * i] = offsets[2 * i + 1] = 0
            continue
        # With its residual marginalised out, a point has (I + measured spread)^-1 measured to say of the parameters.
        measured = _product((a, b, -b, a), _product(_matrix(precisions, i), (a, -b, b, a)))
        spread = _matrix(residual, i)
        p, q, r, s = _product(measured, spread)
        scale = 1 / ((1 + p) * (1 + s) - q * r)
        weight = _product(((1 + s) * scale, -q * scale, -r * scale, (1 + p) * scale), measured)
        for row in range(count):
            weighted[row, 2 * i] = weight[0] * basis[row, 2 * i] + weight[1] * basis[row, 2 * i + 1]
            weighted[row, 2 * i + 1] = weight[2] * basis[row, 2 * i] + weight[3] * basis[row, 2 * i + 1]
        gain = _product(spread, weight)
        explained = _product(gain, spread)
        for k in range(4):
            gains[i, k // 2, k % 2] = gain[k]
            residual[i, k // 2, k % 2] -= explained[k]
    for row in range(count):
        for other in range(row + 1):
            precision[row, other] += dot(weighted[row], basis[other])
            precision[other, row] = precision[row, other]
    step = update(points, pose, basis, precision, matvec(weighted, offsets))
    for row in range(count):
        for k in range(mean.size):
            offsets[k] -= step[row] * basis[row, k]
    for i in range(len(points)):
        x = gains[i, 0, 0] * offsets[2 * i] + gains[i, 0, 1] * offsets[2 * i + 1]
        y = gains[i, 1, 0] * offsets[2 * i] + gains[i, 1, 1] * offsets[2 * i + 1]
        offsets[2 * i], offsets[2 * i + 1] = x, y
    displace(points, pose, offsets)
    return offsets


@kernel
def update(
    points: np.ndarray, pose: Pose, basis: np.ndarray, precision: np.ndarray, information: np.ndarray
) -> np.ndarray:
    """The information-form update: move `points` by the parameters `precision^-1 information`, and return those."""
    count = len(information)
    factor, step = np.zeros((count, count)), np.zeros(count)
    for i in range(count):  # Cholesky, and the forward substitution with it
        for j in range(i + 1):
            value = precision[i, j]
            for k in range(j):
                value -= factor[i, k] * factor[j, k]
            # The diagonal is kept inverted. A direction that has no precision takes no step.
            factor[i, j] = value * factor[j, j] if j < i else (1 / np.sqrt(value) if value > 1e-30 else 0.0)
        value = information[i]
        for k in range(i):
            value -= factor[i, k] * step[k]
        step[i] = value * factor[i, i]
    for i in range(count - 1, -1, -1):
        step[i] *= factor[i, i]
        for k in range(i):
            step[k] -= factor[i, k] * step[i]
    move(points, pose, basis, step)
    return step


@kernel
def move(points: np.ndarray, pose: Pose, basis: np.ndarray, step: np.ndarray) -> None:
    """Move points, in place, by `step` along the first rows of a basis in the object's frame."""
    offsets = np.zeros(basis.shape[1])
    for row in range(len(step)):
        weight = step[row]
        for k in range(len(offsets)):
            offsets[k] += weight * basis[row, k]
    displace(points, pose, offsets)
