"""Labelling as its user meets it: which image is next, what it shows, and how much is left."""

import functools
import os
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from lineament.errors import LineamentError
from lineament.labelling import jobs
from lineament.labelling.documents import Annotation, Shown
from lineament.labelling.learner import FEW, Learner
from lineament.labelling.proposer import Proposer
from lineament.labelling.variety import most_varied
from lineament.labelling.work import Work, key_of
from lineament.storage.images import Picture

OPEN_PICTURES = 3
"""Decoded images that are kept: the one on show, the next, and the last."""
RECENT = 30
"""A forecast is corrected by so many of the last accepted images. Earlier ones met a worse model."""


class Sheet(NamedTuple):
    """An image as the page shows it."""

    annotation: Annotation
    """With the model's proposals, which are stored only once the user edits or accepts them."""
    revision: int
    problem: str = ""


class Forecast(NamedTuple):
    pending: int
    assessed: int
    corrections: float | None
    """How many of the pending images probably have a point beyond the tolerance."""
    error: float | None
    """The model's mean held-out error, in object sizes."""
    trials: int
    """On how many accepted proposals the forecast has been tried."""


class Session:
    def __init__(self, work: Work, learner: Learner, oddness: Mapping[int, float] | None = None) -> None:
        self.work, self.learner, self._oddness = work, learner, oddness or {}
        self.picture = functools.lru_cache(OPEN_PICTURES)(lambda image: Picture(work.images[image]))

    @functools.cached_property
    def names(self) -> dict[int, str]:
        """Each image's path below the folder that all share."""
        paths = {image: str(path) for image, path in self.work.images.items()}
        shared = len(os.path.commonprefix(list(paths.values())).rpartition(os.sep)[0]) + 1  # noqa: RUF071
        return {image: os.fsencode(path[shared:]).decode(errors="replace") for image, path in paths.items()}

    @property
    def proposer(self) -> Proposer:
        if not (judge := self.learner.judge):
            raise LineamentError("there is no model yet: accept one image first")
        return judge.proposer

    def sheet(self, image: int) -> Sheet:
        revision, _, body = self.work.store.read(key_of(image))
        stored, state, judge = Annotation.model_validate_json(body), self.work.state(image), self.learner.judge
        if not judge or state in ("started", "checked") or (state == "skipped" and stored.objects):
            return Sheet(stored, revision)
        assessment = self.learner.assessment(image, judge)
        if not assessment or assessment.revision != revision:
            assessment = jobs.assess(judge, self.picture(image), revision, stored)
            self.learner.note({image: assessment})
        objects = assessment.objects
        places = [{id: mark.at for id, mark in each.marks.items() if mark.at} for each in objects]
        shown = Shown(risk=assessment.risk, objects=places)
        return Sheet(stored.model_copy(update={"objects": objects, "shown": shown}), revision, assessment.problem)

    def next_image(self, after: int | None = None) -> int | None:
        """Unfinished images first. Then those unlike the ones seen while there are few, and later the worst."""
        states, assessments = self.work.states(), self.learner.assessments.copy()
        pending = [image for image in self.work.pending() if image != after]
        for urgent in ("started", "incomplete"):
            if some := [image for image in pending if states[image] == urgent]:
                pending = some
                break
        if len(self.work.checked()) < FEW and all(states[image] == "new" for image in pending):
            looks = {image: look for image, look in self.learner.looks.copy().items() if look is not None}
            seen = [look for image, look in looks.items() if states[image] != "new" or image == after]
            if choices := [image for image in pending if image in looks]:
                return choices[next(most_varied([looks[image] for image in choices], seen))]
        if assessed := [image for image in pending if image in assessments and not assessments[image].problem]:
            return max(assessed, key=lambda image: assessments[image].worst)
        return max(pending, key=lambda image: self._oddness.get(image, 0), default=None)

    def forecast(self) -> Forecast:
        pending, assessments, judge = self.work.pending(), self.learner.assessments.copy(), self.learner.judge
        risks = [assessments[image].risk for image in pending if image in assessments]
        fresh = sum(self.learner.assessment(image, judge) is not None for image in pending)
        corrections = len(pending) * self.chance(sum(risks) / len(risks)) if risks else None if pending else 0.0
        error = judge.proposer.model.record.held_out_mean if judge else None
        return Forecast(len(pending), fresh, corrections, error, len(self._trials()))

    def chance(self, risk: float) -> float:
        """The model's risk of a correction, raised by the share of recent images that took an unforeseen one.

        It is calibrated on labels that are mostly its own accepted proposals, and so it trusts itself too much.
        """
        trials = self._trials()
        foreseen = sum(risk for risk, _ in trials)
        corrected = sum(correction > self.work.settings.tolerance for _, correction in trials)
        return risk + (1 - risk) * max(corrected - foreseen, 0) / (len(trials) - foreseen + 1)

    def _trials(self) -> list[tuple[float, float]]:
        return [summary.trial for summary in self.work.checked().values() if summary.trial][-RECENT:]

    def scale(self, image: int, annotation: Annotation) -> float | None:
        """The image's own ruler, or the one for all images, or what its file says."""
        return annotation.scale or self.work.settings.scale or Picture(self.work.images[image]).scale

    def status(self) -> dict[str, Any]:
        work, learner, judge = self.work, self.learner, self.learner.judge
        return {
            "counts": Counter(work.states().values()),
            "forecast": self.forecast()._asdict(),
            "model": judge and self._model(judge),
            "activity": learner.activity,
            "problem": learner.problem,
            "reference": self._reference(),
        }

    def _model(self, judge: jobs.Judge) -> dict[str, Any]:
        model, is_ours = judge.proposer.model, judge.file.parent == self.work.folder
        return {
            "key": judge.key,
            "name": "" if is_ours else judge.file.name,
            "objects": model.record.objects,
            "outliers": model.record.outliers if is_ours else (),
            "ids": judge.ids,
            "shape": dict(zip(judge.ids, model.shape_model.mean.round(3).tolist(), strict=True)),
            "sided": len(judge.proposer.sides) > 1,
            "several": judge.several,
            "tolerance": judge.tolerance,
        }

    def _reference(self) -> tuple[int, int] | None:
        """The image that shows which point is which, and its revision: the first of those with the most points."""
        ids, checked = set(self.work.scheme.ids), self.work.checked()
        image = max(checked, key=lambda image: len(ids.intersection(checked[image].labelled)), default=None)
        return None if image is None else (image, checked[image].revision)
