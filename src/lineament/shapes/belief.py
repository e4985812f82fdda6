"""What is known about one object, and the one update by which all evidence changes it.

In the object's frame the true points are `points + basis' p + e`. The parameters p, which are the pose and the first
modes, have a joint Gaussian. Each point's residual e, off those modes, has a Gaussian of its own.
"""

from typing import NamedTuple

import numpy as np

from lineament.compiled import kernel
from lineament.shapes.shape_model import POSE_PARAMETERS, ShapeModel
from lineament.shapes.similarity import Pose, fit_pose, linear_part, transform


class Belief(NamedTuple):
    shape_model: ShapeModel
    points: np.ndarray
    """(n, 2) float64: the mean, in the image's pixels."""
    precision: np.ndarray
    """(m, m): of the parameters along the first m rows of the shape model's basis."""
    residual: np.ndarray
    """(n, 2, 2): the covariance of each point's residual, in the object's frame."""
    evidence: float = 0.0
    """The last stage's log-likelihood of the image."""
    doubt: np.ndarray | None = None
    """(n,): the error that a stage expects of each point in this very image, in object sizes, if one can tell."""

    @staticmethod
    def around(shape_model: ShapeModel, points: np.ndarray, modes: int | None = None, spread: float = 0.1) -> "Belief":
        """A vague belief: shape varies as in training, and pose moves the points by about `spread` object sizes."""
        count, variances = len(points), shape_model.variances
        pose_variances = np.full(POSE_PARAMETERS, count * spread**2)
        left_out = np.zeros(0) if modes is None else variances[modes:]
        residual = np.tile(np.eye(2) * (shape_model.noise + left_out.sum() / (2 * count)), (count, 1, 1))
        precision = np.diag(1 / np.concatenate([pose_variances, variances[:modes] + shape_model.noise]))
        return Belief(shape_model, np.array(points, np.float64, order="C"), precision, residual)

    @property
    def pose(self) -> Pose:
        """From the object's frame to the image."""
        return fit_pose(self.shape_model.mean, self.points)

    @property
    def upright(self) -> np.ndarray:
        """The mean shape at this pose."""
        return transform(self.pose, self.shape_model.mean)

    @property
    def covariance(self) -> np.ndarray:
        """(n, 2, 2): each point's, in pixels."""
        basis = self.shape_model.basis[: len(self.precision)]
        spread = np.linalg.solve(self.precision, basis).reshape(len(basis), -1, 2)
        linear = linear_part(self.pose)
        return linear @ (np.einsum("mia,mib->iab", basis.reshape(spread.shape), spread) + self.residual) @ linear.T

    def observe(self, targets: np.ndarray, precisions: np.ndarray) -> "Belief":
        """The belief after measuring (n, 2) points with (n, 2, 2) precisions, in pixels. Zero says nothing."""
        pose, basis = self.pose, self.shape_model.basis[: len(self.precision)]
        linear = linear_part(pose)
        offsets = np.nan_to_num(targets - self.points) @ np.linalg.inv(linear).T
        precisions = linear.T @ precisions @ linear
        # With its residual marginalised out, a point has this much to say about the parameters.
        weights = np.linalg.solve(np.eye(2) + precisions @ self.residual, precisions)
        weighted = (weights @ basis.T.reshape(-1, 2, len(basis))).reshape(-1, len(basis))
        precision = self.precision + basis @ weighted
        points = self.points.copy()
        step = update(points, pose, self.shape_model.basis, precision, offsets.ravel() @ weighted)
        gains = self.residual @ weights
        points += (gains @ (offsets - (step @ basis).reshape(-1, 2))[..., None])[..., 0] @ linear.T
        return self._replace(points=points, precision=precision, residual=self.residual - gains @ self.residual)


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
    for i in range(len(points)):
        x, y = offsets[2 * i], offsets[2 * i + 1]
        points[i, 0] += pose[0] * x - pose[1] * y
        points[i, 1] += pose[1] * x + pose[0] * y
