"""Local search: response maps become measurements, and a global update finds the shape that suits them all.

This is the loop of Martins, Caseiro, Henriques and Batista's DBASM poster (ECCV 2012). Its baselines differ from it
only in the values of a `LocalSearch`.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from lineament.core.kernels import clamp, kernel
from lineament.core.matrices import dot
from lineament.core.records import Record
from lineament.imaging.workspace import Workspace
from lineament.shapes.belief import Belief, move, update
from lineament.shapes.shape_model import POSE_PARAMETERS
from lineament.shapes.similarity import Pose, fit_pose, invert, map_point, offsets_in_frame
from lineament.stages.clm.detectors import LocalDetectors, ResponseMaps
from lineament.stages.clm.strategies import Measurement, gaussian_response, kernel_density, weighted_peak

Strategy = Literal["kde", "wpr", "gr"]
Weights = Literal["full", "isotropic", "equal"]
Dynamics = Literal["second-order", "first-order", "none"]
ShapePrior = Literal["anchored", "clamped", "none"]

ANCHOR = 0.5
"""The weight of the anchored prior N(0, Lambda)."""
CLAMP = 3.0
"""Standard deviations, along each mode."""
VAGUE = 1e-4
"""Without dynamics, this share of their precision stays, so that what no detector sees does not move."""


@dataclass(frozen=True, eq=False)
class LocalSearch(Record):
    """One level: the detectors answer once, and there is an update for each of `kernel_variances`."""

    detectors: LocalDetectors
    modes: int
    strategy: Strategy
    kernel_variances: tuple[float, ...]
    weights: Weights
    dynamics: Dynamics
    dynamic_noise: float
    shape_prior: ShapePrior

    def check(self) -> None:
        self.require(isinstance(self.modes, int) and self.modes >= 0, "a whole number of modes")
        self.require(1 <= len(self.kernel_variances) <= 100 and min(self.kernel_variances) > 0, "1 to 100 variances")
        self.require(0 <= self.dynamic_noise <= 1, "dynamic noise from 0 to 1")

    @property
    def summary(self) -> str:
        update = f"{self.weights} weights, dynamics {self.dynamics}, shape prior {self.shape_prior}"
        return f"local search: {self.detectors.summary}, {self.modes} modes, {self.strategy}, {update}"

    def apply(self, workspace: Workspace, belief: Belief) -> Belief:
        maps = self.detectors.respond(workspace.source, belief.pose, belief.points)
        vague = Belief.around(belief.shape_model, belief.points, self.modes)
        for number, variance in enumerate(self.kernel_variances, 1):
            measured = self.measure(maps, belief.points, variance)
            belief = self.predict(belief, vague).observe(*measured)
            if self.shape_prior == "clamped":
                belief = belief._replace(points=_on_modes(belief, vague, CLAMP)[0])
            workspace.record("local search", belief.points, "iteration limit" * (number == len(self.kernel_variances)))
        return belief

    def measure(self, maps: ResponseMaps, points: np.ndarray, variance: float) -> Measurement:
        """Where the local strategy puts each landmark, and with what precision, in the image's pixels."""
        if self.strategy == "kde":
            cells, precisions = kernel_density(maps.values, maps.to_cells(points), float(variance), 1)
        else:
            cells, precisions = (weighted_peak if self.strategy == "wpr" else gaussian_response)(maps.values)
        if self.weights != "full":
            sizes = np.sqrt(precisions[:, 0, 0] * precisions[:, 1, 1] - precisions[:, 0, 1] ** 2)
            precisions = (sizes if self.weights == "isotropic" else (sizes > 0) / variance)[:, None, None] * np.eye(2)
        return _in_pixels(maps.pose, cells + maps.corners, precisions)

    def predict(self, belief: Belief, vague: Belief) -> Belief:
        """The prior of the next update. `vague` has this level's parameters, with the precision Lambda^-1."""
        mode_precision = vague.precision.diagonal()
        noise = 1 / mode_precision + len(belief.points) * self.dynamic_noise**2
        if self.dynamics == "second-order":
            precision = diffuse(belief.precision, noise)
        else:
            precision = np.diag((VAGUE if self.dynamics == "none" else 1) / noise)
        points, pose, parameters = _on_modes(belief, vague, math.inf)
        if self.shape_prior == "anchored":
            anchor = ANCHOR * mode_precision
            anchor[:POSE_PARAMETERS] = 0
            precision += np.diag(anchor)
            update(points, pose, belief.shape_model.basis, precision, -anchor * parameters)
        return belief._replace(points=points, precision=precision, residual=vague.residual)


@kernel
def diffuse(precision: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """(Sigma + diag(noise))^-1, with Sigma cropped, or padded with zeros, to as many parameters as the noise has."""
    size = max(len(precision), len(noise))
    result, column = np.zeros((size, size)), np.empty(size)
    for row in range(len(precision)):
        for k in range(len(precision)):
            result[row, k] = precision[row, k]
    # Noise on one parameter is a change of rank one (Sherman and Morrison). Endless noise drops the parameter.
    for i in range(len(precision)):
        scale = 1 / (result[i, i] + (1 / noise[i] if i < len(noise) else 0.0))
        for k in range(size):
            column[k] = result[i, k]
        for row in range(len(precision)):
            weight = column[row] * scale
            for k in range(size):
                result[row, k] -= weight * column[k]
    for i in range(len(precision), size):
        result[i, i] = 1 / noise[i]
    return result[: len(noise), : len(noise)].copy()


@kernel
def _in_pixels(pose: Pose, cells: np.ndarray, precisions: np.ndarray) -> Measurement:
    """Carry a measurement, in place, from a grid to the image."""
    c, d, _, _ = invert(pose)
    for i in range(len(cells)):
        cells[i, 0], cells[i, 1] = map_point(pose, cells[i, 0], cells[i, 1])
        xx, xy, yy = precisions[i, 0, 0], precisions[i, 0, 1], precisions[i, 1, 1]
        precisions[i, 0, 0] = c * c * xx + 2 * c * d * xy + d * d * yy
        precisions[i, 1, 1] = d * d * xx - 2 * c * d * xy + c * c * yy
        precisions[i, 0, 1] = precisions[i, 1, 0] = c * d * (yy - xx) + (c * c - d * d) * xy
    return cells, precisions


def _on_modes(belief: Belief, vague: Belief, deviations: float) -> tuple[np.ndarray, Pose, np.ndarray]:
    """The nearest shape on the modes of `vague`, within so many standard deviations; its pose and its parameters."""
    limits = deviations / np.sqrt(vague.precision.diagonal())
    return _project(belief.points, belief.shape_model.mean, belief.shape_model.basis, limits)


@kernel
def _project(
    points: np.ndarray, mean: np.ndarray, basis: np.ndarray, limits: np.ndarray
) -> tuple[np.ndarray, Pose, np.ndarray]:
    pose = fit_pose(mean, points)
    shape, nearest, parameters = offsets_in_frame(pose, points, mean), np.empty(mean.shape), np.zeros(len(limits))
    for i in range(len(points)):
        nearest[i, 0], nearest[i, 1] = map_point(pose, mean[i, 0], mean[i, 1])
    for row in range(POSE_PARAMETERS, len(limits)):
        parameters[row] = clamp(dot(basis[row], shape), -limits[row], limits[row])
    move(nearest, pose, basis, parameters)
    return nearest, pose, parameters
