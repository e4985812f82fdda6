"""Fits of training images by stages that never saw them: plain ones, and ones that are made to fail."""

import enum
import functools
from typing import NamedTuple

import numpy as np

from lineament.core.progress import Progress
from lineament.imaging.clutter import clutter
from lineament.imaging.orientation import POOL
from lineament.imaging.workspace import Workspace
from lineament.shapes.belief import Belief
from lineament.shapes.boxes import FAILURE, bounds, size_of
from lineament.shapes.error_model import frame_errors
from lineament.shapes.prior import shape_precisions
from lineament.shapes.similarity import fit_poses, place
from lineament.stages.examples import Examples
from lineament.stages.parts_aam.learning import learn_parts_models
from lineament.stages.parts_aam.recipe import FAR_REACHING, FINE, QUICK, Tuning
from lineament.stages.parts_aam.stage import Assessment
from lineament.stages.stage import Learned, run_stages
from lineament.training.calibration import Trial

FEWEST_PLAIN, MOST_PLAIN, MOST_COVERED, PERTURBED = 100, 700, 200, 500
"""Limits on the fits of each kind, which bound the time that calibrating takes."""
PERTURBED_WEIGHT = 0.15
"""Fits that are made to fail are far commoner here than in use."""
MOST_FINE_POINTS = 300
"""More points than this lie so close that they share their cells, and finer ones would only cost memory."""
CLEARLY_BETTER = 1.015
"""Few held-out fits differ by chance, so a tuning must beat those before it by this factor."""
ENOUGH_TO_TRUST = 200
"""With this many held-out fits, a quick tuning is preferred to one that only reaches further."""


class Perturbation(enum.Enum):
    POOR_START = enum.auto()
    WILD_START = enum.auto()
    SCRAMBLED_START = enum.auto()
    COVERED = enum.auto()
    UPSIDE_DOWN = enum.auto()
    NO_OBJECT = enum.auto()
    TURNED = enum.auto()
    OTHER_SIDE = enum.auto()


PERTURBATIONS = dict(zip(Perturbation, (0.26, 0.15, 0.05, 0.28, 0.06, 0.08, 0.08, 0.04), strict=True))
START_SPREADS = {Perturbation.POOR_START: 2.5, Perturbation.WILD_START: 4.0}


class Case(NamedTuple):
    index: int  # type: ignore[assignment]
    workspace: Workspace
    start: np.ndarray
    weight: float
    has_object: bool = True


class HeldOut:
    def __init__(self, examples: Examples, learned: Learned, progress: Progress) -> None:
        self.examples, self.learned, self.progress = examples, learned, progress
        shape_model = examples.shape_model
        precision = shape_precisions(shape_model, examples.shapes, examples.folds)
        priors = {fold: precision(fold) for fold in (None, *learned.held_out)}
        self.models = functools.cache(lambda detail: learn_parts_models(examples, priors, detail, progress))
        # One tuning's stages at a time, as each holds matrices of (2n, 2n).
        self.appearance = functools.lru_cache(len(priors))(
            lambda fold, tuning: self.models(tuning.detail)[fold].stage(shape_model, tuning)
        )
        self.rng = np.random.default_rng(examples.seed)
        unseen = self.rng.permutation(examples.held(learned.held_out))
        # Real objects come first, and copies make up a number on which ellipses can be measured.
        unseen = unseen[np.argsort(examples.is_copy[unseen], kind="stable")]
        self.members = unseen[: np.clip((~examples.is_copy[unseen]).sum(), examples.scaled(FEWEST_PLAIN), MOST_PLAIN)]
        turns = examples.placement.nearest_angle(np.angle(fit_poses(shape_model.mean, examples.shapes)[0][:, 0]))
        starts = [examples.placement.starts(examples.boxes[index])[turns[index]] for index in self.members]
        self.plain = [
            Case(i, Workspace(examples.images[i]), start, 1.0) for i, start in zip(self.members, starts, strict=True)
        ]
        self.beliefs = examples.map(self._run_stages, self.plain)

    def fit(self, fold: int, tuning: Tuning, workspace: Workspace, start: np.ndarray) -> Assessment:
        belief = run_stages(self.learned.held_out[fold], workspace, Belief.around(self.examples.shape_model, start))
        return self.appearance(fold, tuning).assess(workspace, belief)

    def best_tuning(self) -> Tuning:
        """How far to trust the appearance over the stages before it, and in how much detail to read it."""
        tunings = list(QUICK + FAR_REACHING if len(self.plain) >= ENOUGH_TO_TRUST else FAR_REACHING + QUICK)
        losses = []
        if self.examples.effort < 1:
            return FAR_REACHING[0]
        originals = self.examples.originals.shapes
        if np.median(size_of(originals)) > 1.25 * POOL * FINE.across and originals.shape[1] <= MOST_FINE_POINTS:
            tunings += [tuning._replace(detail=FINE) for tuning in FAR_REACHING]
        covered = [self._perturbed(Perturbation.COVERED, index) for index in self.members[:MOST_COVERED]]
        cases, beliefs = self.plain + covered, self.beliefs + self.examples.map(self._run_stages, covered)
        for done, tuning in enumerate(tunings):
            self.progress("Tuning", done, len(tunings))
            errors = [trial.error for trial in self._scored(tuning, cases, beliefs)]
            # A fit that has failed is no guide, however far off it is.
            capped = np.minimum(errors, max(3 * np.median(errors), FAILURE))
            losses.append(np.average(capped, weights=[case.weight for case in cases]))
        self.progress("Tuning", len(tunings), len(tunings))
        return tunings[int(np.argmax(np.array(losses) <= CLEARLY_BETTER * min(losses)))]

    def trials(self, tuning: Tuning) -> list[Trial]:
        self.progress("Calibrating", 0, 1)
        perturbations = [
            perturbation
            for perturbation, share in PERTURBATIONS.items()
            for _ in range(round(share * self.examples.scaled(PERTURBED)))
        ]
        perturbed = list(map(self._perturbed, perturbations, np.resize(self.members, len(perturbations))))
        beliefs = self.beliefs + self.examples.map(self._run_stages, perturbed)
        trials = self._scored(tuning, self.plain + perturbed, beliefs)
        self.progress("Calibrating", 1, 1)
        return trials

    def _run_stages(self, case: Case) -> Belief:
        stages = self.learned.held_out[self.examples.folds[case.index]]
        return run_stages(stages, case.workspace, Belief.around(self.examples.shape_model, case.start))

    def _scored(self, tuning: Tuning, cases: list[Case], beliefs: list[Belief]) -> list[Trial]:
        examples = self.examples
        appearances = {fold: self.appearance(fold, tuning) for fold in self.learned.held_out}

        def score(case: Case, belief: Belief) -> Trial:
            assessment = appearances[examples.folds[case.index]].assess(case.workspace, belief)
            truth, known, points = examples.shapes[case.index], examples.known[case.index], assessment.belief.points
            errors = np.where(known[:, None], frame_errors(examples.shape_model.mean, points, truth), np.nan)
            error = np.linalg.norm(points - truth, axis=1)[known].mean() / size_of(truth)
            return Trial(assessment, errors, float(error) if case.has_object else np.inf, case.weight)

        return examples.map(lambda pair: score(*pair), zip(cases, beliefs, strict=True))

    def _perturbed(self, perturbation: Perturbation, index: int) -> Case:
        examples, rng, image = self.examples, self.rng, self.examples.images[index]
        start = examples.select(np.array([index])).starts(1, rng, START_SPREADS.get(perturbation, 1.0))[0, 0]
        if perturbation is Perturbation.SCRAMBLED_START:
            start += rng.normal(0, rng.uniform(0.1, 0.4) * size_of(start), start.shape)
        elif perturbation is Perturbation.TURNED:
            start = place(start - start.mean(0), np.exp(1j * rng.uniform(0.5, 1.5) * np.pi), complex(*start.mean(0)))
        elif perturbation is Perturbation.OTHER_SIDE and not examples.placement.symmetric:
            image, start = image[:, ::-1], start + np.array([image.shape[1] - 1 - 2 * start[:, 0].mean(), 0])
            return Case(index, Workspace(image.copy()), start, PERTURBED_WEIGHT, has_object=False)
        elif perturbation is Perturbation.COVERED:
            image = cover(image, bounds(examples.shapes[index]), examples.images[rng.integers(len(examples))], rng)
        elif perturbation is Perturbation.UPSIDE_DOWN:
            image = np.roll(image[::-1], rng.integers(image.shape), (0, 1))
        elif perturbation is Perturbation.NO_OBJECT:
            flat_or_noise = rng.integers(rng.choice([1, 256]), size=(160, 160), dtype=np.uint8)
            image, start = (
                clutter(160, 160, rng) if rng.random() < 0.5 else flat_or_noise,
                examples.shape_model.mean * 90 + 80,
            )
        has_object = perturbation not in (Perturbation.UPSIDE_DOWN, Perturbation.NO_OBJECT)
        return Case(index, Workspace(np.ascontiguousarray(image)), start, PERTURBED_WEIGHT, has_object)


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
