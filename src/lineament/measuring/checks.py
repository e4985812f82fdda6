"""What a person should know, and which specimens to look at, before the numbers are used."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from lineament.measuring.measures import Measure
from lineament.measuring.shape import ShapeAnalysis, called
from lineament.measuring.specimens import Specimens
from lineament.shapes.boxes import size_of

FEWEST = 8
"""Fewer values have no quartiles to speak of."""
FAR_OUT, ODD_SHAPE = 3.0, 1.5
"""Tukey's fences, in interquartile ranges: the outer for the measures, which are many, and the inner for shape."""
FENCE_A_DECADE = 0.7
"""The least fence for each tenfold of objects, so that chance alone puts only a few of a large set beyond it."""
DOUBTFUL = 0.5
RARE = 0.03
"""Mirror images that are rarer than this are more likely labels with left and right swapped."""


def notes_on(specimens: Specimens, columns: Mapping[str, np.ndarray], shape: ShapeAnalysis | None) -> Iterator[str]:
    def some(rows: np.ndarray | np.bool, what: str) -> list[str]:
        chosen = np.flatnonzero(rows & specimens.found)
        return [f"objects {what}: {len(chosen):,}, such as {specimens.rows[first].title}" for first in chosen[:1]]

    if (unscaled := np.isnan(columns["scale"]))[specimens.found].all():
        yield "there is no scale, so lengths are in pixels"
    else:
        yield from some(unscaled, "with no scale, whose lengths and areas are left empty")
    yield from some(
        np.isnan(specimens.points.sum(axis=(1, 2))), "with missing points, on which measures are left empty"
    )
    if "group" in columns:
        yield from some(~columns["group"].astype(bool), "in no group")
    if shape:
        yield from some(specimens.mirrored == 1, "that are mirror images, whose shapes are reflected")
        yield from some(shape.estimated.any(axis=1), "whose shapes have estimated points")
        yield from some(np.isnan(shape.distances), "with too few points to have a shape")
        if shape.twins is not None:
            names = specimens.names or range(len(shape.twins))
            pairs = (f"{names[point]},{names[twin]}" for point, twin in enumerate(shape.twins) if point < twin)
            yield f"the pairs are {' '.join(pairs)}, and any other point is on the midline"


def to_check(
    specimens: Specimens, measures: Sequence[Measure], columns: Mapping[str, np.ndarray], shape: ShapeAnalysis | None
) -> dict[int, str]:
    """The reasons by row: doubtful fits first, then odd sides, shapes and measures, and missing objects."""
    reasons, confidences = defaultdict(list), specimens.column("confidence")
    found = specimens.found
    for index in sorted(np.flatnonzero(found & (confidences < DOUBTFUL)), key=confidences.__getitem__):
        reasons[index].append(f"confidence {confidences[index]:.2f}")
    if specimens.are_frames:  # in a video, what is unusual is what the user is after
        return {int(index): text for index, (text,) in reasons.items()}
    if fits := [row.fit for row in specimens.rows if row.fit]:
        widest = np.array([fit.radii.max() for fit in fits]) / size_of(np.array([fit.points for fit in fits]))
        for index in _above(widest, FAR_OUT):
            radii = fits[index].radii
            reasons[index].append(f"{called(specimens.names, int(radii.argmax()))} may be {radii.max():.0f} px off")
    if (specimens.mirrored == 1).sum() < RARE * found.sum():
        for index in np.flatnonzero(specimens.mirrored == 1):
            reasons[index].append("a mirror image, unlike nearly all others")
    if shape:
        for index in _above(shape.distances, ODD_SHAPE):
            worst = np.linalg.norm(shape.coordinates[index] - shape.mean, axis=1).argmax()
            reasons[index].append(f"unusual shape, most at {called(specimens.names, int(worst))}")
    for name in (measure.name for measure in measures):
        for index in _beyond(columns[name], FAR_OUT):
            reasons[index].append(f"unusual {name}: {columns[name][index]:,.5g}")
    for index in np.flatnonzero(~found):
        reasons[index].append(specimens.rows[index].status or "no points")
    return {int(index): "; ".join(texts) for index, texts in reasons.items()}


def _above(values: np.ndarray, fence: float) -> np.ndarray:
    rows = _beyond(values, fence)
    return rows[values[rows] > np.nanmedian(values)]


def _beyond(values: np.ndarray, fence: float) -> np.ndarray:
    """The rows outside the fences, the furthest first."""
    if np.isfinite(values).sum() < FEWEST:
        return np.empty(0, int)
    low, high = np.nanquantile(values, [0.25, 0.75])
    fence = max(fence, FENCE_A_DECADE * np.log10(len(values)))
    excess = np.maximum(values - high, low - values) - fence * (high - low) - 1e-6 * max(abs(high), 1e-3)
    return np.argsort(-excess)[: (excess > 0).sum()]
