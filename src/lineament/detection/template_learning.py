"""Learning the templates that propose candidates."""

import cmath
import functools
import math

import numpy as np

from lineament.core.matrices import ROW_BLOCK, padded
from lineament.detection.backgrounds import SMALLEST_IN_SCENES, Background, is_on_object, overlaps_object
from lineament.detection.templates import ACROSS, UNUSED, Templates
from lineament.imaging.orientation import CHANNELS
from lineament.imaging.scanning import SCALE_STEP, cell_map, pyramid
from lineament.shapes.boxes import bounds
from lineament.shapes.similarity import as_complex, as_points, fit_poses
from lineament.stages.examples import Examples
from lineament.stages.logistic import fit_logistic

TURN = math.radians(25)
"""Between templates. Each tolerates half of this either way."""
POSITIVES = 700
"""For each template."""
BACKGROUND_WINDOWS, HARD_WINDOWS, MINING_ROUNDS = 2_000, 2_000, 2
CONTEXT = 1.5
"""A window is this many cells wider and higher than the object."""
OBJECT_SCORE = 2.5
"""A window that scores more, in a photo that may hold unlabelled objects, may be one of them."""
TEMPLATE_RIDGE = 1000.0
"""Strong, as a template must hold for objects that the few examples did not show."""


def _views(examples: Examples) -> list[tuple[float, np.ndarray]]:
    """Each template's turn, and the examples that it learns from."""
    everything = np.arange(len(examples))
    views = [(turn, everything) for turn in (0, -TURN, TURN)]
    if examples.independent >= 50 and len(examples.placement.angles) == 1 and len(examples.shape_model.modes):
        ranked = np.argsort(examples.shape_model.weights(examples.shapes)[:, 0])
        ends = ranked[: len(ranked) // 6], ranked[-len(ranked) // 6 :]
        views += [(turn, end) for end in ends for turn in (-TURN / 2, TURN / 2)]
    return views


def learn_templates(examples: Examples, backgrounds: list[Background], rng: np.random.Generator) -> Templates:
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

    positives, shapes, count = [], [], min(examples.scaled(POSITIVES), POSITIVES)
    for (turn, members), origin in zip(views, origins, strict=True):
        chosen = np.resize(rng.permutation(members), count)
        jitter = rng.uniform(-0.5, 0.5, (count, 2)) * (math.log(SCALE_STEP), TURN)
        cells = factors[chosen] / ACROSS * np.exp(as_complex(jitter)) / cmath.rect(1, turn)
        corners = shifts[chosen] - cells * (origin + as_complex(rng.uniform(-0.5, 0.5, (count, 2))))
        sources = [examples.sources[index] for index in chosen]
        positives.append(np.array([window(*row) for row in zip(sources, cells, corners, strict=True)]))
        shapes.append(as_points(((as_complex(examples.shapes[chosen]) - corners[:, None]) / cells[:, None]).mean(0)))

    def random_windows(background: Background) -> np.ndarray:
        maps = [cells for cells, _ in pyramid(background.workspace.source, (rows, columns), (4.0, 5.1))]
        cells = maps[0] if maps else np.zeros((rows, columns, CHANNELS), np.float32)
        corners = rng.integers(np.subtract(cells.shape[:2], (rows - 1, columns - 1)), size=(each, 2))
        return np.array([cells[y : y + rows, x : x + columns].ravel() for y, x in corners])

    each = -(-min(examples.scaled(BACKGROUND_WINDOWS), BACKGROUND_WINDOWS) // len(backgrounds))
    negatives = np.concatenate([random_windows(background) for background in backgrounds])
    turns, hard_count = np.array([turn for turn, _ in views]), min(examples.scaled(HARD_WINDOWS), HARD_WINDOWS)

    def hard_windows(templates: Templates, background: Background) -> list[tuple[float, np.ndarray]]:
        source = background.workspace.source
        found = templates.scan(source, (SMALLEST_IN_SCENES, math.inf), background.turns, least=-1.0)
        is_other = ~is_on_object(background, *templates.places(found), turns[found.templates])
        is_sure = background.is_empty | overlaps_object(background, *templates.places(found))
        is_usable = is_other & (is_sure | (found.scores < OBJECT_SCORE))
        best = np.flatnonzero(is_usable)[: 3 * hard_count // len(backgrounds) * MINING_ROUNDS]
        return [(found.scores[i], window(source, complex(found.cells[i]), found.corners[i])) for i in best]

    templates = _discriminants(examples, positives, negatives, shapes, rows)
    for number in range(MINING_ROUNDS if examples.effort >= 1 else 1):
        found = examples.map(functools.partial(hard_windows, templates), backgrounds[number::MINING_ROUNDS])
        hard = sorted((pair for pairs in found for pair in pairs), key=lambda pair: -pair[0])
        negatives = np.array([*negatives, *(features for _, features in hard[:hard_count])])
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
