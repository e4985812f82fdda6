"""Following one object: fitting it where it is expected, with the stages that this needs."""

import math
from typing import NamedTuple

import numpy as np

from lineament.fitting import DOUBTFUL, Attempt, Fit
from lineament.imaging.workspace import Workspace
from lineament.model import Model
from lineament.shapes.belief import Belief
from lineament.shapes.placement import Box
from lineament.shapes.similarity import as_complex, as_points, fit_pose, transform
from lineament.tracking.motion import Directions, Motion

TAKE_UP, GIVE_UP = 0.0, -2.5
"""Levels of evidence. The gap between them keeps a faint or partly covered object from blinking."""
NEEDLESS, NEEDED = 3.0, 1.8
"""A stage is skipped from when it would leave the first many times the prediction's mean square error, until it would
leave only the second. Each change of stages moves the points a little, so the gap keeps them from trembling."""
MOST_CREDIT = 3.0
"""The most that a fit's own log odds of being right add to the evidence."""


class Sighting(NamedTuple):
    """A fit in one frame, before any smoothing."""

    attempt: Attempt
    evidence: float
    """That it is on an object: the detector's log odds, and more if the fit looks right."""

    @property
    def holds(self) -> bool:
        """Whether an object that was expected here is here."""
        return self.evidence > GIVE_UP

    @property
    def convinces(self) -> bool:
        """Whether an object that was not expected is here."""
        return self.evidence > TAKE_UP


class Follower:
    """What following any object of one model takes."""

    def __init__(self, model: Model, order: int) -> None:
        self._fitter, self._detector, self._placement = model.fitter, model.detector, model.placement
        self._order = order
        shapes = model.shape_model
        self._directions = Directions.of(shapes, model.fitter.calibration.spread)
        self._usual_error = float(self._directions.reach.sum())
        self._modes = shapes.modes.reshape(len(shapes.modes), shapes.mean.size)
        errors = ((self._modes @ self._directions.moves.T) ** 2).sum(1)
        self._kept = shapes.variances / (shapes.variances + errors)
        self._stage_errors: list[float] = []

    def sight(self, workspace: Workspace, points: np.ndarray, *, restarts: bool = True) -> Sighting:
        """Fit with every stage, from the mean shape at the pose of these points."""
        fitter, start = self._fitter, self._fitter.begin(points).upright
        if restarts:
            return self._weighed(workspace, fitter.search(workspace, start[None]))
        return self._weighed(workspace, fitter.judge(workspace, fitter.approach(workspace, start)))

    def sight_in(self, workspace: Workspace, box: Box) -> Sighting:
        return self._weighed(workspace, self._fitter.search(workspace, self._placement.starts(box)))

    def begin(self, workspace: Workspace, sighting: Sighting) -> tuple[Motion, Fit]:
        attempt = sighting.attempt
        if not self._stage_errors:
            belief = self._fitter.begin(attempt.assessment.belief.upright)
            for stage in self._fitter.stages[:-1]:
                belief = stage.apply(workspace, belief)
                self._stage_errors.append(_mean_square_error(belief))
        return Motion(self._directions, attempt.points, self._scale(attempt), self._order), self._fitter.finish(attempt)

    def follow(self, workspace: Workspace, motion: Motion, steps: float) -> tuple[Sighting, Fit] | None:
        """Carry the belief into this frame. None if the object is not where it should be."""
        motion.predict(steps)
        quick = self._quickly(workspace, motion)
        sighting = self._weighed(workspace, quick) if quick else None
        if sighting is None or not (sighting.holds and sighting.attempt.odds > DOUBTFUL):
            again = self.sight(workspace, motion.points)
            sighting = again if sighting is None or again.attempt.odds > sighting.attempt.odds else sighting
        if not sighting.holds:
            return None
        fit = self._fitter.finish(sighting.attempt)
        motion.update(fit.points, self._scale(sighting.attempt))
        return sighting, Fit(motion.points.copy(), fit.covariance, fit.confidence, fit.hidden)

    def _quickly(self, workspace: Workspace, motion: Motion) -> Attempt | None:
        """Fit without the first stages that would leave a larger error than the prediction has, if there are any."""
        fitter, expected, skipped = self._fitter, motion.expected_error, 0
        for error in self._stage_errors:
            if error < expected * (NEEDED if skipped < motion.skipped else NEEDLESS):
                break
            skipped += 1
        motion.skipped = skipped
        if not skipped:
            return None
        belief = fitter.begin(self._plausible(motion.points))
        for stage in fitter.stages[skipped:]:
            belief = stage.apply(workspace, belief)
        attempt = fitter.judge(workspace, belief)
        missed = ((attempt.points - motion.points) ** 2).sum() / len(motion.points) / math.hypot(*belief.pose[:2]) ** 2
        return attempt if missed < self._usual_error else None

    def _plausible(self, points: np.ndarray) -> np.ndarray:
        """The points under the shape prior. Without it, stages that are fed their own results wander off."""
        mean = self._fitter.shape_model.mean
        pose = fit_pose(mean, points)
        aligned = as_points((as_complex(points) - complex(*pose[2:])) / complex(*pose[:2]))
        return transform(pose, mean + (self._modes @ aligned.ravel() * self._kept @ self._modes).reshape(-1, 2))

    def _weighed(self, workspace: Workspace, attempt: Attempt) -> Sighting:
        presence = self._detector.odds(workspace, attempt.assessment.belief, attempt.assessment.clues)
        return Sighting(attempt, presence + min(max(attempt.odds, 0.0), MOST_CREDIT))

    def _scale(self, attempt: Attempt) -> float:
        # The geometric mean, so that a few covered points do not make the others lag.
        scales = self._fitter.calibration.scales(attempt.assessment)
        return math.exp(np.log(scales).sum() / len(scales))


def _mean_square_error(belief: Belief) -> float:
    """Of a belief's points, in object sizes."""
    return float(np.trace(belief.covariance, 0, 1, 2).mean()) / math.hypot(*belief.pose[:2]) ** 2
