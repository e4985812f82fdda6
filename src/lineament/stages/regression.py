"""Regression stages: linear steps from the features around the points (the supervised descent method)."""

from dataclasses import dataclass

import numpy as np

from lineament.compiled import kernel, variable
from lineament.imaging.orientation import CHANNELS, View, describe, view_object
from lineament.imaging.projection import ROW_BLOCK, padded, project
from lineament.imaging.workspace import Step, Workspace
from lineament.records import Record
from lineament.shapes.belief import Belief, move
from lineament.shapes.similarity import Pose, fit_pose, invert
from lineament.shapes.spread import Spread

POOL = 2
SHAPE_GAIN = 5.0
"""The shape itself is a feature, from which a step learns its own prior. This weighs it against the image's."""


@dataclass(frozen=True, eq=False)
class Sites(Record):
    """Where features are read: `side` x `side` cells midway between each pair of points. A pair may be one point."""

    across: int
    """Cells to the object's size."""
    side: int
    pairs: np.ndarray

    def check(self) -> None:
        self.require_array("pairs", np.int64, None, 2)
        self.require(isinstance(self.across, int) and 1 <= self.across <= 256, "1 to 256 cells across")
        self.require(isinstance(self.side, int) and self.side in range(2, 17, 2), "an even side of 2 to 16 cells")

    def check_points(self, count: int, modes: int) -> None:
        self.require(((self.pairs >= 0) & (self.pairs < count)).all(), "pairs of the model's points")

    @staticmethod
    def covering(mean: np.ndarray, across: int, side: int, count: int) -> "Sites":
        """At most `count` sites spread over a shape: on its points, and between them where those are few."""
        first, second = np.triu_indices(len(mean)) if len(mean) <= 200 else np.diag_indices(len(mean))
        places = (mean[first] + mean[second]) / 2
        preference = np.where(first == second, 1.0, 0.25)
        chosen: list[int] = []
        distances = np.ones(len(places))
        while len(chosen) < count and (distances * preference).max() > 0.1 / across:
            chosen.append(int((distances * preference).argmax()))
            distances = np.minimum(distances, np.linalg.norm(places - places[chosen[-1]], axis=1))
        return Sites(across, side, np.stack([first[chosen], second[chosen]], 1).astype(np.int64))

    @property
    def length(self) -> int:
        """How many features come from the image."""
        return len(self.pairs) * self.side**2 * CHANNELS

    def width(self, count: int) -> int:
        """How many features there are in all, for `count` points."""
        return padded(self.length + 2 * count + 1)

    def view(self, source: np.ndarray, pose: Pose, points: np.ndarray) -> View:
        return view_object(source, pose, points, self.across, POOL, self.side // 2 + 2)

    def features(self, source: np.ndarray, mean: np.ndarray, viewed: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The features at `points`, in a view that was taken at the points `viewed`."""
        out, pose = np.zeros(self.width(len(mean)), np.float32), fit_pose(mean, viewed)
        _read(self.view(source, pose, viewed), mean, points, self.pairs, self.side, out)
        return out


@dataclass(frozen=True, eq=False)
class Regression(Record):
    """A few steps on one view. Each is of low rank: features to a few numbers, and those to a move of all points."""

    sites: Sites
    weights: np.ndarray
    """(steps, rank, features) int8"""
    moves: np.ndarray
    """(steps, rank, 2n), in the object's frame."""
    spread: Spread
    """Of the errors that this stage left on images that it had not seen."""

    def check(self) -> None:
        steps, rank, _ = self.require_array("moves", np.float64, None, None, None)
        self.require_array("weights", np.int8, steps, rank, self.sites.width(self.moves.shape[2] // 2))
        self.require(rank % ROW_BLOCK == 0, "whole blocks of rows")

    def check_points(self, count: int, modes: int) -> None:
        self.require(self.moves.shape[2] == 2 * count, "a move for each point")

    @property
    def summary(self) -> str:
        steps, rank, _ = self.moves.shape
        sites, size = len(self.sites.pairs), self.sites.across * POOL
        return f"regression: {steps} steps of rank {rank}, {sites} sites, object {size} px"

    def apply(self, workspace: Workspace, belief: Belief) -> Belief:
        sites, points = self.sites, belief.points.copy()
        mean = belief.shape_model.mean
        pose = fit_pose(mean, points)
        view = sites.view(workspace.source, pose, points)
        _regress(view, pose, mean, points, sites.side, sites.pairs, self.weights, self.moves)
        if workspace.path is not None:
            workspace.path.append(Step("regression", points, np.nan, "last step"))
        return self.spread.about(belief, points)


@kernel
def _read(view: View, mean: np.ndarray, points: np.ndarray, pairs: np.ndarray, side: int, out: np.ndarray) -> None:
    """Write the descriptors, then the shape's offsets from the mean, then a one."""
    places = np.empty((len(pairs), 2))
    for site in range(len(pairs)):
        for axis in range(2):
            places[site, axis] = (points[pairs[site, 0], axis] + points[pairs[site, 1], axis]) / 2
    describe(view, places, side, out)
    at = len(pairs) * side * side * CHANNELS
    a, b, tx, ty = invert(fit_pose(mean, points))
    for i in range(len(points)):
        x, y = points[i, 0], points[i, 1]
        out[at + 2 * i] = SHAPE_GAIN * (a * x - b * y + tx - mean[i, 0])
        out[at + 2 * i + 1] = SHAPE_GAIN * (b * x + a * y + ty - mean[i, 1])
    out[at + mean.size] = 1


@kernel
def _regress(
    view: View,
    pose: Pose,
    mean: np.ndarray,
    points: np.ndarray,
    side: int,
    pairs: np.ndarray,
    weights: np.ndarray,
    moves: np.ndarray,
) -> None:
    steps, rank, width = weights.shape
    features, step, origin = np.zeros(width, np.float32), np.empty(rank, np.float32), variable(0)
    for number in range(steps):
        _read(view, mean, points, pairs, side, features)
        project(weights, number * rank, features, origin, step, origin, rank)
        move(points, pose, moves[number], step)
