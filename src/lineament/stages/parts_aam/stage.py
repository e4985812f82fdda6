"""The parts-based Bayesian AAM, which refines a fit and gives the evidence by which it is scored.

The texture is each point's descriptor, whitened and compressed to 16 numbers. Its density is a probabilistic PCA, so
the cost is r'Qr / 2 with the texture's parameters marginalised out. The Jacobian is the training mean, which makes the
Hessian constant, and a step one product unless parts are covered.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lineament.core.records import Record
from lineament.imaging.orientation import POOL, CellGrid, cells_around, halve
from lineament.imaging.workspace import Workspace
from lineament.shapes.belief import Belief
from lineament.shapes.error_model import ErrorModel
from lineament.shapes.similarity import Pose
from lineament.stages.gauss_newton import iterate
from lineament.stages.parts_aam.step import (
    MEASURES,
    MISFIT,
    PART,
    NormalEquations,
    PartsTexture,
    gauss_newton_step,
)

TOLERANCE = 0.2
"""A level has converged when a step moves the points by less than this many of its cells."""


@dataclass(frozen=True, eq=False)
class PartsLevel(Record):
    texture: PartsTexture
    system: NormalEquations
    iterations: int

    def check(self) -> None:
        self.require_range("iterations", range(101))

    @cached_property
    def arguments(self) -> tuple[Any, Any]:
        return tuple(self.texture.fields().values()), tuple(self.system.fields().values())


class FitDiagnostics(NamedTuple):
    """Signs of whether a fit is right, for calibration to weigh."""

    mean_match: float
    occlusion: float
    log_texture_cost: float
    log_last_step: float
    log_travel: float
    log_prior_cost: float
    log_expected_error: float


class PointDiagnostics(NamedTuple):
    """(n,) arrays of the same for each point."""

    match: np.ndarray
    visibility: np.ndarray
    log_misfit: np.ndarray
    log_gradient: np.ndarray
    """It stays large where the image contradicts the shape prior."""
    log_travel: np.ndarray
    log_expected_error: np.ndarray


FLOORS = np.array([[1.0], [0.5], [0.003**2], [1e-6]])
"""Added before the logarithms of a point's diagnostics, so that none that is nearly zero dominates."""
FIT_DIAGNOSTICS, POINT_DIAGNOSTICS = len(FitDiagnostics._fields), len(PointDiagnostics._fields)


class Assessment(NamedTuple):
    belief: Belief
    diagnostics: FitDiagnostics
    point_table: np.ndarray
    """`PointDiagnostics` as the rows of one array."""
    residual: np.ndarray
    """(n, 16): each part's whitened residual from the mean, times its visibility."""

    @property
    def point_diagnostics(self) -> PointDiagnostics:
        return PointDiagnostics(*self.point_table)


@dataclass(frozen=True, eq=False)
class PartsAAM(Record):
    """Coarse, then fine, on one grid. With no iterations it leaves the points as they are, and only scores them."""

    across: int
    coarse: PartsLevel
    fine: PartsLevel
    errors: ErrorModel
    """The posterior."""

    def check(self) -> None:
        self.require_range("across", range(1, 257))

    @property
    def summary(self) -> str:
        iterations = self.coarse.iterations + self.fine.iterations
        role = f"up to {iterations} iterations" if iterations else "scores the fit"
        modes = len(self.fine.texture.modes)
        return f"parts-based Bayesian AAM: {role}, {modes} texture modes, object {self.across * POOL} px"

    def apply(self, workspace: Workspace, belief: Belief) -> Belief:
        return self.assess(workspace, belief).belief

    def assess(self, workspace: Workspace, belief: Belief) -> Assessment:
        mean, points, pose, count = belief.shape_model.mean, belief.points, belief.pose, len(belief.points)
        coarse_side = max(self.coarse.texture.side, self.fine.texture.side // 2)
        grid = part_cells(workspace.source, pose, points, self.across, coarse_side)
        residual, table = out = np.empty(count * PART, np.float32), np.empty((POINT_DIAGNOSTICS, count))
        measured: tuple[float, ...] = ()

        def refine(level: PartsLevel, grid: CellGrid, start: np.ndarray, tolerance: float) -> np.ndarray:
            def advance(moving: np.ndarray) -> tuple[float, float]:
                nonlocal measured
                measured = gauss_newton_step(grid, pose, mean, belief.points, level.arguments, moving, out)
                texture_cost, *_, square_step, _ = measured
                return texture_cost / 2, math.sqrt(square_step)

            if not level.iterations:
                advance(start.copy())
                return start
            return iterate(advance, start, level.iterations, tolerance, workspace.path, "parts")

        if self.coarse.iterations:
            points = refine(self.coarse, halve(grid), points, 2 * TOLERANCE / self.across)
        points = refine(self.fine, grid, points, TOLERANCE / self.across)

        texture_cost, mean_match, occlusion, prior_cost, square_step, square_travel = measured
        table[MEASURES] = 1 if belief.expected_error is None else belief.expected_error
        table[MISFIT:] = np.log(table[MISFIT:] + FLOORS)
        # Each floor keeps a value that is nearly zero from dominating its logarithm.
        diagnostics = FitDiagnostics(
            mean_match,
            occlusion,
            log_texture_cost=math.log(abs(texture_cost) / residual.size + 1e-6),
            log_last_step=math.log(square_step + 1e-7),
            log_travel=math.log(square_travel + 1e-6),
            log_prior_cost=math.log(abs(prior_cost) / count + 0.01),
            log_expected_error=0.0 if belief.expected_error is None else table[-1].sum() / count,
        )
        belief = self.errors.about(belief, points) if self.fine.iterations else belief
        return Assessment(belief, diagnostics, table, residual.reshape(-1, PART))


def part_cells(source: np.ndarray, pose: Pose, points: np.ndarray, across: int, coarse_side: int) -> CellGrid:
    """A grid with room for the coarse descriptors, and for the points to move a little."""
    return cells_around(source, pose, points, across, coarse_side + 3)
