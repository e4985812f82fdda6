"""The parts-based Bayesian AAM, which refines a fit and gives the evidence by which it is judged.

The texture is each point's descriptor, whitened and compressed to 16 numbers. Its density is a probabilistic PCA, so
the cost is r'Qr / 2 with the texture's parameters marginalised out. The Jacobian is the training mean, which makes the
Hessian constant, and a step one product unless parts are covered.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lineament.compiled import kernel, variable
from lineament.imaging.orientation import CHANNELS, View, describe, halve, view_object
from lineament.imaging.projection import ROW_BLOCK, padded, project
from lineament.imaging.sampling import clamp
from lineament.imaging.workspace import Workspace
from lineament.records import Record
from lineament.shapes.belief import Belief
from lineament.shapes.similarity import Pose, fit_pose, invert
from lineament.shapes.spread import Spread
from lineament.simd import load, store, total
from lineament.stages.gauss_newton import iterate

PART = 16
"""Numbers a part: 15 of texture, then one that tells the part from other image content."""
POOL = 2
TOLERANCE = 0.2
"""A level has converged when a step moves the points by less than this many of its cells."""
COVERED, CLEAR = 0.2, 0.55
"""A part's weight rises from nothing to one between these shares of the match that the better parts have."""
CONJUGATE_STEPS = 5
CLUES, POINT_CLUES = 7, 3


@dataclass(frozen=True, eq=False)
class Parts(Record):
    """The texture model at one resolution, with its Gauss-Newton step. Matrices are padded for `project`."""

    side: int
    filters: np.ndarray
    """(n, 16, descriptor) int8, from a descriptor to a part."""
    terms: np.ndarray
    """(5, n, 16): the filters' units, the mean part, its slopes along x and y, and its weights in the match."""
    modes: np.ndarray
    """(M, 16 n): the texture modes W, times the root of A, so that Q is I - modes' modes."""
    coupling: np.ndarray
    """(2n, M): J' modes'."""
    neighbours: np.ndarray
    """(n, n): each point's match is this average of its neighbours', since a cover is in one piece."""

    def check(self) -> None:
        self.require(isinstance(self.side, int) and self.side in range(2, 17, 2), "an even side of 2 to 16 cells")
        count, _, _ = self.require_array("filters", np.int8, None, PART, self.side**2 * CHANNELS)
        modes, _ = self.require_array("modes", np.float32, None, PART * count)
        self.require(modes % ROW_BLOCK == 0, "whole blocks of modes")
        self.require_array("terms", np.float32, 5, count, PART)
        self.require_array("coupling", np.float32, padded(2 * count, ROW_BLOCK), padded(modes))
        self.require_array("neighbours", np.float32, padded(count, ROW_BLOCK), padded(count))

    def check_points(self, count: int, modes: int) -> None:
        self.require(len(self.filters) == count, "a part for each point")


@dataclass(frozen=True, eq=False)
class Refinement(Record):
    """Iterations on one `Parts`, against the shape prior and an anchor at the points where they began."""

    parts: Parts
    iterations: int
    hessian: np.ndarray
    """(2n, 2n): the texture's, tempered."""
    prior: np.ndarray
    """(2n, 2n): the shape's precision."""
    gain: np.ndarray
    """(2n, 2n): the inverse of the whole Hessian, while no part is covered."""
    temper: float
    """The weight of the texture's log-likelihood, which overstates what it knows."""
    anchor: float
    """The precision of each coordinate of the first points."""

    def check(self) -> None:
        size = 2 * len(self.parts.filters)
        self.require(isinstance(self.iterations, int) and 0 <= self.iterations <= 100, "0 to 100 iterations")
        for name in ("hessian", "prior", "gain"):
            self.require_array(name, np.float32, padded(size, ROW_BLOCK), padded(size))

    @cached_property
    def arguments(self) -> tuple:
        parts = self.parts
        texture = parts.side, parts.filters, parts.terms, parts.modes, parts.coupling, parts.neighbours
        return *texture, self.hessian, self.prior, self.gain, float(self.temper), float(self.anchor)


class Assessment(NamedTuple):
    belief: Belief
    clues: np.ndarray
    """Signs of whether the fit is right, for calibration to weigh. The last is the mean log of the belief's doubt."""
    matches: np.ndarray
    """(3, n): each point's match (1 as in training, 0 as other content), its weight, and the log of its doubt."""
    texture: np.ndarray
    """(n, 16): each part's whitened residual from the mean, times its weight."""


@dataclass(frozen=True, eq=False)
class Appearance(Record):
    """Coarse, then fine, on one view. With no iterations it leaves the points as they are, and only judges them."""

    across: int
    coarse: Refinement
    fine: Refinement
    spread: Spread
    """The posterior."""

    def check(self) -> None:
        self.require(isinstance(self.across, int) and 1 <= self.across <= 256, "1 to 256 cells across")

    @property
    def summary(self) -> str:
        iterations = self.coarse.iterations + self.fine.iterations
        role = f"up to {iterations} iterations" if iterations else "judges the fit"
        modes = len(self.fine.parts.modes)
        return f"parts-based Bayesian AAM: {role}, {modes} texture modes, object {self.across * POOL} px"

    def apply(self, workspace: Workspace, belief: Belief) -> Belief:
        return self.assess(workspace, belief).belief

    def assess(self, workspace: Workspace, belief: Belief) -> Assessment:
        mean, points = belief.shape_model.mean, belief.points
        pose = fit_pose(mean, points)
        fine_view = view_parts(
            workspace.source, pose, points, self.across, max(self.coarse.parts.side, self.fine.parts.side // 2)
        )
        clues, matches = np.zeros(CLUES), np.zeros((POINT_CLUES, len(points)))
        texture = np.empty(PART * len(points), np.float32)
        if belief.doubt is not None:
            matches[2] = np.log(belief.doubt + 1e-6)
            clues[-1] = matches[2].sum() / len(points)

        def refine(level: Refinement, view: View, start: np.ndarray, tolerance: float) -> tuple[np.ndarray, float]:
            def advance(moving: np.ndarray) -> tuple[float, float]:
                return _advance(view, pose, mean, moving, belief.points, texture, clues, matches, *level.arguments)

            if not level.iterations:
                return start, advance(start.copy())[0]
            return iterate(advance, start, level.iterations, tolerance, workspace.path, "parts")

        if self.coarse.iterations:
            points, _ = refine(self.coarse, halve(fine_view), points, 2 * TOLERANCE / self.across)
        points, cost = refine(self.fine, fine_view, points, TOLERANCE / self.across)
        belief = self.spread.about(belief, points, -cost) if self.fine.iterations else belief._replace(evidence=-cost)
        return Assessment(belief, clues, matches, texture.reshape(-1, PART))


def view_parts(source: np.ndarray, pose: Pose, points: np.ndarray, across: int, coarse_side: int) -> View:
    """A view with room for the coarse descriptors, and for the points to move a little."""
    return view_object(source, pose, points, across, POOL, coarse_side + 3)


@kernel
def _advance(
    view: View,
    pose: Pose,
    mean: np.ndarray,
    points: np.ndarray,
    first: np.ndarray,
    texture: np.ndarray,
    clues: np.ndarray,
    matches: np.ndarray,
    side: int,
    filters: np.ndarray,
    terms: np.ndarray,
    modes: np.ndarray,
    coupling: np.ndarray,
    neighbours: np.ndarray,
    hessian: np.ndarray,
    prior: np.ndarray,
    gain: np.ndarray,
    temper: float,
    anchor: float,
) -> tuple[float, float]:
    """One robust Gauss-Newton step, in place. Return the cost before it, and its length in object sizes."""
    count, size, origin = len(points), PART * len(points), variable(0)
    match = np.zeros(neighbours.shape[1], np.float32)
    _read_parts(view, points, side, filters, terms, texture, match)
    clues[0], clues[1] = _weigh_parts(match, neighbours, matches)
    squares = 0.0
    for i in range(count):
        part = load(texture, i * PART, PART)
        squares += total(part * part)
        store(texture, i * PART, part * matches[1, i])

    # J'Qr is J'r less what the texture modes explain.
    explained, coupled = np.zeros(coupling.shape[1], np.float32), np.zeros(len(coupling), np.float32)
    project(modes, origin, texture, origin, explained, origin, len(modes))
    project(coupling, origin, explained, origin, coupled, origin, len(coupling))
    for mode in range(len(modes)):
        squares -= explained[mode] ** 2

    shape, force = np.zeros(prior.shape[1], np.float32), np.zeros(prior.shape[1], np.float32)
    a, b, tx, ty = invert(pose)
    for i in range(count):
        x, y = points[i, 0], points[i, 1]
        shape[2 * i], shape[2 * i + 1] = a * x - b * y + tx - mean[i, 0], b * x + a * y + ty - mean[i, 1]
    project(prior, origin, shape, origin, force, origin, len(prior))
    strain = 0.0
    for i in range(count):
        x, y = first[i, 0] - points[i, 0], first[i, 1] - points[i, 1]
        part = load(texture, i * PART, PART)
        for axis, pull in enumerate((a * x - b * y, b * x + a * y)):
            at = 2 * i + axis
            slope = total(part * load(terms, (2 + axis) * size + i * PART, PART)) - coupled[at]
            strain += shape[at] * force[at]
            force[at] = anchor * pull - temper * matches[1, i] * slope - force[at]

    step = _solve(hessian, prior, gain, anchor, matches, force, CONJUGATE_STEPS if clues[1] > 0.01 else 1)
    moved = travelled = 0.0
    for i in range(count):
        x, y = step[2 * i], step[2 * i + 1]
        points[i, 0] += pose[0] * x - pose[1] * y
        points[i, 1] += pose[1] * x + pose[0] * y
        moved += (x * x + y * y) / count
        travelled += ((points[i, 0] - first[i, 0]) ** 2 + (points[i, 1] - first[i, 1]) ** 2) * (a * a + b * b) / count
    clues[2], clues[3] = math.log(abs(squares) / size + 1e-6), math.log(moved + 1e-7)
    clues[4], clues[5] = math.log(travelled + 1e-6), math.log(abs(strain) / count + 0.01)
    return squares / 2, math.sqrt(moved)


@kernel
def _solve(
    hessian: np.ndarray,
    prior: np.ndarray,
    gain: np.ndarray,
    anchor: float,
    matches: np.ndarray,
    force: np.ndarray,
    steps: int,
) -> np.ndarray:
    """Solve (W hessian W + prior + anchor) step = force, for the points' weights W, and use up `force`.

    It is conjugate gradients, preconditioned by the gain. With full weights, one step is exact.
    """
    length, size, origin = len(force), 2 * matches.shape[1], variable(0)
    step, direction = np.zeros(length, np.float32), np.zeros(length, np.float32)
    first, second = np.zeros(length, np.float32), np.zeros(length, np.float32)
    before = np.inf
    for _ in range(steps):
        project(gain, origin, force, origin, first, origin, len(gain))
        if steps == 1:
            return first
        remaining = curvature = 1e-30
        for k in range(size):
            remaining += force[k] * first[k]
        for k in range(size):
            direction[k] = first[k] + remaining / before * direction[k]
            first[k] = matches[1, k // 2] * direction[k]
        project(hessian, origin, first, origin, second, origin, len(gain))
        project(prior, origin, direction, origin, first, origin, len(gain))
        for k in range(size):
            second[k] = matches[1, k // 2] * second[k] + first[k] + anchor * direction[k]
            curvature += second[k] * direction[k]
        for k in range(size):
            step[k] += remaining / curvature * direction[k]
            force[k] -= remaining / curvature * second[k]
        before = remaining
    return step


@kernel
def _read_parts(
    view: View,
    points: np.ndarray,
    side: int,
    filters: np.ndarray,
    terms: np.ndarray,
    texture: np.ndarray,
    match: np.ndarray,
) -> None:
    """Write the texture's residual from the mean, and each part's own match."""
    count, length, size = len(points), filters.shape[2], PART * len(points)
    descriptors = np.empty(count * length, np.float32)
    describe(view, points, side, descriptors)
    for i in range(count):
        at = i * PART
        project(filters, at, descriptors, i * length, texture, at, variable(PART))
        part = load(texture, at, PART) * load(terms, at, PART) - load(terms, size + at, PART)
        store(texture, at, part)
        match[i] = 1 + total(part * load(terms, 4 * size + at, PART))


@kernel
def _weigh_parts(match: np.ndarray, neighbours: np.ndarray, matches: np.ndarray) -> tuple[float, float]:
    """Write each point's smoothed match and its weight. Return the mean match, and the mean weight that was lost."""
    count, smooth, origin = matches.shape[1], np.empty(len(neighbours), np.float32), variable(0)
    project(neighbours, origin, match, origin, smooth, origin, len(neighbours))
    average = better = better_count = lost = 0.0
    for i in range(count):
        average += smooth[i] / count
    for i in range(count):
        if smooth[i] >= average:
            better += smooth[i]
            better_count += 1
    level = clamp(better / better_count, 0.3, 1.0)
    for i in range(count):
        matches[0, i], matches[1, i] = smooth[i], clamp((smooth[i] / level - COVERED) / (CLEAR - COVERED), 0.05, 1.0)
        lost += (1 - matches[1, i]) / count
    return average, lost
