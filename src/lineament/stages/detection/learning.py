"""Learning the detector: its templates, then verifiers and a threshold from the candidates that those propose."""

import cmath
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from lineament.imaging.workspace import Workspace
from lineament.progress import Progress
from lineament.shapes.belief import Belief
from lineament.shapes.similarity import as_complex, as_points, fit_pose, fit_poses, size_of
from lineament.stages import Learned
from lineament.stages.appearance import Assessment
from lineament.stages.detection.backdrops import SMALLEST_IN_SCENES, Backdrop, is_on_object, make_backdrops
from lineament.stages.detection.detector import Detector, Gate, Templates, Verifier, evidence
from lineament.stages.detection.templates import learn_templates
from lineament.stages.examples import Examples
from lineament.stages.logistic import fit_logistic, fit_logistic_scaled
from lineament.stages.regression import Regression, Sites

CANDIDATES = 2_500
"""Of each kind, right and wrong, for the verifiers."""
VERIFIED = (8, 14), (18, 36)
"""For each verifier, the cells to the object's size and the number of sites."""
VERIFIER_RIDGE = 30.0
MISSED = 0.015


class Candidate(NamedTuple):
    workspace: Workspace
    belief: Belief
    fold: int
    backdrop: Backdrop | None = None
    """Where a wrong candidate is from."""

    @property
    def is_safe(self) -> bool:
        return self.backdrop is None or self.backdrop.is_safe

    @property
    def is_stray(self) -> bool:
        """Whether a wrong candidate is still off the labelled objects."""
        a, b, x, y = self.belief.pose
        place = np.array([complex(x, y)]), np.array([math.hypot(a, b)]), np.array([math.atan2(b, a)])
        return self.backdrop is not None and not is_on_object(self.backdrop, *place)[0]


def learn_detector(
    examples: Examples,
    cascade: Learned,
    judges: Mapping[int, Callable[[Workspace, np.ndarray], Assessment]],
    effort: int,
    progress: Progress,
) -> Detector:
    """`judges` make a whole fit from a start, each with stages that never saw its fold. `effort` multiplies samples."""
    rng, task = np.random.default_rng(examples.seed), "Learning the detector"
    progress(task, 0, 4)
    backdrops = make_backdrops(examples, rng)
    templates = learn_templates(examples, backdrops, rng)
    progress(task, 2, 4)
    vague = Belief.around(examples.shape_model, examples.shape_model.mean)
    right = _right_candidates(examples, vague, effort * CANDIDATES, rng)
    wrong = _wrong_candidates(examples, templates, backdrops, vague, effort * CANDIDATES)

    gates = []
    for number, sites in enumerate(Sites.covering(vague.points, across, 4, count) for across, count in VERIFIED):

        def aligned(candidate: Candidate, number: int = number) -> Candidate:
            stage = cascade.held_out.get(candidate.fold, cascade.stages)[number]
            return candidate._replace(belief=stage.apply(candidate.workspace, candidate.belief))

        right, wrong = examples.map(aligned, right), [c for c in examples.map(aligned, wrong) if c.is_stray]
        verifier, held_out, right_odds, wrong_odds = _learn_verifier(examples, sites, right, wrong, list(judges))
        is_other = [c.is_safe or odds < np.quantile(right_odds, 0.1) for c, odds in zip(wrong, wrong_odds, strict=True)]
        least = min(np.quantile(right_odds, 0.005) - 1, np.quantile(wrong_odds[is_other], 0.9))
        stage = cascade.stages[number]
        assert isinstance(stage, Regression)
        gates.append(Gate(stage, verifier, float(least)))
        wrong = [wrong[i] for i in np.argsort(-wrong_odds) if is_other[i]]
        progress(task, 3, 4)

    right, wrong = (
        [c for c in candidates if c.fold in judges and c.is_safe][: 400 * effort] for candidates in (right, wrong)
    )

    def finished(candidate: Candidate) -> tuple[np.ndarray, bool]:
        belief, clues, *_ = judges[candidate.fold](candidate.workspace, candidate.belief.upright)
        found = evidence(held_out[candidate.fold], candidate.workspace, belief, clues)
        return found, candidate._replace(belief=belief).is_stray

    objects = np.array([found for found, _ in examples.map(finished, right)])
    others = np.array([found for found, is_stray in examples.map(finished, wrong) if is_stray])
    present = _learn_presence(objects, others.reshape(-1, objects.shape[1]), len(examples) // (1 + examples.mirrored))
    progress(task, 4, 4)
    return Detector(templates, tuple(gates), present, examples.smallest_sought)


def _learn_presence(objects: np.ndarray, others: np.ndarray, seen: int) -> np.ndarray:
    """Logistic coefficients, with the threshold as high as lets nearly all held-out objects pass.

    Real backgrounds are harder than any that training has. But the fewer objects were `seen`, the less they tell of
    those to come, and the further the threshold moves down towards the others.
    """
    both = np.concatenate([objects, others])
    coefficients = fit_logistic_scaled(both, np.arange(len(both)) < len(objects))[:-1]
    lowest = np.quantile(objects @ coefficients, MISSED)
    gap = max(lowest - np.quantile(others @ coefficients, 0.99), 0) if len(others) else 0
    return np.append(coefficients, gap * np.clip(60 / seen, 0.2, 0.5) - lowest)


def _right_candidates(examples: Examples, vague: Belief, count: int, rng: np.random.Generator) -> list[Candidate]:
    """Objects as templates find them. Some are small and blurred, as the smallest that are looked for."""
    mean = examples.shape_model.mean
    candidates = []
    for index in np.resize(rng.permutation(len(examples)), count):
        workspace, shape = Workspace(examples.images[index]), examples.shapes[index]
        if rng.random() < 0.3:
            scale = max(size_of(shape) / (examples.smallest_sought * rng.uniform(1, 2)), 1)
            height, width = (math.ceil(side / scale) for side in examples.images[index].shape)
            workspace, shape = Workspace(workspace.frame((scale, 0, 0, 0), height, width).copy()), shape / scale
        a, b, tx, ty = fit_pose(mean, shape)
        turn, shift = cmath.exp(complex(*rng.normal(0, (0.08, 0.12)))), complex(*rng.normal(0, 0.05, 2))
        start = as_points((as_complex(mean) * turn + shift) * complex(a, b) + complex(tx, ty))
        candidates.append(Candidate(workspace, vague._replace(points=start), int(examples.folds[index])))
    return candidates


def _wrong_candidates(
    examples: Examples, templates: Templates, backdrops: list[Backdrop], vague: Belief, count: int
) -> list[Candidate]:
    """The best-scoring windows that are not on a labelled object."""
    turns = np.angle(fit_poses(vague.points, templates.shapes)[0][:, 0])

    def mine(number: int) -> list[tuple[float, Candidate]]:
        backdrop = backdrops[number]
        found = templates.scan(backdrop.workspace.source, SMALLEST_IN_SCENES, least=-3.0)
        is_other = ~is_on_object(backdrop, *templates.places(found), turns[found.templates])
        fold = number // 4 % examples.fold_count
        return [
            (
                found.scores[i],
                Candidate(backdrop.workspace, vague._replace(points=templates.start(found, i)), fold, backdrop),
            )
            for i in np.flatnonzero(is_other)[: -(-3 * count // len(backdrops))]
        ]

    scored = [pair for pairs in examples.map(mine, range(len(backdrops))) for pair in pairs]
    return [candidate for _, candidate in sorted(scored, key=lambda pair: -pair[0])[:count]]


def _learn_verifier(
    examples: Examples, sites: Sites, right: list[Candidate], wrong: list[Candidate], folds: list[int]
) -> tuple[Verifier, dict[int, Verifier], np.ndarray, np.ndarray]:
    """The verifier, its versions without each fold, the held-out odds of right candidates, and those of all wrong."""
    mean, candidates = examples.shape_model.mean, right + wrong

    def read(candidate: Candidate) -> np.ndarray:
        return sites.features(candidate.workspace.source, mean, candidate.belief.points, candidate.belief.points)

    features = np.array(examples.map(read, candidates))
    local = features[:, : sites.length].reshape(len(features), len(sites.pairs), -1).transpose(1, 0, 2)
    dimensions = int(16 * math.sqrt(len(right)))
    centred = local[:, ::3] - local[:, ::3].mean(1, keepdims=True)
    axes = np.linalg.eigh(centred.transpose(0, 2, 1) @ centred)[1][..., -max(dimensions // len(local), 1) :]
    design = (local @ axes).transpose(1, 0, 2).reshape(len(features), -1)
    labels, owners = np.arange(len(candidates)) < len(right), np.array([candidate.fold for candidate in candidates])
    is_sure = labels | np.array([candidate.is_safe for candidate in candidates])

    def learn(kept: np.ndarray) -> Verifier:
        found = fit_logistic(design[kept], labels[kept], ridge=VERIFIER_RIDGE, rounds=6)
        coefficients = np.zeros(features.shape[1] + 1, np.float32)
        coefficients[: sites.length] = (axes @ found[:-1].reshape(len(axes), -1, 1)).ravel()
        coefficients[-1] = found[-1]
        return Verifier(sites, coefficients)

    def odds(verifier: Verifier) -> np.ndarray:
        return features @ verifier.coefficients[:-1] + verifier.coefficients[-1]

    first = odds(learn(is_sure))
    is_kept = is_sure | (first < np.quantile(first[labels], 0.05))
    verifier, *others = examples.map(lambda fold: learn(is_kept & (owners != fold)), [-1, *folds])
    held_out, unseen = dict(zip(folds, others, strict=True)), odds(verifier)
    for fold, other in held_out.items():
        unseen = np.where(owners == fold, odds(other), unseen)
    return verifier, held_out, unseen[labels & np.isin(owners, folds)], np.where(is_kept, unseen, np.inf)[~labels]
