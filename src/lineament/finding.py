"""Finding objects without a box."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from lineament.fitting import DOUBTFUL, Attempt, Fitter
from lineament.imaging.workspace import Workspace
from lineament.shapes.placement import Placement
from lineament.shapes.similarity import fit_pose
from lineament.stages.detection.detector import Detector

PATIENCE = 25
"""The search ends after this many candidates in a row were not objects."""
STANDARD_ODDS = 4.0
"""The standard position is one place where the detector tries thousands, so it needs less evidence."""
SAME_OBJECT = 0.4
"""Two fits whose centres are within this many object sizes are of one object."""


def find_standard(fitter: Fitter, detector: Detector, placement: Placement, workspace: Workspace) -> list[Attempt]:
    """The object in the standard position, if there is such a position and the object is in it."""
    box = placement.standard_box(workspace.source.shape[1], workspace.source.shape[0])
    if box is None:
        return []
    attempt = fitter.search(workspace, placement.starts(box))
    return [attempt] if _odds(detector, workspace, attempt) + STANDARD_ODDS > 0 else []


def find_objects(
    fitter: Fitter,
    detector: Detector,
    workspace: Workspace,
    smallest: float,
    largest: float = math.inf,
    known: Sequence[np.ndarray] = (),
) -> Iterator[Attempt]:
    """The objects between two sizes, other than those at the `known` points, roughly the plainest first."""
    mean, templates = fitter.shape_model.mean, detector.templates
    candidates = templates.scan(workspace.source, smallest, largest)
    centres, sizes = templates.places(candidates)
    is_open, taken, misses = np.ones(len(sizes), bool), list(known), 0

    def close(centre: complex, size: float, reach: float, ratio: float) -> None:
        is_open[(abs(centres - centre) < reach * size) & (sizes < size * ratio) & (sizes > size / ratio)] = False

    for points in known:
        close(*_place(mean, points), SAME_OBJECT, 3.0)
    while misses < PATIENCE and is_open.any():
        number = int(is_open.argmax())
        close(centres[number], sizes[number], 0.2, 1.3)
        misses += 1
        belief = detector.screen(workspace, fitter.begin(templates.start(candidates, number)))
        if belief is None or any(are_one(mean, belief.points, points) for points in taken):
            continue
        attempt = fitter.judge(workspace, fitter.approach(workspace, belief.upright))
        if not _odds(detector, workspace, attempt) > 0 or any(are_one(mean, attempt.points, other) for other in taken):
            continue
        if attempt.odds < DOUBTFUL:
            again = fitter.search(workspace, belief.upright[None])
            attempt = again if are_one(mean, again.points, attempt.points) else attempt
        taken.append(attempt.points)
        close(*_place(mean, attempt.points), SAME_OBJECT, 3.0)
        misses = 0
        yield attempt


def distinct(mean: np.ndarray, attempts: list[Attempt]) -> list[Attempt]:
    """The likeliest attempt at each object."""
    kept: list[Attempt] = []
    for attempt in sorted(attempts, key=lambda attempt: -attempt.odds):
        if not any(are_one(mean, attempt.points, other.points) for other in kept):
            kept.append(attempt)
    return kept


def are_one(mean: np.ndarray, first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two shapes are on the same object."""
    (centre, size), (other_centre, other_size) = _place(mean, first), _place(mean, second)
    return abs(centre - other_centre) < SAME_OBJECT * max(size, other_size) and 1 / 4 < size / other_size < 4


def _place(mean: np.ndarray, points: np.ndarray) -> tuple[complex, float]:
    a, b, x, y = fit_pose(mean, points)
    return complex(x, y), math.hypot(a, b)


def _odds(detector: Detector, workspace: Workspace, attempt: Attempt) -> float:
    return detector.odds(workspace, attempt.assessment.belief, attempt.assessment.clues)
