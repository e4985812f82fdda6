"""Fits of training images by stages that never saw them: plain ones, and ones that are made to fail."""

import functools

import numpy as np

from lineament.core.progress import Progress
from lineament.imaging.orientation import POOL
from lineament.imaging.workspace import Workspace
from lineament.shapes.belief import Belief
from lineament.shapes.boxes import FAILURE, size_of
from lineament.shapes.error_model import frame_errors
from lineament.shapes.prior import shape_precisions
from lineament.shapes.similarity import fit_poses
from lineament.stages.examples import Examples
from lineament.stages.parts_aam.learning import learn_parts_models
from lineament.stages.parts_aam.recipe import FAR_REACHING, FINE, QUICK, Tuning
from lineament.stages.parts_aam.stage import Assessment
from lineament.stages.stage import Learned, run_stages
from lineament.training.calibration import Trial
from lineament.training.perturbations import Case, Perturbation, perturbed

FEWEST_PLAIN, MOST_PLAIN, MOST_COVERED, PERTURBED = 100, 700, 200, 600
"""Limits on the fits of each kind, which bound the time that calibrating takes."""
MOST_FINE_POINTS = 300
"""More points than this lie so close that they share their cells, and finer ones would only cost memory."""
CLEARLY_BETTER = 1.015
"""Few held-out fits differ by chance, so a tuning must beat those before it by this factor."""
ENOUGH_TO_TUNE = 20
ENOUGH_TO_TRUST = 200
"""With this many held-out fits, a quick tuning is preferred to one that only reaches further."""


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
            Case(i, Workspace(examples.images[i]), start, examples.shapes[i], 1.0)
            for i, start in zip(self.members, starts, strict=True)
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
            finer = [tuning._replace(detail=FINE) for tuning in FAR_REACHING]
            tunings = tunings + finer if len(self.plain) >= ENOUGH_TO_TRUST else finer + tunings
        # Copies are bent further than real objects, and would ask for more freedom than those bear.
        real = (~self.examples.is_copy[self.members]).sum()
        count = real if real >= ENOUGH_TO_TUNE else len(self.members)
        covered = [
            perturbed(self.examples, Perturbation.COVERED, index, self.rng)
            for index in self.members[: min(count, MOST_COVERED)]
        ]
        cases, beliefs = (
            self.plain[:count] + covered,
            self.beliefs[:count] + self.examples.map(self._run_stages, covered),
        )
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
        kinds = [kind for kind in Perturbation for _ in range(round(kind.value * self.examples.scaled(PERTURBED)))]
        cases = [
            perturbed(self.examples, kind, self.members[i % len(self.members)], self.rng)
            for i, kind in enumerate(kinds)
        ]
        trials = self._scored(tuning, self.plain + cases, self.beliefs + self.examples.map(self._run_stages, cases))
        self.progress("Calibrating", 1, 1)
        return trials

    def _run_stages(self, case: Case) -> Belief:
        stages = self.learned.held_out[self.examples.folds[case.example]]
        return run_stages(stages, case.workspace, Belief.around(self.examples.shape_model, case.start))

    def _scored(self, tuning: Tuning, cases: list[Case], beliefs: list[Belief]) -> list[Trial]:
        examples = self.examples
        appearances = {fold: self.appearance(fold, tuning) for fold in self.learned.held_out}

        def score(case: Case, belief: Belief) -> Trial:
            fold, truth = (
                examples.folds[case.example],
                examples.shapes[case.example] if case.truth is None else case.truth,
            )
            assessment, known = appearances[fold].assess(case.workspace, belief), examples.known[case.example]
            errors = np.where(
                known[:, None], frame_errors(examples.shape_model.mean, assessment.belief.points, truth), np.nan
            )
            error = np.linalg.norm(assessment.belief.points - truth, axis=1)[known].mean() / size_of(truth)
            return Trial(
                assessment, errors, np.inf if case.truth is None else float(error), case.weight, fold, case.moved
            )

        return examples.map(lambda pair: score(*pair), zip(cases, beliefs, strict=True))
