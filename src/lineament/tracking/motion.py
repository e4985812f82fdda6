"""The belief about a moving object: its points and their velocity, carried from frame to frame.

There are directions in which both a fit's errors and the ways that the object can change are uncorrelated. Along those
the filter falls apart into one of two numbers, position and velocity, for each direction. How much motion to expect is
learned for each as it goes, so a direction at rest is smoothed hard and one that moves follows the fits.

Time counts in the video's usual steps, so that no constant depends on the frame rate.
"""

import math
from typing import NamedTuple

import numpy as np

from lineament.compiled import kernel
from lineament.shapes.belief import move
from lineament.shapes.shape_model import ShapeModel
from lineament.shapes.similarity import fit_pose, invert
from lineament.shapes.spread import Spread

FLICKER = 0.06
"""The share of a fit's error variance that changes between frames. The rest stays, and no filter can remove it."""
CREEP = 0.001
"""The variance of a step at rest, over that of a usual fit's error."""
GATE = 9.0
"""A surprise counts as motion once its square is about this many times the flicker's variance."""
MEMORY = 0.75
"""The share of the expected motion that lasts from one frame to the next."""
INERTIA = 0.8
"""The share of the velocity that lasts for one step."""
LASTING = 0.5
"""The share of an unexpected move's variance that is a change of velocity."""
POSE_FREEDOM = 0.1, 0.15, 0.6, 0.3
"""Of scale, turn, x and y, in object sizes. Being large and unequal gives each a direction of its own."""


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
    def of(shape_model: ShapeModel, spread: Spread) -> "Directions":
        count, basis = len(shape_model.mean), shape_model.basis
        fitted = basis[: len(spread.precision)]
        errors = fitted.T @ np.linalg.solve(spread.precision, fitted)
        errors += np.einsum("ij,iab->iajb", np.eye(count), spread.residual).reshape(errors.shape)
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
        # Rows: the variance of position, its covariance with velocity, and the variance of velocity.
        self._covariance = np.outer([FLICKER * scale, 0, FLICKER * scale], np.ones(points.size))
        self._scale, self._steps = scale, 0.0

    @property
    def expected_error(self) -> float:
        """The mean square distance, in object sizes, of the last prediction from the truth."""
        return float((self._scale + self._activity * self._steps**2) @ self._directions.reach)

    def predict(self, steps: float) -> None:
        """Move on by so many usual time steps."""
        self._steps = steps
        if self._order == 1:
            self._covariance[:] = 0
        _predict(self.points, self._directions.mean, self._directions.moves, self._velocity, self._covariance, steps)

    def update(self, fitted: np.ndarray, scale: float) -> None:
        """Take in the (n, 2) points that were fitted after a prediction."""
        self._scale = scale
        state = self._velocity, self._covariance, self._activity
        _update(self.points, *self._directions[:3], *state, fitted, FLICKER * scale, self._steps)


@kernel
def _predict(
    points: np.ndarray, mean: np.ndarray, moves: np.ndarray, velocity: np.ndarray, covariance: np.ndarray, steps: float
) -> None:
    kept = math.pow(INERTIA, steps)
    carried = (1 - kept) * INERTIA / (1 - INERTIA)
    move(points, fit_pose(mean, points), moves, velocity * carried)
    for i in range(len(velocity)):
        velocity[i] *= kept
        covariance[0, i] += carried * (2 * covariance[1, i] + carried * covariance[2, i])
        covariance[1, i] = kept * (covariance[1, i] + carried * covariance[2, i])
        covariance[2, i] *= kept * kept


@kernel
def _update(
    points: np.ndarray,
    mean: np.ndarray,
    moves: np.ndarray,
    readings: np.ndarray,
    velocity: np.ndarray,
    covariance: np.ndarray,
    activity: np.ndarray,
    fitted: np.ndarray,
    flicker: float,
    steps: float,
) -> None:
    pose = fit_pose(mean, points)
    a, b, _, _ = invert(pose)
    offsets, correction = np.empty(points.size), np.empty(points.size)
    for i in range(len(points)):
        x, y = fitted[i, 0] - points[i, 0], fitted[i, 1] - points[i, 1]
        offsets[2 * i], offsets[2 * i + 1] = a * x - b * y, b * x + a * y
    for i in range(len(velocity)):
        surprise = 0.0
        for k in range(len(offsets)):
            surprise += readings[i, k] * offsets[k]
        # This frame's own surprise counts, so that a sudden move is followed at once.
        square = surprise * surprise
        activity[i] = MEMORY * activity[i] + (1 - MEMORY) * square * square / (square + GATE * flicker) / steps
        motion = (CREEP + activity[i]) * steps
        position, shared = covariance[0, i] + motion, covariance[1, i] + LASTING * motion / steps
        posterior = 1 / (1 / position + 1 / flicker)
        correction[i] = posterior * surprise / flicker
        # The velocity is not measured. It follows the position, by its regression on it.
        slope = shared / position
        velocity[i] += slope * correction[i]
        covariance[0, i], covariance[1, i] = posterior, slope * posterior
        covariance[2, i] += LASTING * motion / (steps * steps) - slope * slope * (position - posterior)
    move(points, pose, moves, correction)
