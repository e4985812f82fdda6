"""Learning the detector from the labelled objects alone.

Training photos hold objects that nobody labelled. So the negatives come from generated clutter, from photos turned to
angles at which the object was never seen, and from the photos as they are, less whatever looks like the object.
"""

import cmath
import functools
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from lineament.imaging.clutter import clutter
from lineament.imaging.orientation import CHANNELS
from lineament.imaging.projection import ROW_BLOCK, padded
from lineament.imaging.scanning import SCALE_STEP, cell_map, levels
from lineament.imaging.workspace import Workspace
from lineament.progress import Progress
from lineament.shapes.belief import Belief
from lineament.shapes.similarity import as_complex, as_points, bounds, fit_pose, fit_poses, size_of
from lineament.stages import Learned
from lineament.stages.appearance import Assessment
from lineament.stages.detector import ACROSS, Detector, Gate, Templates, Verifier, evidence
from lineament.stages.examples import Examples, Scene
from lineament.stages.logistic import fit_logistic, fit_logistic_scaled
from lineament.stages.regression import Regression, Sites

TURN = math.radians(25)
POSITIVES = 700
"""For each template."""
BACKGROUND_WINDOWS, HARD_WINDOWS = 2_000, 2_000
CANDIDATES = 2_500
"""Of each kind, right and wrong, for the verifiers."""
CLUTTER_PICTURES = 40
SMALLEST_IN_SCENES = 22.0
VERIFIED_DIMENSIONS = 800
UNUSED = -1e30
CONTEXT = 1.5
"""A window is this many cells wider and higher than the object."""
TEMPLATE_RIDGE, VERIFIER_RIDGE = 1000.0, 30.0
MINING_ROUNDS = 2
VERIFIED = (8, 14), (18, 36)
"""For each verifier, the cells to the object's size and the number of sites."""
FALSE_ALARMS = 0.04
"""For each picture of negatives."""


class Backdrop(NamedTuple):
    """A picture to draw negatives from."""

    workspace: Workspace
    objects: np.ndarray
    """(objects, 2) complex: the centre, and the scale and turn, of those that are labelled."""
    is_safe: bool
    """Whether it certainly has no other object."""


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
        return self.backdrop is not None and not _is_on_object(self.backdrop, *place)[0]


def learn_detector(
    examples: Examples,
    cascade: Learned,
    judges: Mapping[int, Callable[[Workspace, np.ndarray], Assessment]],
    progress: Progress,
) -> Detector:
    """`judges` make a whole fit from a start, each with stages that never saw its fold."""
    rng, task = np.random.default_rng(examples.seed), "Learning the detector"
    progress(task, 0, 4)
    backdrops = _backdrops(examples, rng)
    templates = _learn_templates(examples, backdrops, rng)
    progress(task, 2, 4)
    vague = Belief.around(examples.shape_model, examples.shape_model.mean)
    right = _right_candidates(examples, vague, rng)
    wrong = _wrong_candidates(examples, templates, backdrops, vague)

    gates, held_out = [], {}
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

    right, wrong = ([c for c in candidates if c.fold in judges and c.is_safe][:400] for candidates in (right, wrong))

    def finished(candidate: Candidate) -> tuple[np.ndarray, bool]:
        belief, clues, _ = judges[candidate.fold](candidate.workspace, candidate.belief.upright)
        found = evidence(held_out[candidate.fold], candidate.workspace, belief, clues)
        return found, candidate._replace(belief=belief).is_stray

    objects = np.array([found for found, _ in examples.map(finished, right)])
    others = np.array([found for found, is_stray in examples.map(finished, wrong) if is_stray] + [(-10.0, 0.0)])
    pictures = sum(backdrop.is_safe for backdrop in backdrops) * len(judges) / examples.fold_count
    present = _learn_presence(objects, others, FALSE_ALARMS * pictures)
    progress(task, 4, 4)
    return Detector(templates, tuple(gates), present, examples.smallest_sought)


def _learn_presence(objects: np.ndarray, others: np.ndarray, false_alarms: float) -> np.ndarray:
    """Logistic coefficients whose threshold lets that many others pass, or lies between the kinds if they are apart."""
    both = np.concatenate([objects, others])
    coefficients = fit_logistic_scaled(both, np.arange(len(both)) < len(objects))
    highest = np.quantile(others @ coefficients[:-1], max(1 - false_alarms / len(others), 0))
    lowest = np.quantile(objects @ coefficients[:-1], 0.01)
    return np.append(coefficients[:-1], -highest - max(lowest - highest, 0) / 2)


def _backdrops(examples: Examples, rng: np.random.Generator) -> list[Backdrop]:
    mean, angles = examples.shape_model.mean, np.array(examples.placement.angles)

    def backdrop(scene: Scene, quarter_turns: int) -> Backdrop:
        image, shapes = scene.image, as_complex(scene.shapes)
        for _ in range(quarter_turns):
            image, shapes = np.rot90(image), -1j * (shapes - (image.shape[1] - 1))
        factors, shifts = fit_poses(mean, as_points(shapes))
        is_safe = np.cos(angles[:, None] - angles - quarter_turns * np.pi / 2).max() < 0.3
        return Backdrop(Workspace(np.ascontiguousarray(image)), np.hstack([shifts, factors]), bool(is_safe))

    turns = [(0, 2, 1, 3)] * len(examples.scenes)
    if len(examples.scenes) > 80:
        turns = [(0, 2) if number % 2 else (0, 1 + number % 4) for number in range(len(turns))]
    photos = [backdrop(scene, turn) for scene, some in zip(examples.scenes, turns, strict=True) for turn in some]
    generated = [Workspace(clutter(300, 220, rng)) for _ in range(CLUTTER_PICTURES)]
    return photos + [Backdrop(workspace, np.empty((0, 2), complex), True) for workspace in generated]


def _is_on_object(backdrop: Backdrop, centres: np.ndarray, sizes: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Whether fits from these places might well end on a labelled object."""
    object_centres, factors = backdrop.objects.T[..., None]
    is_near = (abs(centres - object_centres) < 0.5 * abs(factors)) & (abs(np.log(sizes / abs(factors))) < 0.6)
    return (is_near & (np.cos(turns - np.angle(factors)) > 0.4)).any(0)


def _views(examples: Examples) -> list[tuple[float, np.ndarray]]:
    """Each template's turn, and the examples that it learns from."""
    everything, angles = np.arange(len(examples)), examples.placement.angles
    if len(angles) > 1:
        wanted = [turn for turn in np.arange(16) * np.pi / 8 if np.cos(turn - np.array(angles)).max() > math.cos(0.5)]
        return [(turn, everything) for turn in wanted]
    views = [(angles[0] + turn, everything) for turn in (0, -TURN, TURN)]
    if len(examples) >= 100 and len(examples.shape_model.modes):
        ranked = np.argsort(examples.shape_model.weights(examples.shapes)[:, 0])
        ends = ranked[: len(ranked) // 6], ranked[-len(ranked) // 6 :]
        views += [(angles[0] + turn, end) for end in ends for turn in (-TURN / 2, TURN / 2)]
    return views


def _learn_templates(examples: Examples, backdrops: list[Backdrop], rng: np.random.Generator) -> Templates:
    """Logistic templates against random windows, then against the windows that fooled those."""
    mean, views = examples.shape_model.mean, _views(examples)
    turned = as_complex(mean) * np.exp(1j * np.array([[turn] for turn, _ in views])) * ACROSS
    boxes = bounds(as_points(turned))
    width, height = (boxes[:, 2:] - boxes[:, :2]).max(0)
    rows, columns = max(round(height + CONTEXT), 4), max(2 * round((width + CONTEXT) / 2), 4)
    origins = complex(columns - 1, rows - 1) / 2 - as_complex(boxes[:, :2] + boxes[:, 2:]) / 2
    factors, shifts = (column[:, 0] for column in fit_poses(mean, examples.shapes))

    def window(source: np.ndarray, cell: complex, corner: complex) -> np.ndarray:
        return cell_map(source, (cell.real, cell.imag, corner.real, corner.imag), rows, columns).ravel()

    positives, shapes = [], []
    for (turn, members), origin in zip(views, origins, strict=True):
        chosen = np.resize(rng.permutation(members), POSITIVES)
        jitter = rng.uniform(-0.5, 0.5, (POSITIVES, 2)) * (math.log(SCALE_STEP), TURN)
        cells = factors[chosen] / ACROSS * np.exp(as_complex(jitter)) / cmath.rect(1, turn)
        corners = shifts[chosen] - cells * (origin + as_complex(rng.uniform(-0.5, 0.5, (POSITIVES, 2))))
        sources = [examples.sources[index] for index in chosen]
        positives.append(np.array([window(*row) for row in zip(sources, cells, corners, strict=True)]))
        shapes.append(as_points(((as_complex(examples.shapes[chosen]) - corners[:, None]) / cells[:, None]).mean(0)))

    def random_windows(backdrop: Backdrop) -> np.ndarray:
        maps = [cells for cells, _ in levels(backdrop.workspace.source, (rows, columns), 4.0, 5.1)]
        cells = maps[0] if maps else np.zeros((rows, columns, CHANNELS), np.float32)
        corners = rng.integers(np.subtract(cells.shape[:2], (rows - 1, columns - 1)), size=(each, 2))
        return np.array([cells[y : y + rows, x : x + columns].ravel() for y, x in corners])

    each = -(-BACKGROUND_WINDOWS // len(backdrops))
    negatives = np.concatenate([random_windows(backdrop) for backdrop in backdrops])
    turns = np.array([turn for turn, _ in views])

    def hard_windows(templates: Templates, backdrop: Backdrop) -> list[tuple[float, np.ndarray]]:
        source = backdrop.workspace.source
        found = templates.scan(source, SMALLEST_IN_SCENES, least=-1.0)
        is_other = ~_is_on_object(backdrop, *templates.places(found), turns[found.templates])
        best = np.flatnonzero(is_other & (backdrop.is_safe | (found.scores < 2.5)))[
            : 3 * HARD_WINDOWS // len(backdrops) * MINING_ROUNDS
        ]
        return [(found.scores[i], window(source, complex(found.cells[i]), found.corners[i])) for i in best]

    templates = _discriminants(examples, positives, negatives, shapes, rows)
    for number in range(MINING_ROUNDS):
        found = examples.map(functools.partial(hard_windows, templates), backdrops[number::MINING_ROUNDS])
        hard = sorted((pair for pairs in found for pair in pairs), key=lambda pair: -pair[0])
        negatives = np.array([*negatives, *(features for _, features in hard[:HARD_WINDOWS])])
        templates = _discriminants(examples, positives, negatives, shapes, rows)
    return templates


def _discriminants(
    examples: Examples, positives: list[np.ndarray], negatives: np.ndarray, shapes: list[np.ndarray], rows: int
) -> Templates:
    """Templates scaled so that their own positives score 3 on average, with a standard deviation of 1 at most."""
    count, length = padded(len(positives), ROW_BLOCK), negatives.shape[1]
    weights, biases = np.zeros((count, length), np.float32), np.full(count, UNUSED, np.float32)

    def learn(number: int) -> None:
        own = positives[number]
        labels = np.arange(len(own) + len(negatives)) < len(own)
        direction = fit_logistic(
            np.concatenate([own, negatives]), labels, np.where(labels, 3.0, 1.0), TEMPLATE_RIDGE, 5
        )[:-1]
        scores = own @ direction
        unit = max(scores.std(), (scores.mean() - (negatives @ direction).mean()) / 5, 1e-6)
        weights[number], biases[number] = direction / unit, 3 - scores.mean() / unit

    examples.map(learn, range(len(positives)))
    return Templates(weights.reshape(count, rows, -1, CHANNELS), biases, np.resize(shapes, (count, *shapes[0].shape)))


def _right_candidates(examples: Examples, vague: Belief, rng: np.random.Generator) -> list[Candidate]:
    """Objects as templates find them. Some are small and blurred, as the smallest that are looked for."""
    mean = examples.shape_model.mean
    candidates = []
    for index in np.resize(rng.permutation(len(examples)), CANDIDATES):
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
    examples: Examples, templates: Templates, backdrops: list[Backdrop], vague: Belief
) -> list[Candidate]:
    """The best-scoring windows that are not on a labelled object."""
    turns = np.angle(fit_poses(vague.points, templates.shapes)[0][:, 0])

    def mine(number: int) -> list[tuple[float, Candidate]]:
        backdrop = backdrops[number]
        found = templates.scan(backdrop.workspace.source, SMALLEST_IN_SCENES, least=-3.0)
        is_other = ~_is_on_object(backdrop, *templates.places(found), turns[found.templates])
        fold = number // 4 % examples.fold_count
        return [
            (
                found.scores[i],
                Candidate(backdrop.workspace, vague._replace(points=templates.start(found, i)), fold, backdrop),
            )
            for i in np.flatnonzero(is_other)[: -(-3 * CANDIDATES // len(backdrops))]
        ]

    scored = [pair for pairs in examples.map(mine, range(len(backdrops))) for pair in pairs]
    return [candidate for _, candidate in sorted(scored, key=lambda pair: -pair[0])[:CANDIDATES]]


def _learn_verifier(
    examples: Examples, sites: Sites, right: list[Candidate], wrong: list[Candidate], folds: list[int]
) -> tuple[Verifier, dict[int, Verifier], np.ndarray, np.ndarray]:
    """The verifier, its versions without each fold, the held-out odds of right candidates, and those of all wrong."""
    mean, candidates = examples.shape_model.mean, right + wrong

    def read(candidate: Candidate) -> np.ndarray:
        return sites.features(candidate.workspace.source, mean, candidate.belief.points, candidate.belief.points)

    features = np.array(examples.map(read, candidates))
    local = features[:, : sites.length].reshape(len(features), len(sites.pairs), -1).transpose(1, 0, 2)
    centred = local[:, ::3] - local[:, ::3].mean(1, keepdims=True)
    axes = np.linalg.eigh(centred.transpose(0, 2, 1) @ centred)[1][..., -max(VERIFIED_DIMENSIONS // len(local), 1) :]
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
