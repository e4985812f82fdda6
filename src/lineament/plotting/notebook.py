"""The HTML by which a model and a fit show themselves in a notebook."""

from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from lineament.plotting.ellipses import Fitted, Outlines, ellipse_outlines
from lineament.plotting.sketch import BLUE, GREY, ORANGE, Sketch
from lineament.shapes.shape_model import ShapeModel

MODE_DEVIATIONS = 2


def point_name(names: Sequence[str], index: int) -> str:
    return f"{index} ({names[index]})" if names else str(index)


def modes_html(shapes: ShapeModel, outlines: Outlines, count: int) -> str:
    """A figure for each of the first shape modes: the mean shape, moved along the mode to either side."""
    steps = (MODE_DEVIATIONS * np.sqrt(shapes.variances)[:, None, None] * shapes.modes)[:count]
    figures = []
    for number, step in enumerate(steps):
        sketch = Sketch(shapes.mean + np.array([steps, -steps]))
        sketch.lines(np.stack([shapes.mean - step, shapes.mean + step], axis=1), GREY, width=0.5)
        sketch.shape(shapes.mean - step, outlines, ORANGE)
        sketch.shape(shapes.mean + step, outlines, BLUE)
        caption = f"Mode {number + 1}: {shapes.variances[number] / shapes.variances.sum():.0%}"
        figures.append(_figure(sketch.svg(caption, 170), caption))
    return "".join(figures)


def model_html(facts: Iterable[tuple[str, str]], shapes: ShapeModel, outlines: Outlines, names: Sequence[str]) -> str:
    mean = shapes.mean
    sketch = Sketch(mean)
    sketch.shape(mean, outlines, GREY)
    for index, point in enumerate(mean):
        sketch.dot(point, min(3, 16 / len(mean) ** 0.5), BLUE, f"point {point_name(names, index)}")
    return _card(_table(facts), _figure(sketch.svg("Mean shape", 170), "Mean shape") + modes_html(shapes, outlines, 3))


def fit_html(fit: Fitted) -> str:
    if not fit.found:
        return "<p><b>Fit</b>: no object was found</p>"
    rings = ellipse_outlines(fit.points, fit.covariance)
    radii = np.linalg.norm(rings - fit.points[:, None], axis=2).max(axis=1)
    sketch = Sketch(rings)
    sketch.lines(rings[~fit.hidden], BLUE, width=0.4, filled=True)
    sketch.lines(rings[fit.hidden], ORANGE, width=0.4, filled=True)
    for index, point in enumerate(fit.points):
        title = f"point {index}: ({point[0]:.1f}, {point[1]:.1f}), within {radii[index]:.1f} px"
        sketch.dot(point, min(1, 9 / len(radii) ** 0.5), ORANGE if fit.hidden[index] else BLUE, title)
    facts = [
        ("Points", str(len(radii))),
        ("Confidence", f"{fit.confidence:.3f}"),
        ("Box", ", ".join(f"{side:.0f}" for side in (*fit.points.min(axis=0), *fit.points.max(axis=0)))),
        ("90% ellipses", f"{np.median(radii):.1f} px at the median; {radii.max():.1f} px at point {radii.argmax()}"),
        ("Hidden points", ", ".join(map(str, np.flatnonzero(fit.hidden))) or "none"),
    ]
    return _card(sketch.svg("The points in their ellipses", 260), _table(facts))


def _figure(picture: str, caption: str) -> str:
    style = "display:inline-block;margin:0 .5em .5em 0;text-align:center"
    return f'<figure style="{style}">{picture}<figcaption>{escape(caption)}</figcaption></figure>'


def _table(rows: Iterable[tuple[str, str]]) -> str:
    style = 'style="text-align:left;vertical-align:top;padding-right:1em;white-space:pre-line;max-width:44em"'
    cells = (f"<tr><th {style}>{escape(label)}</th><td {style}>{escape(text)}</td></tr>" for label, text in rows)
    return f"<table style='color:inherit'>{''.join(cells)}</table>"


def _card(*parts: str) -> str:
    inside = "".join(f"<div>{part}</div>" for part in parts)
    return f'<div style="display:flex;flex-wrap:wrap;gap:1em;align-items:center">{inside}</div>'
