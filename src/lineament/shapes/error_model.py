"""How far a stage's points lie from the truth, in the form that a belief takes."""

from dataclasses import dataclass

import numpy as np

from lineament.core.records import Record
from lineament.shapes.belief import Belief
from lineament.shapes.shape_model import LEAST_NOISE, POSE_PARAMETERS, ShapeModel
from lineament.shapes.similarity import differences_in_frame


@dataclass(frozen=True, eq=False)
class ErrorModel(Record):
    precision: np.ndarray
    residual: np.ndarray

    def check(self) -> None:
        self.require_array("precision", np.float64, len(self.precision), len(self.precision))
        self.require_array("residual", np.float64, None, 2, 2)

    def check_points(self, count: int, modes: int) -> None:
        self.require(len(self.residual) == count, "a residual for each point")
        self.require(POSE_PARAMETERS <= len(self.precision) <= POSE_PARAMETERS + modes, "the shape model's parameters")

    @staticmethod
    def of_covariance(shape_model: ShapeModel, covariance: np.ndarray) -> "ErrorModel":
        """Split a (2n, 2n) covariance in the object's frame between the parameters and the points' residuals."""
        count = len(shape_model.mean)
        # A point keeps a share for itself, so that a pin can hold it without dragging the rest.
        basis = shape_model.basis[: POSE_PARAMETERS + count // 2]
        along = basis @ covariance @ basis.T + LEAST_NOISE * np.eye(len(basis))
        off = np.eye(2 * count) - basis.T @ basis
        residual = np.einsum("iaib->iab", (off @ covariance @ off).reshape(count, 2, count, 2))
        return ErrorModel(np.linalg.inv(along), residual + LEAST_NOISE * np.eye(2))

    @staticmethod
    def of_errors(shape_model: ShapeModel, errors: np.ndarray) -> "ErrorModel":
        """From (N, n, 2) errors in the object's frame."""
        flat = errors.reshape(len(errors), -1)
        return ErrorModel.of_covariance(shape_model, flat.T @ flat / len(flat))

    def about(self, belief: Belief, points: np.ndarray) -> Belief:
        """A belief with these errors about new points."""
        return Belief(belief.shape_model, points, self.precision, self.residual, belief.expected_error)


def frame_errors(mean: np.ndarray, points: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """`points - truth`, each (..., n, 2), in the true object's frame."""
    return differences_in_frame(mean, truth, points, truth)
