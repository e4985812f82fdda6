"""Following one object: fitting it where it is expected, with the stages that this needs."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lineament.fit import Fit
from lineament.imaging.workspace import Workspace
from lineament.inference.fitter import TRUSTED, Hypothesis
from lineament.model import Model
from lineament.shapes.belief import Belief
from lineament.shapes.boxes import Box
from lineament.shapes.similarity import fit_pose, offsets_in_frame, scale_of, transform
from lineament.tracking.motion import Directions, Motion

START_TRACK, KEEP_TRACK = 0.0, -2.5
"""Levels of evidence. The gap between them keeps a faint or partly covered object from blinking."""
SKIP_ABOVE, RESUME_BELOW = 3.0, 1.8
"""A stage is skipped from when it would leave the first many times the prediction's mean square error, until it would
leave only the second. Each change of stages moves the points a little, so the gap keeps them from trembling."""
MOST_CREDIT = 3.0
"""The most that a fit's own log odds of being right add to the evidence."""


class Observation(NamedTuple):
    """A fit in one frame, before any smoothing."""

    hypothesis: Hypothesis
    evidence: float
    """That it is on an object: the detector's log odds, and more if the fit looks right."""

    @property
    def keeps_track(self) -> bool:
        """Whether an object that was expected here is here."""
        return self.evidence > KEEP_TRACK

    @property
    def starts_track(self) -> bool:
        """Whether an object that was not expected is here."""
        return self.evidence > START_TRACK


class Follower:
    """What following any object of one model takes."""

    def __init__(self, model: Model, order: int) -> None:
        self._fitter, self._searcher = model.fitter, model.searcher
        self._order, self._names = order, model.names
        shapes = model.shape_model
        self._directions = Directions.of(shapes, model.fitter.calibration.errors)
        self._usual_error = float(self._directions.reach.sum())
        self._modes = shapes.modes.reshape(len(shapes.modes), shapes.mean.size)
        errors = ((self._modes @ self._directions.moves.T) ** 2).sum(1)
        self._kept = shapes.variances / (shapes.variances + errors)
        self._stage_errors: list[float] = []

    def observe(self, workspace: Workspace, points: np.ndarray, *, restarts: bool = True) -> Observation:
        """Fit with every stage, from the mean shape at the pose of these points."""
        fitter, start = self._fitter, Belief.around(self._fitter.shape_model, points).upright
        if restarts:
            return self._observation(fitter.search(workspace, start[None]))
        return self._observation(fitter.refine_and_score(workspace, fitter.run_stages(workspace, start)))

    def observe_in(self, workspace: Workspace, box: Box) -> Observation:
        return self._observation(self._searcher.in_box(workspace, box))

    def begin(self, observation: Observation) -> tuple[Motion, Fit]:
        hypothesis = observation.hypothesis
        if not self._stage_errors:
            beliefs = self._fitter.iter_stages(hypothesis.workspace, hypothesis.assessment.belief.upright)
            self._stage_errors = [*map(_mean_square_error, beliefs)][:-1]
        return Motion(
            self._directions, hypothesis.assessment.belief.points, self._scale(hypothesis), self._order
        ), self._fitter.finish(hypothesis, None, self._names)

    def follow(self, workspace: Workspace, motion: Motion, steps: float) -> tuple[Observation, Fit] | None:
        """Carry the belief into this frame. None if the object is not where it should be."""
        motion.predict(steps)
        quick = self._fit_skipping(workspace, motion)
        observation = self._observation(quick) if quick else None
        if observation is None or not (observation.keeps_track and observation.hypothesis.log_odds > TRUSTED):
            again = self.observe(workspace, motion.points)
            observation = (
                again
                if observation is None or again.hypothesis.log_odds > observation.hypothesis.log_odds
                else observation
            )
        if not observation.keeps_track:
            return None
        fit = self._fitter.finish(observation.hypothesis, None, self._names)
        motion.update(observation.hypothesis.assessment.belief.points, self._scale(observation.hypothesis))
        return observation, replace(fit, points=workspace.to_image(motion.points.copy()))

    def _fit_skipping(self, workspace: Workspace, motion: Motion) -> Hypothesis | None:
        """Fit without the first stages that would leave a larger error than the prediction has, if there are any."""
        fitter, expected, skipped = self._fitter, motion.expected_error, 0
        for error in self._stage_errors:
            if error < expected * (RESUME_BELOW if skipped < motion.skipped else SKIP_ABOVE):
                break
            skipped += 1
        motion.skipped = skipped
        if not skipped:
            return None
        belief = fitter.run_stages(workspace, self._plausible(motion.points), skip=skipped)
        hypothesis = fitter.refine_and_score(workspace, belief)
        missed = (
            ((hypothesis.assessment.belief.points - motion.points) ** 2).sum()
            / len(motion.points)
            / scale_of(belief.pose) ** 2
        )
        return hypothesis if missed < self._usual_error else None

    def _plausible(self, points: np.ndarray) -> np.ndarray:
        """The points under the shape prior. Without it, stages that are fed their own results wander off."""
        mean = self._fitter.shape_model.mean
        pose = fit_pose(mean, points)
        weights = self._modes @ offsets_in_frame(pose, points, mean) * self._kept
        return transform(pose, mean + (weights @ self._modes).reshape(-1, 2))

    def _observation(self, hypothesis: Hypothesis) -> Observation:
        credit = min(max(hypothesis.log_odds, 0.0), MOST_CREDIT)
        return Observation(hypothesis, self._searcher.weighed(hypothesis).presence + credit)

    def _scale(self, hypothesis: Hypothesis) -> float:
        # The geometric mean, so that a few covered points do not make the others lag.
        scales = self._fitter.calibration.scales(hypothesis.assessment)
        return math.exp(np.log(scales).sum() / len(scales))


def _mean_square_error(belief: Belief) -> float:
    """Of a belief's points, in object sizes."""
    return float(np.trace(belief.covariance, 0, 1, 2).mean()) / scale_of(belief.pose) ** 2
