"""Regression from compressed response maps to steps of the parameters (DRMF; Asthana et al., 2013)."""

from dataclasses import dataclass

import numpy as np

from lineament.core.kernels import clamp, kernel
from lineament.core.records import Record
from lineament.imaging.workspace import Workspace
from lineament.shapes.belief import Belief, move
from lineament.shapes.error_model import ErrorModel
from lineament.shapes.shape_model import POSE_PARAMETERS, ShapeModel
from lineament.shapes.similarity import fit_pose, offsets_in_frame
from lineament.stages.clm.detectors import LocalDetectors
from lineament.stages.clm.strategies import WINDOW

MAP_SIDE = WINDOW - 1
"""Of a map that is centred on its point."""
SHAPE_GAIN = 5.0
"""The shape is a feature too, from which a step learns its own prior. This weighs it against the words."""


@dataclass(frozen=True, eq=False)
class ResponseRegression(Record):
    """One step: each map is described in a dictionary of its own, and the step is linear in those words."""

    detectors: LocalDetectors
    dictionaries: np.ndarray
    """(n, 225, words)"""
    weights: np.ndarray
    """(n words + 2n + 1, parameters), from the words, the shape's offsets from the mean, and a one."""
    errors: ErrorModel

    def check(self) -> None:
        count, _, words = self.require_array("dictionaries", np.float32, len(self.detectors.filters), MAP_SIDE**2, None)
        self.require_array("weights", np.float32, count * (words + 2) + 1, None)

    def check_points(self, count: int, modes: int) -> None:
        self.require(self.weights.shape[1] <= POSE_PARAMETERS + modes, "the shape model's parameters")

    @property
    def summary(self) -> str:
        modes, words = self.weights.shape[1] - POSE_PARAMETERS, self.dictionaries.shape[2]
        return f"regression from response maps: {self.detectors.summary}, {words} numbers a map, {modes} modes"

    def apply(self, workspace: Workspace, belief: Belief) -> Belief:
        model, points = belief.shape_model, belief.points.copy()
        maps = centred_maps(self.detectors, workspace.source, model, points)
        step = map_features(model, self.dictionaries, maps, points) @ self.weights
        move(points, belief.pose, model.basis, step.astype(np.float64))
        workspace.record("response regression", points, "last step")
        return self.errors.about(belief, points)


def centred_maps(detectors: LocalDetectors, source: np.ndarray, model: ShapeModel, points: np.ndarray) -> np.ndarray:
    maps = detectors.respond(source, fit_pose(model.mean, points), points)
    return _centre(maps.values, maps.to_cells(points))


@kernel
def _centre(maps: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """(n, 225): the square root of each map, interpolated so that its point is in the middle."""
    centred = np.empty((len(maps), MAP_SIDE * MAP_SIDE), np.float32)
    for i in range(len(maps)):
        x, y = (
            np.float32(clamp(cells[i, 0] - MAP_SIDE // 2, 0.0, 1.0)),
            np.float32(clamp(cells[i, 1] - MAP_SIDE // 2, 0.0, 1.0)),
        )
        for row in range(MAP_SIDE):
            for k in range(MAP_SIDE):
                upper = maps[i, row, k] + (maps[i, row, k + 1] - maps[i, row, k]) * x
                lower = maps[i, row + 1, k] + (maps[i, row + 1, k + 1] - maps[i, row + 1, k]) * x
                centred[i, row * MAP_SIDE + k] = np.sqrt(abs(upper + (lower - upper) * y))
    return centred


def map_features(model: ShapeModel, dictionaries: np.ndarray, maps: np.ndarray, points: np.ndarray) -> np.ndarray:
    offsets = offsets_in_frame(fit_pose(model.mean, points), points, model.mean)
    return np.hstack([(maps[:, None] @ dictionaries).ravel(), SHAPE_GAIN * offsets, 1], dtype=np.float32)
