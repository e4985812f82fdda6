"""Fitting one object: the stages, the score, restarts of doubtful fits, pins, and the calibrated result."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lineament.core.records import Record
from lineament.fit import Fit
from lineament.imaging.channels import Channels
from lineament.imaging.workspace import Workspace
from lineament.inference.calibration import Calibration
from lineament.inference.pins import PIN_SPREAD, pinned
from lineament.shapes.belief import Belief
from lineament.shapes.ellipses import FREEDOM
from lineament.shapes.path import Step
from lineament.shapes.shape_model import ShapeModel
from lineament.shapes.similarity import as_complex, as_points, fit_pose, scale_of, transform
from lineament.stages.parts_aam.stage import Assessment, PartsAAM
from lineament.stages.stage import Stage

TRUSTED = 1.0
"""A fit whose log odds of being right are below this is started again."""
RESTART_MARGIN = 2.5
"""The log odds by which a restart must beat the given start: the best of ten tries looks better than it is."""
LOOK_AGAIN, SECOND_LOOK = 0.1, 0.5
"""A point that pins move by more than so many cells is looked for again, and that look gets this share of the say."""
SAME_PLACE = 0.1
"""A restart that comes this near, in object sizes, to where an earlier one has been is given up."""
RESTART_SHIFT, RESTART_SCALES, RESTART_TURN = 0.25, (0.72, 1.35), 0.5
"""About as far as the stages reach, in object sizes and radians, so that restarts try other basins."""


class Hypothesis(NamedTuple):
    """The outcome of one start."""

    assessment: Assessment
    log_odds: float
    """That it is on target."""
    path: tuple[Step, ...]
    workspace: Workspace
    """The view of the image in whose pixels the assessment and the path are."""
    presence: float = math.nan
    """The detector's log odds that it is on an object, if the detector was asked."""
    prior: float = 0.0
    """The log prior of its place, size and side in this image."""

    @property
    def points(self) -> np.ndarray:
        """In the image's own pixels."""
        return self.workspace.to_image(self.assessment.belief.points)


@dataclass(frozen=True, eq=False)
class Fitter(Record):
    shape_model: ShapeModel
    stages: tuple[Stage, ...]
    appearance: PartsAAM
    calibration: Calibration
    restarts: bool
    channels: Channels = None

    def check(self) -> None:
        self.require(self.stages and all(hasattr(stage, "apply") for stage in self.stages), "stages")

    @cached_property
    def _other_starts(self) -> np.ndarray:
        """(starts, n) complex, in a first start's frame: moved, resized, turned, and along the strongest modes."""
        model, mean = self.shape_model, as_complex(self.shape_model.mean)
        posed = [mean + RESTART_SHIFT * direction for direction in (1, -1, 1j, -1j)]
        posed += [mean * factor for factor in (*RESTART_SCALES, *np.exp(np.array([1j, -1j]) * RESTART_TURN))]
        strongest = as_complex(model.modes[:1]) * 2 * np.sqrt(model.variances[:1, None])
        return np.concatenate([mean + strongest, mean - strongest, posed])

    def run_stages(
        self, workspace: Workspace, start: np.ndarray, pins: np.ndarray | None = None, skip: int = 0
    ) -> Belief:
        """The belief after the stages that come before the parts-based AAM."""
        return [*self.iter_stages(workspace, start, pins, skip)][-1]

    def iter_stages(
        self, workspace: Workspace, start: np.ndarray, pins: np.ndarray | None = None, skip: int = 0
    ) -> Iterator[Belief]:
        """The belief after each stage, without the first `skip` of them."""
        belief = pinned(Belief.around(self.shape_model, start), pins)
        if workspace.path is not None:
            workspace.path = [Step("start", start, math.nan)]
        for stage in self.stages[skip:]:
            yield (belief := pinned(stage.apply(workspace, belief), pins))

    def refine_and_score(self, workspace: Workspace, belief: Belief) -> Hypothesis:
        """Refine a belief by the appearance, if this method does, and weigh the evidence."""
        assessment = self.appearance.assess(workspace, belief)
        return Hypothesis(
            assessment, self.calibration.log_odds(assessment.diagnostics), tuple(workspace.path or ()), workspace
        )

    def search(
        self, workspace: Workspace, starts: np.ndarray, pins: np.ndarray | None = None, *, restarts: bool = True
    ) -> Hypothesis:
        """The likeliest outcome of the (starts, n, 2) starts and, while that is doubtful, of others near them."""
        restarts &= self.restarts
        first = [*self.iter_stages(workspace, starts[0], pins)]
        best, best_start = self.refine_and_score(workspace, first[-1]), starts[0]
        if len(starts) == 1 and not (restarts and best.log_odds < TRUSTED):
            return best
        to_beat, reached = best.log_odds, as_complex(np.array([belief.points for belief in first]))

        def try_from(start: np.ndarray) -> None:
            nonlocal best, best_start, to_beat, reached
            visited = []
            for belief in self.iter_stages(workspace, start, pins):
                visited.append(as_complex(belief.points))
                is_known = abs(reached - visited[-1]).sum(1).min() < SAME_PLACE * len(start) * scale_of(belief.pose)
                if is_known:
                    break
            reached = np.vstack([reached, *visited])
            if not is_known and (hypothesis := self.refine_and_score(workspace, belief)).log_odds > to_beat:
                best, best_start, to_beat = hypothesis, start, hypothesis.log_odds

        for start in starts[1:]:
            try_from(start)
        if restarts and best.log_odds < TRUSTED:
            pose = fit_pose(self.shape_model.mean, best_start)
            again = self.refine_and_score(workspace, self.run_stages(workspace, best.assessment.belief.upright, pins))
            best = again if again.log_odds > best.log_odds else best
            to_beat = best.log_odds + RESTART_MARGIN
            for start in transform(pose, as_points(self._other_starts)):
                if best.log_odds < TRUSTED:
                    try_from(start)
        return best

    def finish(self, hypothesis: Hypothesis, pins: np.ndarray | None = None, names: tuple[str, ...] = ()) -> Fit:
        """The result in the image's pixels, with calibrated uncertainty."""
        assessment, view, calibration = hypothesis.assessment, hypothesis.workspace, self.calibration
        hidden, (a, b, _, _) = calibration.hidden(assessment), assessment.belief.pose
        if pins is None:
            points, covariance, loadings = (
                view.to_image(assessment.belief.points),
                calibration.covariance(assessment),
                calibration.whitened,
            )
        else:
            belief, is_free = self._corrected(view, assessment, view.from_image(pins)), np.isnan(pins[:, 0])
            points, hidden = np.where(is_free[:, None], view.to_image(belief.points), pins), hidden & is_free
            # A belief forgets that a pinned point's residual cancels its share of the factors.
            held = np.eye(2) * (PIN_SPREAD * scale_of(belief.pose)) ** 2
            covariance = np.where(is_free[:, None, None], belief.covariance, held)
            loadings, (a, b, _, _) = belief.whitened * is_free[:, None, None], belief.pose
        if view.mirrored or view.factor > 1:
            covariance = covariance * view.factor**2 * (((1, -1), (-1, 1)) if view.mirrored else 1)
        path = tuple(step._replace(points=view.to_image(step.points)) for step in hypothesis.path)
        confidence, correlation = (
            calibration.confidence(assessment.diagnostics),
            (loadings, complex(a, b) / math.hypot(a, b)),
        )
        return Fit(points, covariance, confidence, hidden, path, view.mirrored, names, correlation)

    def _corrected(self, view: Workspace, assessment: Assessment, pins: np.ndarray) -> Belief:
        """The posterior given the pins, after another look at the image around the points that they move."""
        gain, before = self.calibration.pin_gain, assessment.belief.points
        belief = pinned(self.calibration.posterior(assessment, gain), pins, FREEDOM)
        moves = np.linalg.norm(belief.points - before, axis=1) * self.appearance.across / scale_of(belief.pose)
        shares = np.clip(moves / LOOK_AGAIN - 1, 0, 1) * np.isnan(pins[:, 0]) * SECOND_LOOK
        if not shares.any():
            return belief
        start = Belief.around(self.shape_model, belief.points)
        again = self.appearance.assess(
            view, start if self.appearance.fine.iterations else self.stages[-1].apply(view, start)
        )
        seen = pinned(self.calibration.posterior(again, gain), pins, FREEDOM).points
        return belief._replace(points=belief.points + shares[:, None] * (seen - belief.points))
