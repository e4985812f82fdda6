"""Specimens shown on their images, in a gallery or behind the dots of a plot."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from lineament.fit import Fit
from lineament.measuring.shape import ShapeAnalysis
from lineament.measuring.specimens import Specimens
from lineament.plotting.morphospace import SIDE, Dot
from lineament.plotting.pages import Card, gallery, namer
from lineament.plotting.sketch import BLUE, GREY, Sketch
from lineament.shapes.sides import reflected
from lineament.shapes.similarity import fit_poses, place

DOTS, PICTURES = 2_000, 400
"""At most so many specimens are plotted, and so many of them bring their image: a page of about 10 MB."""
OUTERMOST = 8
"""More of these would show as a ring that the data do not have."""


def dots(
    specimens: Specimens, shape: ShapeAnalysis, colours: Sequence[str], caption: Callable[[int], str], jobs: int | None
) -> list[Dot]:
    rows = np.flatnonzero(np.isfinite(shape.distances))
    outermost_first = rows[np.argsort(-np.linalg.norm(shape.scores[rows, :2], axis=1))].tolist()
    plotted = _sample(outermost_first, min(DOTS, 40 * DOTS // len(shape.mean)))
    pictured = [index for index in _sample(plotted, PICTURES) if specimens.rows[index].image is not None]
    shown = dict(zip(pictured, cards(specimens, dict.fromkeys(pictured, ""), None, jobs, SIDE), strict=True))
    name_of = namer(specimens.rows[index].title for index in plotted)

    def picture(index: int) -> str:
        if address := shown.get(index, {}).get("picture"):
            return f'<image href="{address}" width="{SIDE}" height="{SIDE}"/>'
        both = np.stack([shape.mean, shape.coordinates[index]], axis=1)
        sketch = Sketch(both)
        sketch.lines(both, GREY)
        sketch.shape(shape.coordinates[index], specimens.outlines, BLUE)
        return f'<rect class="stage" width="{SIDE}" height="{SIDE}"/>{sketch.svg("Its points", SIDE)}'

    return [Dot(shape.scores[i], colours[i], picture(i), name_of(specimens.rows[i].title), caption(i)) for i in plotted]


def cards(
    specimens: Specimens, captions: Mapping[int, str], shape: ShapeAnalysis | None, jobs: int | None, side: int = 520
) -> list[dict[str, str]]:
    """A gallery of these rows. With `shape`, each point is tied to where the mean shape has it."""
    chosen = []
    for index, caption in captions.items():
        row, usual = specimens.rows[index], None
        assert row.image is not None
        known = np.isfinite(row.points[:, 0]) | ~specimens.found[index]
        if shape and np.isfinite(shape.distances[index]):
            mean = reflected(shape.mean, specimens.mirrored[index] == 1)
            usual = place(mean, *fit_poses(mean, row.points))[known]
        label = Fit(row.points[known], np.zeros((known.sum(), 2, 2)), 1, np.zeros(known.sum(), bool))
        chosen.append(Card(row.image, row.fit if row.fit and row.fit.found else label, caption, usual))
    is_whole = all(len(card.fit.points) == specimens.points.shape[1] for card in chosen)
    return gallery(chosen, namer(card.image for card in chosen), specimens.outlines if is_whole else (), jobs, side)


def _sample(rows: list[int], count: int) -> list[int]:
    """The few that are outermost, which people point at, and the rest evenly."""
    first, rest = rows[:OUTERMOST], rows[OUTERMOST:]
    return first + [rest[int(i)] for i in np.linspace(0, len(rest) - 1, min(len(rest), count - len(first))).round()]
