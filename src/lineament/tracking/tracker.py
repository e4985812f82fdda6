"""Tracking every object from one frame to the next, each under an id of its own."""

import itertools
import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lineament.errors import LineamentError
from lineament.fit import Fit
from lineament.imaging.workspace import Workspace
from lineament.inference.fitter import TRUSTED
from lineament.model import Model
from lineament.shapes.boxes import checked_box, size_of
from lineament.shapes.overlap import are_same_object
from lineament.storage.images import ImageSource, Picture
from lineament.tracking.following import Follower, Observation
from lineament.tracking.identity import SAME_IDENTITY, signature_of, similarity
from lineament.tracking.motion import Motion
from lineament.tracking.schedule import SearchSchedule

MISSED_FOR = 150
"""For so many frames a lost object is reported as lost, and sought more often."""
REMEMBERED = 64
"""So many objects that were lost before that are still known by their signature."""
SIGNATURE_MEMORY = 0.99
"""The share of what an object is known to look like that lasts from one frame to the next."""
NEAR = 0.4
"""In object sizes: how far from its place a lost object may appear, beyond what its speed explains."""
IN_REACH = 0.2
"""What it adds to the similarity of two objects if one appears where the other, just lost, could have got to."""


@dataclass(frozen=True, eq=False)
class Frame:
    """The objects in one frame."""

    index: int
    time: float
    """In seconds."""
    fits: dict[int, Fit]
    """By object id. Ids count from 0 in the order of first appearance."""
    lost: tuple[int, ...]
    """The ids of objects that were seen lately, and are not seen now."""


@dataclass(eq=False)
class _Track:
    id: int
    motion: Motion
    fit: Fit
    signature: np.ndarray
    seen: int
    """The last frame in which it was seen."""
    speed: float = 0.0
    """Lately, in pixels a frame."""

    def __post_init__(self) -> None:
        self.place = self.fit.points.copy()  # the fit is the caller's to change

    def moved(self, fit: Fit, index: int) -> None:
        self.speed += (_distance(self.place, fit.points) - self.speed) / 4
        self.fit, self.place, self.seen = fit, fit.points.copy(), index


class Tracker:
    """Takes frames one at a time, and answers for each at once. It belongs to one thread.

    The update of `order` 2 carries the covariance from frame to frame, and that of `order` 1 only the mean.
    """

    def __init__(self, model: Model, *, order: int = 2) -> None:
        if not isinstance(model, Model):
            raise LineamentError(f"tracking takes a Model, such as load gives, not {type(model).__name__}")
        if order not in (1, 2):
            raise LineamentError(f"the update's order is 1 or 2, not {order!r}")
        self._model, self._follower, self._schedule = model, Follower(model, order), SearchSchedule(model)
        self._followed: list[_Track] = []
        self._lost: list[_Track] = []
        self._ids = itertools.count()
        self._index = self._last_cut = -1
        self._time, self._usual_step = -math.inf, math.nan

    def update(self, image: ImageSource | Picture, time: float, boxes: Iterable[ArrayLike] = ()) -> Frame:
        """The objects in the next frame, which was taken at `time` seconds. Nothing is kept of its pixels.

        `boxes`, each (x0, y0, x1, y1), point out objects that the detector may miss.
        """
        try:
            picture = Picture.of(image)
            workspace, given = self._model.workspace(picture), [checked_box(box, picture.size) for box in boxes]
        except LineamentError as error:
            raise LineamentError(f"frame {self._index + 1}: {error}") from error
        steps = self._advance(time)
        if self._schedule.sees_cut(workspace):
            self._last_cut = self._index
        before = len(self._followed)
        strangers = self._follow(workspace, steps)
        missed = self._missed()
        places = [each.place for each in missed]
        known = [each.place for each in self._followed]
        found = self._schedule.search(workspace, known, places, at_once=len(known) < before)
        observations = [self._observe(workspace, *each) for each in found]
        if missed:  # the detector does not know every pose in which an object can be followed
            lost = missed[self._index % len(missed)]
            observations.append(self._observe(workspace, lost.place, lost.fit.mirrored, restarts=False))
        expected = strangers + [self._follower.observe_in(workspace, box) for box in given]
        observations = [each for each in observations if each.starts_track] + [
            each for each in expected if each.keeps_track
        ]
        self._admit(observations)
        fits = {each.id: each.fit for each in sorted(self._followed, key=lambda each: each.id)}
        return Frame(self._index, self._time, fits, tuple(sorted(each.id for each in self._missed())))

    def _observe(self, workspace: Workspace, points: np.ndarray, mirrored: bool, restarts: bool = True) -> Observation:
        view = workspace.view(mirrored)
        return self._follower.observe(view, view.from_image(points), restarts=restarts)

    def _advance(self, time: float) -> float:
        """Count a frame, and return the time since the last in usual steps."""
        is_number = isinstance(time, numbers.Real) and not isinstance(time, bool)
        if not (is_number and math.isfinite(time) and time >= self._time):
            raise LineamentError(f"frame {self._index + 1}: times are seconds that never go back, and this is {time!r}")
        step, self._time = float(time) - self._time, float(time)
        self._index += 1
        if not 0 < step < math.inf:  # the first frame, or a clock too coarse to tell frames apart
            return 1.0
        if math.isnan(self._usual_step):
            self._usual_step = step
        steps = min(max(step / self._usual_step, 0.1), 100.0)
        self._usual_step *= steps ** max(1 / self._index, 0.05)
        return steps

    def _follow(self, workspace: Workspace, steps: float) -> list[Observation]:
        """Follow each object or lose it. Return the strangers that a cut has put in the place of one."""
        followed, strangers, is_cut = [], [], self._last_cut == self._index
        for each in self._followed:
            if not (outcome := self._follower.follow(workspace.view(each.fit.mirrored), each.motion, steps)):
                continue
            observation, fit = outcome
            if is_cut and similarity(each.signature, signature_of(observation.hypothesis)) < SAME_IDENTITY:
                strangers.append(observation)
            else:
                followed.append((each, observation, fit))
        for each, observation, fit in self._apart(followed):
            each.moved(fit, self._index)
            if observation.hypothesis.log_odds > TRUSTED:
                each.signature = SIGNATURE_MEMORY * each.signature + signature_of(observation.hypothesis)
        self._lost += [each for each in self._followed if each.seen < self._index]
        self._followed = [each for each in self._followed if each.seen == self._index]
        while len(self._lost) > REMEMBERED and self._index - self._lost[0].seen > MISSED_FOR:
            del self._lost[0]
        return strangers

    def _apart(self, followed: list[tuple[_Track, Observation, Fit]]) -> list[tuple[_Track, Observation, Fit]]:
        """Where one object has passed before another and both fits are on it, keep the one that it looks like."""
        dropped = set[_Track]()
        for (first, observation, fit), (second, _, other) in itertools.combinations(followed, 2):
            if not {first, second} & dropped and are_same_object(fit.points, other.points):
                signature = signature_of(observation.hypothesis)
                dropped.add(
                    second
                    if similarity(first.signature, signature) >= similarity(second.signature, signature)
                    else first
                )
        return [entry for entry in followed if entry[0] not in dropped]

    def _missed(self) -> list[_Track]:
        """The objects that were lost lately or, while there is none to follow, last."""
        since = self._index - MISSED_FOR
        if self._lost and not self._followed:
            since = min(since, self._lost[-1].seen)
        return [each for each in self._lost if each.seen >= since]

    def _admit(self, observations: list[Observation]) -> None:
        """Follow the new objects among the observations: as the lost ones that they resemble, or under new ids."""
        taken, new = [each.place for each in self._followed], []
        for observation in sorted(observations, key=lambda observation: -observation.hypothesis.log_odds):
            points = observation.hypothesis.points
            if not any(are_same_object(points, other) for other in taken):
                taken.append(points)
                motion, fit = self._follower.begin(observation)
                new.append(_Track(-1, motion, fit, signature_of(observation.hypothesis), self._index))
        pairs = [(self._association_score(lost, each), lost, each) for lost in self._lost for each in new]
        for score, lost, each in sorted(pairs, key=lambda pair: -pair[0]):
            if score > SAME_IDENTITY and each.id < 0 and lost in self._lost:
                self._lost.remove(lost)
                each.id, each.signature = lost.id, SIGNATURE_MEMORY * lost.signature + each.signature
        for each in sorted(new, key=lambda each: -size_of(each.place)):
            each.id = next(self._ids) if each.id < 0 else each.id
        self._followed += new

    def _association_score(self, lost: _Track, new: _Track) -> float:
        is_fresh = lost.seen >= max(self._last_cut, self._index - MISSED_FOR)
        reach = NEAR * size_of(lost.place) + lost.speed * (self._index - lost.seen)
        is_in_reach = is_fresh and _distance(lost.place, new.place) < reach
        return similarity(lost.signature, new.signature) + IN_REACH * is_in_reach


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    """Between two shapes' centres."""
    return math.hypot(*(first - second).sum(0)) / len(first)
