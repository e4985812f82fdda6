"""Fits of training images by stages that never saw them: plain ones, and ones that are made to fail."""

import functools
from typing import NamedTuple

import numpy as np

from lineament.calibration import Trial
from lineament.imaging.clutter import clutter
from lineament.imaging.workspace import Workspace
from lineament.progress import Progress
from lineament.shapes.belief import Belief
from lineament.shapes.similarity import bounds, fit_poses, size_of
from lineament.shapes.spread import frame_errors
from lineament.stages import Learned, apply_stages
from lineament.stages.appearance import POOL, Appearance, Assessment
from lineament.stages.examples import Examples
from lineament.stages.parts_learning import FINE, Tuning, learn_textures

MOST_PLAIN, PROVOKED = 700, 500
PROVOKED_WEIGHT = 0.15
TUNINGS = (
    Tuning((3, 2), 0.5, 0.04),
    Tuning((3, 2), 0.25, 0.04),
    Tuning((3, 2), 1.0, 0.015),
    Tuning((0, 2), 0.3, 0.008),
    Tuning((0, 2), 0.2, 0.003),
)


class Case(NamedTuple):
    index: int  # type: ignore[assignment]
    workspace: Workspace
    start: np.ndarray
    weight: float
    has_object: bool = True


class HeldOut:
    def __init__(self, examples: Examples, learned: Learned, progress: Progress) -> None:
        self.examples, self.learned, self.progress = examples, learned, progress
        self.textures = functools.cache(lambda detail: learn_textures(examples, learned.held_out, detail, progress))
        self.vague = Belief.around(examples.shape_model, examples.shape_model.mean)
        self.appearance = functools.cache(self._appearance)
        self.rng = np.random.default_rng(examples.seed)
        unseen = np.flatnonzero(np.isin(examples.folds, list(learned.held_out)))
        self.members = self.rng.permutation(unseen)[:MOST_PLAIN]
        turns = examples.placement.nearest_angle(np.angle(fit_poses(self.vague.points, examples.shapes)[0][:, 0]))
        starts = [examples.placement.starts(examples.boxes[index])[turns[index]] for index in self.members]
        self.plain = [
            Case(i, Workspace(examples.images[i]), start, 1.0) for i, start in zip(self.members, starts, strict=True)
        ]
        self.approached = examples.map(self._approach, self.plain)

    def fit(self, fold: int, tuning: Tuning, workspace: Workspace, start: np.ndarray) -> Assessment:
        belief = apply_stages(self.learned.held_out[fold], workspace, self.vague._replace(points=start))
        return self.appearance(fold, tuning).assess(workspace, belief)

    def best_tuning(self) -> Tuning:
        """How far to trust the appearance over the stages before it, and in how much detail to read it."""
        tunings, losses = list(TUNINGS), []
        if np.median(size_of(self.examples.shapes)) > 1.25 * POOL * FINE.across:
            tunings += [tuning._replace(detail=FINE) for tuning in TUNINGS[:3]]
        for done, tuning in enumerate(tunings):
            self.progress("Tuning", done, len(tunings))
            errors = [trial.error for trial in self._judged(tuning, self.plain, self.approached)]
            losses.append(np.minimum(errors, 3 * np.median(errors)).mean())
        self.progress("Tuning", len(tunings), len(tunings))
        # Few held-out fits differ by chance, so a tuning must be clearly better than one before it.
        return tunings[int(np.argmax(np.array(losses) <= 1.015 * min(losses)))]

    def trials(self, tuning: Tuning) -> list[Trial]:
        self.progress("Calibrating", 0, 1)
        provoked = [self._provoked(number, index) for number, index in enumerate(np.resize(self.members, PROVOKED))]
        trials = self._judged(
            tuning, self.plain + provoked, self.approached + self.examples.map(self._approach, provoked)
        )
        self.progress("Calibrating", 1, 1)
        return trials

    def _appearance(self, fold: int | None, tuning: Tuning) -> Appearance:
        return self.textures(tuning.detail)[fold].stage(self.examples.shape_model, tuning)

    def _approach(self, case: Case) -> Belief:
        stages = self.learned.held_out[self.examples.folds[case.index]]
        # A workspace keeps what stages compute, so one that waits for the judge is not lent to them.
        return apply_stages(stages, case.workspace.fresh(), self.vague._replace(points=case.start))

    def _judged(self, tuning: Tuning, cases: list[Case], beliefs: list[Belief]) -> list[Trial]:
        examples = self.examples
        appearances = {fold: self.appearance(fold, tuning) for fold in self.learned.held_out}

        def judge(case: Case, belief: Belief) -> Trial:
            assessment = appearances[examples.folds[case.index]].assess(case.workspace, belief)
            truth, known, points = examples.shapes[case.index], examples.known[case.index], assessment.belief.points
            errors = np.where(known[:, None], frame_errors(self.vague.points, points, truth), np.nan)
            error = np.linalg.norm(points - truth, axis=1)[known].mean() / size_of(truth)
            return Trial(assessment, errors, float(error) if case.has_object else np.inf, case.weight)

        return examples.map(lambda pair: judge(*pair), zip(cases, beliefs, strict=True))

    def _provoked(self, number: int, index: int) -> Case:
        """By turns: a poor start, a wild start, a covered object, an object upside down, and no object."""
        examples, rng, kind = self.examples, self.rng, number % 10
        image, spread = examples.images[index], (2.5, 2.5, 2.5, 4, 4, 1, 1, 1, 1, 1)[kind]
        start = examples.select(np.array([index])).starts(1, rng, spread)[0, 0]
        if kind in (5, 6, 7):
            image = cover(image, bounds(examples.shapes[index]), examples.images[rng.integers(len(examples))], rng)
        elif kind == 8:
            image = np.roll(image[::-1], rng.integers(image.shape), (0, 1))
        elif kind == 9:
            plain = [np.zeros((160, 160), np.uint8), rng.integers(256, size=(160, 160), dtype=np.uint8)]
            image = [*plain, clutter(160, 160, rng), clutter(160, 160, rng)][number // 10 % 4]
            start = self.vague.points * 90 + 80
        return Case(index, Workspace(np.ascontiguousarray(image)), start, PROVOKED_WEIGHT, kind < 8)


def cover(image: np.ndarray, box: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A copy of an image with a tenth to a half of a box in it replaced by a piece of another image, upside down."""
    extent = (box[2:] - box[:2]) * rng.uniform(0.3, 0.7, 2)
    corner = box[:2] + rng.random(2) * (box[2:] - box[:2] - extent)
    (left, top), (right, bottom) = np.maximum([corner, corner + extent], 0).astype(int)
    covered = image.copy()
    rows, columns = (np.arange(length) + rng.integers(1000) for length in covered[top:bottom, left:right].shape)
    piece = other[::-1].take(rows, 0, mode="wrap").take(columns, 1, mode="wrap")
    covered[top:bottom, left:right] = piece * (np.iinfo(image.dtype).max / np.iinfo(other.dtype).max)
    return covered
