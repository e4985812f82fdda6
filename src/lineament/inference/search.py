"""Finding objects without a box."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from lineament.detection.detector import Detector
from lineament.imaging.workspace import Workspace
from lineament.inference.fitter import TRUSTED, Fitter, Hypothesis
from lineament.shapes.belief import Belief
from lineament.shapes.placement import Placement
from lineament.shapes.similarity import fit_pose

PATIENCE = 25
"""The search ends after this many candidates in a row were not objects."""
STANDARD_LOG_ODDS = 4.0
"""The standard position is one place where the detector tries thousands, so it needs less evidence."""
SAME_OBJECT = 0.4
"""Two fits whose centres are within this many object sizes are of one object."""


def find_standard(fitter: Fitter, detector: Detector, placement: Placement, workspace: Workspace) -> list[Hypothesis]:
    """The object in the standard position, if there is such a position and the object is in it."""
    box = placement.standard_box(workspace.source.shape[1], workspace.source.shape[0])
    if box is None:
        return []
    hypothesis = fitter.search(workspace, placement.starts(box))
    return [hypothesis] if presence(detector, workspace, hypothesis) + STANDARD_LOG_ODDS > 0 else []


def find_objects(
    fitter: Fitter,
    detector: Detector,
    workspace: Workspace,
    smallest: float,
    largest: float = math.inf,
    known: Sequence[np.ndarray] = (),
) -> Iterator[Hypothesis]:
    """The objects between two sizes, other than those at the `known` points, roughly the plainest first."""
    mean, templates = fitter.shape_model.mean, detector.templates
    candidates = templates.scan(workspace.source, smallest, largest)
    centres, sizes = templates.places(candidates)
    is_open, taken, misses = np.ones(len(sizes), bool), list(known), 0

    def close(centre: complex, size: float, reach: float, ratio: float) -> None:
        is_open[(abs(centres - centre) < reach * size) & (sizes < size * ratio) & (sizes > size / ratio)] = False

    def is_taken(points: np.ndarray) -> bool:
        return any(are_same_object(mean, points, other) for other in taken)

    for points in known:
        close(*_place(mean, points), SAME_OBJECT, 3.0)
    while misses < PATIENCE and is_open.any():
        number = int(is_open.argmax())
        close(centres[number], sizes[number], 0.2, 1.3)
        misses += 1
        belief = detector.screen(workspace, Belief.around(fitter.shape_model, templates.start(candidates, number)))
        if belief is None or is_taken(belief.points):
            continue
        hypothesis = fitter.refine_and_score(workspace, fitter.run_stages(workspace, belief.upright))
        if not presence(detector, workspace, hypothesis) > 0 or is_taken(hypothesis.points):
            continue
        if hypothesis.log_odds < TRUSTED:
            again = fitter.search(workspace, belief.upright[None])
            hypothesis = again if are_same_object(mean, again.points, hypothesis.points) else hypothesis
        taken.append(hypothesis.points)
        close(*_place(mean, hypothesis.points), SAME_OBJECT, 3.0)
        misses = 0
        yield hypothesis


def distinct(mean: np.ndarray, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """The likeliest hypothesis at each object."""
    kept: list[Hypothesis] = []
    for hypothesis in sorted(hypotheses, key=lambda hypothesis: -hypothesis.log_odds):
        if not any(are_same_object(mean, hypothesis.points, other.points) for other in kept):
            kept.append(hypothesis)
    return kept


def are_same_object(mean: np.ndarray, first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two shapes are on the same object."""
    (centre, size), (other_centre, other_size) = _place(mean, first), _place(mean, second)
    return abs(centre - other_centre) < SAME_OBJECT * max(size, other_size) and 1 / 4 < size / other_size < 4


def _place(mean: np.ndarray, points: np.ndarray) -> tuple[complex, float]:
    a, b, x, y = fit_pose(mean, points)
    return complex(x, y), math.hypot(a, b)


def presence(detector: Detector, workspace: Workspace, hypothesis: Hypothesis) -> float:
    """The log odds that a fit is on an object."""
    return detector.log_odds(workspace, hypothesis.assessment.belief, hypothesis.assessment.diagnostics)
