"""Regression stages: linear steps from the features around the points (the supervised descent method)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lineament.core.kernels import kernel, variable
from lineament.core.matrices import ROW_BLOCK, project
from lineament.core.records import Record
from lineament.imaging.orientation import POOL, CellGrid
from lineament.imaging.workspace import Workspace
from lineament.shapes.belief import Belief, move
from lineament.shapes.error_model import ErrorModel
from lineament.shapes.similarity import Pose
from lineament.stages.cascade.sites import Sites, read_features


@dataclass(frozen=True, eq=False)
class Regression(Record):
    """A few steps on one grid. Each is of low rank: features to a few numbers, and those to a move of all points."""

    sites: Sites
    weights: np.ndarray
    """(steps, rank, features) int8"""
    moves: np.ndarray
    """(steps, rank, 2n), in the object's frame."""
    errors: ErrorModel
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
        sites, points, pose = self.sites, belief.points.copy(), belief.pose
        grid = sites.grid(workspace.source, pose, points)
        _regress(
            grid,
            pose,
            belief.shape_model.mean,
            points,
            ((sites.side, sites.pairs, sites.fractions), self.weights, self.moves),
        )
        workspace.record("regression", points, "last step")
        return self.errors.about(belief, points)


@kernel
def _regress(grid: CellGrid, pose: Pose, mean: np.ndarray, points: np.ndarray, stage: tuple[Any, ...]) -> None:
    sites, weights, moves = stage
    steps, rank, width = weights.shape
    features, step, origin = np.zeros(width, np.float32), np.empty(rank, np.float32), variable(0)
    for number in range(steps):
        read_features(grid, mean, points, sites, features)
        project(weights, number * rank, features, origin, step, origin, rank)
        move(points, pose, moves[number], step)
