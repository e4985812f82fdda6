"""The work that goes on behind the page: retraining, and assessing the images that are left."""

import random
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lineament.dataset import Dataset
from lineament.errors import LineamentError
from lineament.labelling import jobs
from lineament.labelling.documents import Trained
from lineament.labelling.jobs import Assessment, Judge
from lineament.labelling.work import Work
from lineament.labelling.worker import call_here
from lineament.shapes.boxes import size_of
from lineament.storage.paths import file_of

FEW = 5
"""With fewer checked images there is no held-out error, so models are drafts and images are chosen for variety."""
GROWTH = 0.1
"""A model is retrained once this share of its labels is new or changed. Less would change it too little to see."""
DRAFT_IMAGES = 40
"""A draft learns from at most so many. Unchecked fits from a file make up that number where labels are fewer."""
GLANCED = 200
"""Variety is sought among so many images."""
BATCH = 32
"""Images are handed to the worker so many at a time. It may hand some back undone."""
RECHECKED = 50
"""A new model first looks again at so many of the worst images, as the next one to show is among them."""


class Given(NamedTuple):
    """The model that the user named, and the scheme's point for each of its own."""

    file: Path
    ids: tuple[str, ...]


class Lesson(NamedTuple):
    ids: list[str]
    images: list[int]
    labels: dict[int, int]
    """The checksum of each image that has checked objects. The other images have fits."""
    draft: bool


class Learner:
    """Each `step` does the most urgent job, through `run`. Other threads may read what it has found."""

    def __init__(
        self,
        work: Work,
        given: Given | None = None,
        *,
        run: Callable[..., Any] = call_here,
        threads: int | None = None,
        growth: float = GROWTH,
    ) -> None:
        self._work, self._given, self._run, self._threads, self._growth = work, given, run, threads, growth
        self._lock = threading.Lock()
        self._failed: Lesson | None = None
        self.trained = work.recall("model", Trained)
        self.assessments: dict[int, Assessment] = {}
        """The oldest first."""
        self.looks: dict[int, np.ndarray | None] = {}
        self.activity = ""
        self.problem = ""
        """Why the last training failed, if it did."""
        self._shuffled = random.Random(0).sample(list(work.images), len(work.images))
        try:
            if self.trained:
                jobs.model_in(work.folder / self.trained.file)
        except LineamentError:  # the labels are what matters, and they give another
            self.trained = None

    @property
    def judge(self) -> Judge | None:
        """The model that proposes, and how. The user's own does until ours is better, or the points change."""
        work, trained, model = self._work, self.trained, self._given
        suits = model and trained and set(trained.ids) <= set(model.ids) <= set(work.scheme.ids)
        if trained and not (model and suits and trained.beats != str(model.file)):
            model = Given(work.folder / trained.file, tuple(trained.ids))
        return Judge(*model, work.settings.tolerance, work.has_several()) if model else None

    def assessment(self, image: int, judge: Judge | None) -> Assessment | None:
        """That of this image as it is now, by this judge, if it has been made."""
        found = self.assessments.get(image)
        return found if found and found[:2] == (judge, self._work.summary(image).revision) else None

    def note(self, assessments: dict[int, Assessment]) -> None:
        for image, assessment in assessments.items():
            self.assessments.pop(image, None)
            self.assessments[image] = assessment

    def warm_up(self) -> None:
        """Have the kernels ready in both processes before the first image is accepted."""
        with self._lock, suppress(LineamentError):
            if judge := self.judge:
                return jobs.try_out(judge.file)
            if not self._work.checked():
                self._run(jobs.rehearse, file := self._new_file(), self._threads)
                jobs.try_out(file)
                file.unlink()

    def step(self, *, final: bool = False) -> bool:
        """Do one job, if there is any. With `final`, the model is to be a full one that has seen every label."""
        with self._lock:
            try:
                return self._train(final) or self._glance() or self._survey()
            finally:
                self.activity = ""

    def _lesson(self, final: bool) -> Lesson | None:
        """What to train on, if a training is due."""
        work, trained = self._work, self.trained
        labels = {image: summary.checksum for image, summary in work.checked().items()}
        fits = [image for image, state in work.states().items() if state == "proposed" and image not in labels]
        fits = [] if self._given else _spread(fits, DRAFT_IMAGES - len(labels))
        counts = work.label_counts([*labels, *fits])
        is_covered = self._given is not None and counts.keys() <= set(self._given.ids)
        if len(counts) < 2 or (is_covered and len(labels) < FEW):
            return None
        is_first = not trained or counts.keys() != set(trained.ids)
        draft = not final and not is_covered and (is_first or min(counts.values()) < FEW)
        if trained and not is_first:
            changed = {image for image, _ in labels.items() ^ trained.labels.items()}
            enough = 1 if final else max(1, self._growth * (min(counts.values()) - len(changed)))
            if len(changed) < enough and (draft or not trained.draft):
                return None
        images = sorted([*labels, *fits])
        if draft:  # whatever else it leaves out, it needs the few images that have a new point
            rare = {id for id, count in counts.items() if count < FEW}
            needed = [image for image in images if rare.intersection(work.summary(image).labelled)]
            images = sorted({*needed, *_spread(images, DRAFT_IMAGES)})
        return Lesson(list(counts), images, labels, draft)

    def _train(self, final: bool) -> bool:
        if not (lesson := self._lesson(final)) or lesson == self._failed:
            return False
        self.activity, file, (ids, _, labels, draft) = "training", self._new_file(), lesson
        rival = self._given.file if self._given and list(self._given.ids) == ids else None
        try:
            wins = self._run(jobs.learn, self._dataset(lesson), file, draft, self._threads, rival)
            jobs.model_in(file)
            latest = Trained(file=file.name, ids=ids, labels=labels, draft=draft, beats=str(rival) if wins else "")
            self._work.write({"model": latest})
        except LineamentError as error:
            self._failed, self.problem = lesson, str(error)
            return True
        kept = latest.file, self.trained and self.trained.file  # a request may still be using the last
        self.trained, self.problem = latest, ""
        for old in self._work.folder.glob("model-*.lineament"):
            if old.name not in kept:
                old.unlink()
        return True

    def _dataset(self, lesson: Lesson) -> Dataset:
        samples = (
            self._work.sample(image, each, lesson.ids)
            for image in lesson.images
            if file_of(self._work.images[image]).exists()
            for each in self._work.annotation(image).objects
            if each.checked or image not in lesson.labels
        )
        return Dataset(sample for sample in samples if size_of(sample.points) > 0)

    def _glance(self) -> bool:
        if self._given or len(self._work.checked()) >= FEW:
            return False
        seen = [image for image, state in self._work.states().items() if state in ("started", "checked", "skipped")]
        if wanted := [image for image in seen[:GLANCED] + self._shuffled[:GLANCED] if image not in self.looks]:
            self.looks |= self._run(jobs.glance, {image: self._work.images[image] for image in wanted[:BATCH]})
        return bool(wanted)

    def _survey(self) -> bool:
        if not (judge := self.judge):
            return False
        work, known, pending = self._work, self.assessments.copy(), set(self._work.pending())
        worst = sorted(pending & known.keys(), key=lambda image: -known[image].worst)[:RECHECKED]
        order = dict.fromkeys([*worst, *(image for image in self._shuffled if image not in known), *known])
        if stale := [image for image in order if image in pending and not self.assessment(image, judge)][:BATCH]:
            self.activity = "surveying"
            # The revision is read first: if an edit comes between, the assessment is then stale, and not wrong.
            batch = {
                image: (work.images[image], work.summary(image).revision, work.annotation(image)) for image in stale
            }
            self.note(self._run(jobs.survey, judge, batch))
        return bool(stale)

    def _new_file(self) -> Path:
        return self._work.folder / f"model-{secrets.token_hex(4)}.lineament"


def _spread(images: list[int], count: int) -> list[int]:
    """At most so many, evenly spaced."""
    return images if len(images) <= count else [images[i * len(images) // count] for i in range(count)]
