"""The belief about a moving object: its points and their velocity, carried from frame to frame.

There are directions in which both a fit's errors and the ways that the object can change are uncorrelated. Along those
the filter falls apart into one of two numbers, position and velocity, for each direction. How much motion to expect is
learned for each as it goes, so a direction at rest is smoothed hard and one that moves follows the fits.

Time counts in the video's usual steps, so that no constant depends on the frame rate.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from lineament.core.kernels import kernel
from lineament.core.matrices import matvec
from lineament.shapes.belief import move
from lineament.shapes.error_model import ErrorModel
from lineament.shapes.shape_model import ShapeModel
from lineament.shapes.similarity import fit_pose, moves_in_frame

JITTER_SHARE = 0.06
"""The share of a fit's error variance that changes between frames. The rest stays, and no filter can remove it."""
REST_NOISE = 0.001
"""The variance of a step at rest, over that of a usual fit's error."""
GATE = 9.0
"""An innovation counts as motion once its square is about this many times the jitter's variance."""
MEMORY = 0.75
"""The share of the expected motion that lasts from one frame to the next."""
INERTIA = 0.8
"""The share of the velocity that lasts for one step."""
VELOCITY_SHARE = 0.5
"""The share of an unexpected move's variance that is a change of velocity."""
POSE_FREEDOM = 0.1, 0.15, 0.6, 0.3
"""Of scale, turn, x and y, in object sizes. Being large and unequal gives each a direction of its own."""
POSITION, CROSS, VELOCITY = range(3)
"""The rows of a filter's covariance: of the position, of both, and of the velocity."""
State = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Each direction's velocity, covariance and expected motion."""


class Directions(NamedTuple):
    """2n directions in the object's frame, scaled so that a usual fit errs by 1 along each."""

    mean: np.ndarray
    moves: np.ndarray
    """(2n, 2n): each row is how one direction moves the points."""
    readings: np.ndarray
    """(2n, 2n): each row reads one direction from a move of the points."""
    reach: np.ndarray
    """(2n,): the mean square distance by which each moves the points."""

    @staticmethod
    def of(shape_model: ShapeModel, usual: ErrorModel) -> "Directions":
        count, basis = len(shape_model.mean), shape_model.basis
        fitted = basis[: len(usual.precision)]
        errors = fitted.T @ np.linalg.solve(usual.precision, fitted)
        errors += np.einsum("ij,iab->iajb", np.eye(count), usual.residual).reshape(errors.shape)
        freedom = np.concatenate([count * np.square(POSE_FREEDOM), shape_model.variances])
        changes = basis.T * freedom @ basis + shape_model.noise * np.eye(2 * count)
        root = np.linalg.cholesky(errors)
        whitening = np.linalg.inv(root)
        axes = np.linalg.eigh(whitening @ changes @ whitening.T).eigenvectors.T
        moves = axes @ root.T
        return Directions(shape_model.mean, moves, axes @ whitening, (moves**2).sum(1) / count)


class Motion:
    """One object's filter. A `scale` is a fit's error covariance over a usual fit's."""

    def __init__(self, directions: Directions, points: np.ndarray, scale: float, order: int = 2) -> None:
        self.points = points.copy()
        self.skipped = 0
        """How many stages its last prediction made needless."""
        self._directions, self._order = directions, order
        self._velocity, self._activity = np.zeros((2, points.size))
        self._covariance = np.outer([JITTER_SHARE * scale, 0, JITTER_SHARE * scale], np.ones(points.size))
        self._scale, self._steps, self._state = scale, 0.0, (self._velocity, self._covariance, self._activity)

    @property
    def expected_error(self) -> float:
        """The mean square distance, in object sizes, of the last prediction from the truth."""
        return float((self._scale + self._activity * self._steps**2) @ self._directions.reach)

    def predict(self, steps: float) -> None:
        """Move on by so many usual time steps."""
        self._steps = steps
        if self._order == 1:
            self._covariance[:] = 0
        _predict(self.points, tuple(self._directions), self._state, steps)

    def update(self, fitted: np.ndarray, scale: float) -> None:
        """Take in the (n, 2) points that were fitted after a prediction."""
        self._scale = scale
        _update(self.points, tuple(self._directions), self._state, fitted, JITTER_SHARE * scale, self._steps)


@kernel
def _predict(points: np.ndarray, axes: Any, state: State, steps: float) -> None:
    (velocity, covariance, _), directions = state, Directions(*axes)
    kept = math.pow(INERTIA, steps)
    carried = (1 - kept) * INERTIA / (1 - INERTIA)
    move(points, fit_pose(directions.mean, points), directions.moves, velocity * carried)
    for i in range(len(velocity)):
        velocity[i] *= kept
        covariance[POSITION, i] += carried * (2 * covariance[CROSS, i] + carried * covariance[VELOCITY, i])
        covariance[CROSS, i] = kept * (covariance[CROSS, i] + carried * covariance[VELOCITY, i])
        covariance[VELOCITY, i] *= kept * kept


@kernel
def _update(points: np.ndarray, axes: Any, state: State, fitted: np.ndarray, jitter: float, steps: float) -> None:
    (velocity, covariance, activity), directions = state, Directions(*axes)
    pose = fit_pose(directions.mean, points)
    innovations, correction = matvec(directions.readings, moves_in_frame(pose, points, fitted)), np.empty(points.size)
    for i, innovation in enumerate(innovations):
        # This frame's own innovation counts, so that a sudden move is followed at once.
        square = innovation * innovation
        activity[i] = MEMORY * activity[i] + (1 - MEMORY) * square * square / (square + GATE * jitter) / steps
        motion = (REST_NOISE + activity[i]) * steps
        position, shared = covariance[POSITION, i] + motion, covariance[CROSS, i] + VELOCITY_SHARE * motion / steps
        posterior = 1 / (1 / position + 1 / jitter)
        correction[i] = posterior * innovation / jitter
        # The velocity is not measured. It follows the position, by its regression on it.
        slope = shared / position
        velocity[i] += slope * correction[i]
        covariance[POSITION, i], covariance[CROSS, i] = posterior, slope * posterior
        covariance[VELOCITY, i] += VELOCITY_SHARE * motion / (steps * steps) - slope * slope * (position - posterior)
    move(points, pose, directions.moves, correction)
