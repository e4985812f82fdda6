"""Fitting one object: the stages, the judge, restarts of doubtful fits, pins, and the calibrated result."""

import cmath
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lineament.calibration import Calibration
from lineament.imaging.workspace import Step, Workspace
from lineament.records import Record
from lineament.shapes.belief import Belief
from lineament.shapes.placement import Box
from lineament.shapes.shape_model import ShapeModel
from lineament.shapes.similarity import as_complex, as_points, bounds, fit_pose, transform
from lineament.stages import Stage
from lineament.stages.appearance import Appearance, Assessment
from lineament.stages.logistic import probability

DOUBTFUL = 1.0
"""A fit whose log odds of being right are below this is started again."""
RESTART_HANDICAP = 2.5
"""The log odds by which a restart must beat the given start: the best of ten tries looks better than it is."""
SAME_PLACE = 0.1
"""A restart that comes this near, in object sizes, to where an earlier one has been is given up."""
PIN_SPREAD = 1e-4
"""The standard deviation of a pinned point, in object sizes."""
HIDDEN_WEIGHT = 0.5
SUREST = 0.99
"""A few hundred held-out fits cannot vouch for more confidence than this."""


@dataclass(frozen=True, eq=False)
class Fit:
    """One object's landmarks, and how sure the model is of them."""

    points: np.ndarray
    """(n, 2): x and y in pixels from the centre of the top left pixel. NaN if there is no object."""
    covariance: np.ndarray = field(repr=False)
    """(n, 2, 2): of each point's error, in square pixels."""
    confidence: float
    """The probability that the points are, on average, within 0.05 object sizes of the truth."""
    hidden: np.ndarray = field(repr=False)
    """(n,) booleans: the points that seem to be covered."""
    path: tuple[Step, ...] = field(default=(), repr=False)
    """The shape and cost at each iteration, if `path=True` was asked for."""

    @staticmethod
    def missing(count: int) -> "Fit":
        """The result for an image without the object."""
        return Fit(np.full((count, 2), np.nan), np.full((count, 2, 2), np.nan), 0.0, np.zeros(count, bool))

    @property
    def found(self) -> bool:
        return not math.isnan(self.points[0, 0])

    @property
    def box(self) -> Box:
        """x0, y0, x1, y1 around the points."""
        return tuple(bounds(self.points).tolist())

    def enlarged(self, factor: int) -> "Fit":
        """This fit, made on a reduced image, in the full image's pixels."""
        if factor == 1:
            return self
        path = tuple(step._replace(points=(step.points + 0.5) * factor - 0.5) for step in self.path)
        return Fit((self.points + 0.5) * factor - 0.5, self.covariance * factor**2, self.confidence, self.hidden, path)

    def _repr_html_(self) -> str:
        from lineament.notebook import fit_html

        return fit_html(self)


class Attempt(NamedTuple):
    """The outcome of one start."""

    assessment: Assessment
    odds: float
    """The log odds that it is right."""
    path: tuple[Step, ...]

    @property
    def points(self) -> np.ndarray:
        return self.assessment.belief.points


@dataclass(frozen=True, eq=False)
class Fitter(Record):
    shape_model: ShapeModel
    stages: tuple[Stage, ...]
    appearance: Appearance
    calibration: Calibration
    restarts: bool

    def check(self) -> None:
        self.require(
            self.stages and all(isinstance(stage, Record) and hasattr(stage, "apply") for stage in self.stages),
            "stages",
        )

    @cached_property
    def _vague(self) -> Belief:
        return Belief.around(self.shape_model, self.shape_model.mean)

    @cached_property
    def _other_starts(self) -> np.ndarray:
        """(starts, n) complex, in a first start's frame: moved, resized, turned, and along the strongest modes."""
        model, mean = self.shape_model, as_complex(self.shape_model.mean)
        posed = [mean + 0.25, mean - 0.25, mean + 0.25j, mean - 0.25j, mean * 0.72, mean * 1.35]
        posed += [mean * cmath.rect(1, 0.5), mean * cmath.rect(1, -0.5)]
        strongest = as_complex(model.modes[:1]) * 2 * np.sqrt(model.variances[:1, None])
        return np.concatenate([mean + strongest, mean - strongest, posed])

    def begin(self, points: np.ndarray) -> Belief:
        """The vague belief with which a fit starts from these points."""
        vague = self._vague
        return Belief(vague.shape_model, points, vague.precision, vague.residual)

    def approach(self, workspace: Workspace, start: np.ndarray, pins: np.ndarray | None = None) -> Belief:
        """Run the stages that come before the appearance."""
        return [*self._course(workspace, start, pins)][-1]

    def _course(self, workspace: Workspace, start: np.ndarray, pins: np.ndarray | None) -> Iterator[Belief]:
        """The belief after each stage."""
        belief = _pinned(self.begin(start), pins)
        if workspace.path is not None:
            workspace.path = [Step("start", start, math.nan)]
        for stage in self.stages:
            yield (belief := _pinned(stage.apply(workspace, belief), pins))

    def judge(self, workspace: Workspace, belief: Belief) -> Attempt:
        """Refine a belief by the appearance, if this method does, and weigh the evidence."""
        assessment = self.appearance.assess(workspace, belief)
        return Attempt(assessment, self.calibration.odds(assessment.clues), tuple(workspace.path or ()))

    def search(self, workspace: Workspace, starts: np.ndarray, pins: np.ndarray | None = None) -> Attempt:
        """The likeliest outcome of the (starts, n, 2) starts and, while that is doubtful, of others near them."""
        first = [*self._course(workspace, starts[0], pins)]
        best, best_start = self.judge(workspace, first[-1]), starts[0]
        if len(starts) == 1 and not (self.restarts and best.odds < DOUBTFUL):
            return best
        bar, reached = best.odds, as_complex(np.array([belief.points for belief in first]))

        def try_from(start: np.ndarray) -> None:
            nonlocal best, best_start, bar, reached
            course = []
            for belief in self._course(workspace, start, pins):
                course.append(as_complex(belief.points))
                is_known = abs(reached - course[-1]).sum(1).min() < SAME_PLACE * len(start) * math.hypot(
                    *belief.pose[:2]
                )
                if is_known:
                    break
            reached = np.vstack([reached, *course])
            if not is_known and (attempt := self.judge(workspace, belief)).odds > bar:
                best, best_start, bar = attempt, start, attempt.odds

        for start in starts[1:]:
            try_from(start)
        if self.restarts and best.odds < DOUBTFUL:
            pose = fit_pose(self.shape_model.mean, best_start)
            again = self.judge(workspace, self.approach(workspace, best.assessment.belief.upright, pins))
            best = again if again.odds > best.odds else best
            bar = best.odds + RESTART_HANDICAP
            for start in transform(pose, as_points(self._other_starts)):
                if best.odds < DOUBTFUL:
                    try_from(start)
        return best

    def finish(self, attempt: Attempt, pins: np.ndarray | None = None) -> Fit:
        """The result, with calibrated uncertainty."""
        points, hidden = attempt.points, attempt.assessment.matches[1] < HIDDEN_WEIGHT
        covariance = self.calibration.covariance(attempt.assessment)
        if pins is not None:
            before = self.calibration.belief(attempt.assessment)
            after, is_pinned = _pinned(before, pins), ~np.isnan(pins[:, 0])
            covariance *= (np.trace(after.covariance, 0, 1, 2) / np.trace(before.covariance, 0, 1, 2))[:, None, None]
            covariance[is_pinned] = np.eye(2) * (PIN_SPREAD * math.hypot(*after.pose[:2])) ** 2
            points = np.where(is_pinned[:, None], pins, after.points)
        return Fit(points, covariance, min(probability(attempt.odds), SUREST), hidden, attempt.path)


def _pinned(belief: Belief, pins: np.ndarray | None) -> Belief:
    """The belief that agrees with (n, 2) pins, which are NaN for free points."""
    if pins is None:
        return belief
    precision = ~np.isnan(pins[:, 0]) / (PIN_SPREAD * math.hypot(*belief.pose[:2])) ** 2
    return belief.observe(pins, precision[:, None, None] * np.eye(2))
