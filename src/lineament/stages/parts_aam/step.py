"""One robust Gauss-Newton step of the parts-based AAM.

In the object's frame, with s the points' offsets from the mean shape and d the way back to where they began, the step
minimises

    w r'Qr / 2 + s'Ps / 2 + a d'd / 2,    Q = I - modes' modes,

for the texture's weight w, the shape prior's precision P and the anchor's precision a. The residual r has each part
scaled by its visibility V. With J the mean Jacobian and H = w J'QJ, the step solves

    (V H V + P + a I) step = -(w V J'Qr + P s - a d),

which is eq. 23 to 25 of Alabort-i-Medina and Zafeiriou (2014), with the two priors added.
"""

from collections import namedtuple
from dataclasses import dataclass
from typing import Any

import numpy as np

from lineament.core.kernels import clamp, kernel, variable
from lineament.core.matrices import ROW_BLOCK, dot, padded, project
from lineament.core.records import Record
from lineament.core.simd import load, store, total
from lineament.imaging.orientation import CHANNELS, CellGrid, describe
from lineament.shapes.similarity import Pose, displace, moves_in_frame, offsets_in_frame

PART = 16
"""Numbers a part: 15 of texture, then one that tells the part from other image content."""
COVERED, CLEAR = 0.2, 0.55
"""A part's visibility rises from nothing to one between these shares of the match that the better parts have."""
LEAST_VISIBILITY, LEAST_REFERENCE = 0.05, 0.3
"""A covered part keeps a little weight, so it can come back. Where all parts match badly, none is called clear."""
MATCH, VISIBILITY, MISFIT, GRADIENT, TRAVEL, MEASURES = range(6)
"""The rows of what a step measures at each point. The last three are squares: of its part's residual, of the cost's
gradient in the part's own standard errors, and of d."""
CONJUGATE_STEPS, NOTICEABLE_OCCLUSION = 5, 0.01


@dataclass(frozen=True, eq=False)
class PartsTexture(Record):
    """The texture model at one resolution. Matrices are padded for `project`."""

    side: int
    """Cells across a descriptor."""
    filters: np.ndarray
    """(n, 16, descriptor) int8, from a descriptor to a part."""
    units: np.ndarray
    """(n, 16): of the filters."""
    mean: np.ndarray
    """(n, 16)"""
    jacobian: np.ndarray
    """(2, n, 16): the parts' slopes along x and y."""
    match_weights: np.ndarray
    """(n, 16): from a part's residual to its match, which is 1 as in training and 0 for other image content."""
    modes: np.ndarray
    """(M, 16 n): the texture modes W, times the root of A."""
    coupling: np.ndarray
    """(2n, M): J' modes'."""
    neighbours: np.ndarray
    """(n, n): each point's match is this average of its neighbours', since a cover is in one piece."""

    def check(self) -> None:
        self.require_range("side", range(2, 17, 2))
        count, _, _ = self.require_array("filters", np.int8, None, PART, self.side**2 * CHANNELS)
        modes, _ = self.require_array("modes", np.float32, None, PART * count)
        self.require(modes % ROW_BLOCK == 0, "whole blocks of modes")
        self.require_array("jacobian", np.float32, 2, count, PART)
        self.require_array("coupling", np.float32, padded(2 * count, ROW_BLOCK), padded(modes))
        self.require_array("neighbours", np.float32, padded(count, ROW_BLOCK), padded(count))
        for name in ("units", "mean", "match_weights"):
            self.require_array(name, np.float32, count, PART)

    def check_points(self, count: int, modes: int) -> None:
        self.require(len(self.filters) == count, "a part for each point")


@dataclass(frozen=True, eq=False)
class NormalEquations(Record):
    """The constant side of a step. Matrices are (2n, 2n), and padded."""

    hessian: np.ndarray
    shape_precision: np.ndarray
    inverse: np.ndarray
    """Of H + P + a I, which is the whole system while no part is covered."""
    texture_weight: float
    """Below 1, as the texture's log-likelihood overstates what it knows."""
    anchor_precision: float

    def check_points(self, count: int, modes: int) -> None:
        for name in ("hessian", "shape_precision", "inverse"):
            self.require_array(name, np.float32, padded(2 * count, ROW_BLOCK), padded(2 * count))


# The two records within a kernel. They enter it as plain tuples, whose types Numba looks up far faster.
TextureTuple = namedtuple("TextureTuple", PartsTexture.__annotations__)  # type: ignore[misc]
SystemTuple = namedtuple("SystemTuple", NormalEquations.__annotations__)  # type: ignore[misc]


@kernel
def gauss_newton_step(
    grid: CellGrid, pose: Pose, mean_shape: np.ndarray, anchor: np.ndarray, level: Any, points: np.ndarray, out: Any
) -> tuple[float, float, float, float, float, float]:
    """Move the points in place, and write the texture's residual and the points' `MEASURES` to `out`.

    `level` has the fields of a `PartsTexture`, and those of its `NormalEquations`.
    Return r'Qr, the mean match, the mean visibility lost, s'Ps, and the points' mean square step and mean square d.
    """
    residual, measures = out
    match, visibility = measures[MATCH], measures[VISIBILITY]
    texture: PartsTexture = TextureTuple(*level[0])  # type: ignore[assignment]
    system: NormalEquations = SystemTuple(*level[1])  # type: ignore[assignment]
    count, origin = len(points), variable(0)
    mean_match, occlusion = _weigh_parts(_read_parts(grid, points, texture, residual), texture, match, visibility)
    texture_cost = 0.0
    for i in range(count):
        part = load(residual, i * PART, PART)
        measures[MISFIT, i], measures[GRADIENT, i], measures[TRAVEL, i] = total(part * part), 0, 0
        texture_cost += measures[MISFIT, i]
        store(residual, i * PART, part * visibility[i])

    # J'Qr is J'r less what the texture modes explain.
    modes, coupling, prior = texture.modes, texture.coupling, system.shape_precision
    explained, coupled = np.zeros(coupling.shape[1], np.float32), np.zeros(len(coupling), np.float32)
    project(modes, origin, residual, origin, explained, origin, len(modes))
    project(coupling, origin, explained, origin, coupled, origin, len(coupling))
    for mode in range(len(modes)):
        texture_cost -= explained[mode] ** 2

    shape, descent = np.zeros(prior.shape[1], np.float32), np.zeros(prior.shape[1], np.float32)
    for k, offset in enumerate(offsets_in_frame(pose, points, mean_shape)):
        shape[k] = offset
    project(prior, origin, shape, origin, descent, origin, len(prior))
    prior_cost = 0.0
    for k, anchor_offset in enumerate(moves_in_frame(pose, points, anchor)):
        i, axis = k // 2, k % 2
        slopes = load(texture.jacobian, (axis * count + i) * PART, PART)
        gradient = total(load(residual, i * PART, PART) * slopes) - coupled[k]
        prior_cost += shape[k] * descent[k]
        measures[GRADIENT, i] += gradient * gradient / (total(slopes * slopes) + 1e-20)
        measures[TRAVEL, i] += anchor_offset * anchor_offset
        descent[k] = (
            system.anchor_precision * anchor_offset - system.texture_weight * visibility[i] * gradient - descent[k]
        )

    step = solve_weighted(system, visibility, descent, CONJUGATE_STEPS if occlusion > NOTICEABLE_OCCLUSION else 1)
    displace(points, pose, step)
    travel = moves_in_frame(pose, anchor, points)
    return texture_cost, mean_match, occlusion, prior_cost, dot(step, step) / count, dot(travel, travel) / count


@kernel
def solve_weighted(system: NormalEquations, visibility: np.ndarray, descent: np.ndarray, steps: int) -> np.ndarray:
    """Solve (V H V + P + a I) step = descent, and leave what remains of `descent` in it.

    It is conjugate gradients, preconditioned by the inverse for V = I, for which one step is exact.
    """
    length, size, rows, origin = len(descent), 2 * len(visibility), len(system.inverse), variable(0)
    step, direction = np.zeros(length, np.float32), np.zeros(length, np.float32)
    scratch, product = np.zeros(length, np.float32), np.zeros(length, np.float32)
    before = np.inf
    for _ in range(steps):
        project(system.inverse, origin, descent, origin, scratch, origin, rows)
        if steps == 1:
            return scratch
        remaining = curvature = 1e-30
        for k in range(size):
            remaining += descent[k] * scratch[k]
        for k in range(size):
            direction[k] = scratch[k] + remaining / before * direction[k]
            scratch[k] = visibility[k // 2] * direction[k]
        project(system.hessian, origin, scratch, origin, product, origin, rows)
        project(system.shape_precision, origin, direction, origin, scratch, origin, rows)
        for k in range(size):
            product[k] = visibility[k // 2] * product[k] + scratch[k] + system.anchor_precision * direction[k]
            curvature += product[k] * direction[k]
        for k in range(size):
            step[k] += remaining / curvature * direction[k]
            descent[k] -= remaining / curvature * product[k]
        before = remaining
    return step


@kernel
def _read_parts(grid: CellGrid, points: np.ndarray, texture: PartsTexture, residual: np.ndarray) -> np.ndarray:
    """Write the texture's residual from the mean, and return each part's own match."""
    count, length = len(points), texture.filters.shape[2]
    descriptors, match = np.empty(count * length, np.float32), np.zeros(texture.neighbours.shape[1], np.float32)
    describe(grid, points, texture.side, descriptors)
    for i in range(count):
        at = i * PART
        project(texture.filters, at, descriptors, i * length, residual, at, variable(PART))
        part = load(residual, at, PART) * load(texture.units, at, PART) - load(texture.mean, at, PART)
        store(residual, at, part)
        match[i] = 1 + total(part * load(texture.match_weights, at, PART))
    return match


@kernel
def _weigh_parts(
    own_match: np.ndarray, texture: PartsTexture, match: np.ndarray, visibility: np.ndarray
) -> tuple[float, float]:
    """Write each point's smoothed match and its visibility. Return the mean match, and the mean visibility lost."""
    count, smooth, origin = len(match), np.empty(len(texture.neighbours), np.float32), variable(0)
    project(texture.neighbours, origin, own_match, origin, smooth, origin, len(smooth))
    average = better = better_count = lost = 0.0
    for i in range(count):
        average += smooth[i] / count
    for i in range(count):
        if smooth[i] >= average:
            better += smooth[i]
            better_count += 1
    reference = clamp(better / better_count, LEAST_REFERENCE, 1.0)
    for i in range(count):
        match[i] = smooth[i]
        visibility[i] = clamp((smooth[i] / reference - COVERED) / (CLEAR - COVERED), LEAST_VISIBILITY, 1.0)
        lost += (1 - visibility[i]) / count
    return average, lost
