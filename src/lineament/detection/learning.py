"""Learning the detector: its templates, then verifiers and a threshold from the candidates that those propose."""

import cmath
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple, cast

import numpy as np

from lineament.core.progress import Progress
from lineament.detection.backgrounds import (
    SMALLEST_IN_SCENES,
    Background,
    is_on_object,
    make_backgrounds,
    overlaps_object,
)
from lineament.detection.detector import Detector, Verification, Verifier, presence_features, turns_of
from lineament.detection.template_learning import learn_templates
from lineament.detection.templates import Templates
from lineament.imaging.workspace import Workspace
from lineament.shapes.belief import Belief
from lineament.shapes.boxes import size_of
from lineament.shapes.similarity import fit_pose, fit_poses, place, transform
from lineament.stages.cascade.sites import SitePCA, Sites
from lineament.stages.cascade.stage import Regression
from lineament.stages.examples import FEW, Examples
from lineament.stages.logistic import fit_logistic, fit_logistic_scaled
from lineament.stages.parts_aam.stage import Assessment
from lineament.stages.stage import Learned

CANDIDATES = 2_500
"""Of each kind, positive and negative, for the verifiers."""
VERIFIED = (8, 14), (18, 36)
"""For each verifier, the cells to the object's size and the number of sites."""
VERIFIER_RIDGE = 30.0
"""Strong, as thousands of candidates may come from a few objects."""
MISSED = 0.015
"""The share of held-out objects that the final threshold may turn away."""
LOWERING = (1, 5, 20, 120, 300), (0.95, 0.75, 0.5, 0.5, 0.2)
"""For so many objects, the share of the way from the held-out objects to the clutter at which the threshold lies."""
SLACK = (1, 5, 20), (3.0, 2.0, 0.0)
"""For so many objects, the least log odds by which the floor lies under the threshold."""
BLURRED = 0.3
"""The share of positives that are shrunk to about the smallest size that is sought."""


class Candidate(NamedTuple):
    workspace: Workspace
    belief: Belief
    fold: int
    background: Background | None = None
    """Where a negative candidate is from."""

    @property
    def is_sure(self) -> bool:
        """Whether it is surely what it is taken for: a negative may be an object that nobody labelled."""
        return self.background is None or self.background.is_empty or overlaps_object(self.background, *self._place)[0]

    @property
    def _place(self) -> tuple[np.ndarray, np.ndarray]:
        a, b, x, y = self.belief.pose
        return np.array([complex(x, y)]), np.array([complex(a, b)])

    def is_off_objects(self, turns: float | None = 0.0) -> bool:
        """Whether a negative candidate is still off the labelled objects or, with None, off them at any turn."""
        return self.background is not None and not is_on_object(self.background, *self._place, turns)[0]


def learn_detector(
    examples: Examples,
    cascade: Learned,
    held_out_fits: Mapping[int, Callable[[Workspace, np.ndarray], Assessment]],
    progress: Progress,
) -> Detector:
    """`held_out_fits` fit from a start, each with stages that never saw its fold."""
    rng, task = np.random.default_rng(examples.seed), "Learning the detector"
    progress(task, 0, 4)
    backgrounds = make_backgrounds(examples, rng)
    templates = learn_templates(examples, backgrounds, rng)
    progress(task, 2, 4)
    positives = _positives(examples, examples.scaled(CANDIDATES), rng)
    negatives = _negatives(examples, templates, backgrounds, examples.scaled(CANDIDATES))

    verifications = []
    for number, sites in enumerate(
        Sites.covering(examples.shape_model.mean, across, count) for across, count in VERIFIED
    ):

        def aligned(candidate: Candidate, number: int = number) -> Candidate:
            stage = cascade.held_out.get(candidate.fold, cascade.stages)[number]
            return candidate._replace(belief=stage.apply(candidate.workspace, candidate.belief))

        positives, negatives = (
            examples.map(aligned, positives),
            [c for c in examples.map(aligned, negatives) if c.is_off_objects()],
        )
        verifier, held_out, positive_scores, negative_scores = _learn_verifier(
            examples, sites, positives, negatives, list(held_out_fits)
        )
        is_other = [
            c.is_sure or score < np.quantile(positive_scores, 0.1)
            for c, score in zip(negatives, negative_scores, strict=True)
        ]
        threshold = min(np.quantile(positive_scores, 0.005) - 1, np.quantile(negative_scores[is_other], 0.9))
        verifications.append(Verification(cast(Regression, cascade.stages[number]), verifier, float(threshold)))
        negatives = [negatives[i] for i in np.argsort(-negative_scores) if is_other[i]]
        progress(task, 3, 4)

    positives, negatives = (
        [c for c in candidates if c.fold in held_out_fits and c.is_sure][: examples.scaled(400)]
        for candidates in (positives, negatives)
    )

    def finished(candidate: Candidate) -> tuple[np.ndarray, Candidate]:
        belief, diagnostics, *_ = held_out_fits[candidate.fold](candidate.workspace, candidate.belief.upright)
        found = presence_features(held_out[candidate.fold], candidate.workspace, belief, diagnostics)
        return found, candidate._replace(belief=belief)

    objects = np.array([found for found, _ in examples.map(finished, positives)])
    others = [(found, c.is_off_objects(None)) for found, c in examples.map(finished, negatives) if c.is_off_objects()]
    presence, floor, convincing = _learn_presence(objects, others, max(examples.independent, 1))
    progress(task, 4, 4)
    turns, least_score = turns_of(examples.placement.angles), -1.5 / math.sqrt(max(examples.independent, 1))
    return Detector(
        templates,
        tuple(verifications),
        presence,
        examples.smallest_sought,
        turns,
        floor,
        least_score,
        examples.independent >= FEW,
        convincing,
    )


def _learn_presence(
    objects: np.ndarray, others: list[tuple[np.ndarray, bool]], seen: int
) -> tuple[np.ndarray, float, float]:
    """Logistic coefficients, with the threshold as high as lets nearly all held-out objects pass, the floor, and
    the log odds that those objects reached.

    `others` are the negatives, each with whether it is clutter, and no object at a wrong turn. Real backgrounds are
    harder than any that training has. But the fewer objects were `seen`, the less they tell of those to come, and the
    further the threshold moves down towards the clutter.
    """
    both = np.array([*objects, *(found for found, _ in others)])
    coefficients = fit_logistic_scaled(both, np.arange(len(both)) < len(objects))[:-1]
    lowest = np.quantile(objects @ coefficients, MISSED)
    clutter = np.quantile([found @ coefficients for found, is_clutter in others if is_clutter] or [lowest], 0.99)
    threshold = max(lowest - (lowest - clutter) * np.interp(seen, *LOWERING), clutter)
    floor = min(lowest - threshold, -np.interp(seen, *SLACK))
    return np.append(coefficients, -threshold), float(floor), max(float(lowest - threshold), 0)


def _positives(examples: Examples, count: int, rng: np.random.Generator) -> list[Candidate]:
    """Objects as templates find them. Some are small and blurred, as the smallest that are looked for."""
    mean = examples.shape_model.mean
    candidates = []
    for index in np.resize(rng.permutation(len(examples)), count):
        workspace, shape = Workspace(examples.images[index]), examples.shapes[index]
        if rng.random() < BLURRED:
            scale = max(size_of(shape) / (examples.smallest_sought * rng.uniform(1, 2)), 1)
            height, width = (math.ceil(side / scale) for side in examples.images[index].shape)
            workspace, shape = Workspace(workspace.frame((scale, 0, 0, 0), height, width).copy()), shape / scale
        turn, shift = cmath.exp(complex(*rng.normal(0, (0.08, 0.12)))), complex(*rng.normal(0, 0.05, 2))
        start = transform(fit_pose(mean, shape), place(mean, turn, shift))
        candidates.append(Candidate(workspace, Belief.around(examples.shape_model, start), int(examples.folds[index])))
    return candidates


def _negatives(examples: Examples, templates: Templates, backgrounds: list[Background], count: int) -> list[Candidate]:
    """The best-scoring windows that are not on a labelled object."""
    turns = np.angle(fit_poses(examples.shape_model.mean, templates.shapes)[0][:, 0])

    def mine(number: int) -> list[tuple[float, Candidate]]:
        background = backgrounds[number]
        found = templates.scan(
            background.workspace.source, (SMALLEST_IN_SCENES, math.inf), background.turns, least=-3.0
        )
        is_other = ~is_on_object(background, *templates.places(found), turns[found.templates])
        fold = number // 4 % examples.fold_count
        best = np.flatnonzero(is_other)[: -(-3 * count // len(backgrounds))]
        beliefs = (Belief.around(examples.shape_model, templates.start(found, i)) for i in best)
        return [(found.scores[i], Candidate(background.workspace, next(beliefs), fold, background)) for i in best]

    scored = [pair for pairs in examples.map(mine, range(len(backgrounds))) for pair in pairs]
    return [candidate for _, candidate in sorted(scored, key=lambda pair: -pair[0])[:count]]


def _learn_verifier(
    examples: Examples, sites: Sites, positives: list[Candidate], negatives: list[Candidate], folds: list[int]
) -> tuple[Verifier, dict[int, Verifier], np.ndarray, np.ndarray]:
    """The verifier, its versions without each fold, the held-out log odds of positives, and those of negatives."""
    mean, candidates = examples.shape_model.mean, positives + negatives

    def read(candidate: Candidate) -> np.ndarray:
        return sites.features(candidate.workspace.source, mean, candidate.belief.points, candidate.belief.points)

    features = np.array(examples.map(read, candidates))
    descriptors = sites.descriptors(features)
    pca = SitePCA(descriptors[:, ::3], dimensions=int(16 * math.sqrt(len(positives))))
    design = pca.compress(descriptors)
    labels, owners = np.arange(len(candidates)) < len(positives), np.array([candidate.fold for candidate in candidates])
    is_sure = labels | np.array([candidate.is_sure for candidate in candidates])

    def learn(kept: np.ndarray) -> Verifier:
        found = fit_logistic(design[kept], labels[kept], ridge=VERIFIER_RIDGE, rounds=6)
        coefficients = np.zeros(features.shape[1] + 1, np.float32)
        weights, intercept = pca.expand(found[:-1], found[-1])
        coefficients[: sites.length], coefficients[-1:] = weights.ravel(), intercept
        return Verifier(sites, coefficients)

    def scores(verifier: Verifier) -> np.ndarray:
        return features @ verifier.coefficients[:-1] + verifier.coefficients[-1]

    first = scores(learn(is_sure))
    is_kept = is_sure | (first < np.quantile(first[labels], 0.05))
    verifier, *others = examples.map(lambda fold: learn(is_kept & (owners != fold)), [-1, *folds])
    held_out, unseen = dict(zip(folds, others, strict=True)), scores(verifier)
    for fold, other in held_out.items():
        unseen = np.where(owners == fold, scores(other), unseen)
    return verifier, held_out, unseen[labels & np.isin(owners, folds)], np.where(is_kept, unseen, np.inf)[~labels]
