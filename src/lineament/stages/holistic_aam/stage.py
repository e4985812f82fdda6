"""The whole-object active appearance model: texture models fitted from coarse to fine."""

from dataclasses import dataclass

import numpy as np

from lineament.core.records import Record
from lineament.imaging.workspace import Workspace
from lineament.shapes.belief import Belief, move
from lineament.shapes.path import Step
from lineament.shapes.similarity import offsets_in_frame, scale_of, transform
from lineament.stages.gauss_newton import StepControl, descend
from lineament.stages.holistic_aam.fitters import COMPOSITIONS, FITTERS, CompositionName, FitterName, TextureCost
from lineament.stages.holistic_aam.texture import PyramidLevel

MOST_RESTARTS = 16
SAME_MINIMUM = 0.5
"""Descents that end within this many of a level's pixels have found one minimum."""

Descent = tuple[Belief, list[Step] | None]


@dataclass(frozen=True, eq=False)
class HolisticAAM(Record):
    levels: tuple[PyramidLevel, ...]
    fitter: FitterName
    composition: CompositionName
    restarts: np.ndarray
    """(restarts, parameters): steps from the start, after each of which the first level is fitted again."""
    shape_prior: float
    tolerance: float
    """In a level's pixels, as is the longest step."""
    longest_step: float
    backtrack: bool
    refresh: int

    def check(self) -> None:
        self.require(1 <= len(self.levels) <= 8, "1 to 8 levels")
        count, _ = self.require_array("restarts", np.float64, None, len(self.levels[0].basis))
        self.require(count <= MOST_RESTARTS, f"{MOST_RESTARTS} restarts at most")
        self.require(self.shape_prior >= 0 and self.tolerance >= 0, "a prior and a tolerance of 0 or more")
        self.require(self.longest_step > 0 and self.refresh >= 1, "a positive longest step and refresh")

    @property
    def summary(self) -> str:
        finest = self.levels[-1]
        views = f" in each of {len(finest.views)} views" if len(finest.views) > 1 else ""
        return (
            f"whole-object appearance model ({self.fitter}, {self.composition}) on {finest.reader.features}: "
            f"{len(self.levels)} level{'s' * (len(self.levels) > 1)}, "
            f"up to {finest.shape_modes} shape and {len(finest.views[0].modes)} texture modes{views}"
        )

    def apply(self, workspace: Workspace, belief: Belief) -> Belief:
        model, pose = belief.shape_model, belief.pose
        # What the modes cannot make they cannot undo, so the start is the nearest shape that they can.
        modes = max((level.basis for level in self.levels), key=len)
        offsets = modes @ offsets_in_frame(pose, belief.points, model.mean) @ modes
        starts = np.tile(transform(pose, model.mean + offsets.reshape(-1, 2)), (1 + len(self.restarts), 1, 1))
        for start, step in zip(starts[1:], self.restarts, strict=True):
            move(start, pose, model.basis, step.copy())
        for number, level in enumerate(self.levels):
            prior = _with_modes(belief, level.shape_modes)
            tries = [self._descend(number, workspace, prior, start) for start in starts]
            if len(tries := _distinct(tries, SAME_MINIMUM * scale_of(pose) / level.reader.frame.across)) > 1:
                scorer = self.levels[min(1, len(self.levels) - 1)]
                tries.sort(key=lambda tried: self._unexplained(scorer, workspace, tried[0].points))
            result, steps = tries[0]
            if workspace.path is not None:
                workspace.path += steps or []
            starts = result.points[None]
        return result

    def _descend(self, number: int, workspace: Workspace, prior: Belief, start: np.ndarray) -> Descent:
        level, path = self.levels[number], None if workspace.path is None else list[Step]()
        maps, pixel = level.reader.maps(workspace.source, start), 1 / level.reader.frame.across
        cost = TextureCost(level, maps, FITTERS[self.fitter], COMPOSITIONS[self.composition], self.refresh)
        result = descend(
            cost,
            prior,
            iterations=level.iterations,
            shape_prior=self.shape_prior,
            tolerance=self.tolerance * pixel,
            path=path,
            name=f"{self.fitter}, level {number + 1}",
            start=start,
            control=StepControl(self.longest_step * pixel, self.backtrack),
            composition=level.composition,
            stepped=cost.stepped,
        )
        return result, path

    def _unexplained(self, level: PyramidLevel, workspace: Workspace, points: np.ndarray) -> float:
        """The fitter's cost over the texture's own variance. The bare cost is lowest where there is nothing to see."""
        texture = level.reader.read(workspace.source, points)
        view = level.views[level.likeliest_view(texture)]
        return view.misfit(texture, FITTERS[self.fitter].kept(view)) / (float(texture.var()) + 1e-12)


def _distinct(descents: list[Descent], distance: float) -> list[Descent]:
    kept: list[Descent] = []
    for belief, steps in descents:
        if all(np.square(belief.points - other.points).sum() > len(other.points) * distance**2 for other, _ in kept):
            kept.append((belief, steps))
    return kept


def _with_modes(belief: Belief, modes: int) -> Belief:
    """The belief about the pose and this many modes. Those that it says nothing of vary as in training."""
    vague = Belief.around(belief.shape_model, belief.points, modes)
    shared = min(len(vague.precision), len(belief.precision))
    precision = vague.precision.copy()
    precision[:shared, :shared] = belief.precision[:shared, :shared]
    return vague._replace(precision=precision)
