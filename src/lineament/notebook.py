"""Shapes as SVG, and the HTML by which a model and a fit show themselves in a notebook."""

from collections.abc import Iterable
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from lineament.drawing import Outlines, ellipse_outlines

if TYPE_CHECKING:
    from lineament.model import Fit, Model

BLUE, ORANGE, GREY = "#1b86c9", "#e0701a", "#8b949e"
MODE_DEVIATIONS = 2


class Sketch:
    """A square SVG picture that has room for the given points. It reads on a light page and on a dark one."""

    SIDE = 200

    def __init__(self, around: np.ndarray) -> None:
        around = around.reshape(-1, 2)
        self._centre = (around.min(axis=0) + around.max(axis=0)) / 2
        self._zoom = 0.88 * self.SIDE / (np.ptp(around, axis=0).max() or 1)
        self._parts: list[str] = []

    def lines(self, curves: Iterable[np.ndarray], colour: str, *, width: float = 1, filled: bool = False) -> None:
        path = "".join("M" + " ".join(f"{x:.1f} {y:.1f}" for x, y in self._placed(curve)) for curve in curves)
        paint = f'fill="{colour if filled else "none"}" fill-opacity=".15" stroke="{colour}" stroke-width="{width}"'
        self._parts.append(f'<path d="{path}" {paint} stroke-linejoin="round" stroke-linecap="round"/>')

    def shape(self, points: np.ndarray, outlines: Outlines, colour: str) -> None:
        self.lines((points[list(outline)] for outline in outlines), colour)
        self.lines(np.stack([points, points], axis=1), colour, width=min(5, 20 / len(points) ** 0.5))

    def dot(self, point: np.ndarray, radius: float, colour: str, title: str) -> None:
        x, y = self._placed(point)
        circle = f'cx="{x:.1f}" cy="{y:.1f}" r="{radius:.1f}" fill="{colour}"'
        self._parts.append(f"<circle {circle}><title>{escape(title)}</title></circle>")

    def label(self, point: np.ndarray, text: str, size: float) -> None:
        x, y = self._placed(point)
        place = f'x="{x:.1f}" y="{y:.1f}" font-size="{size:.1f}" text-anchor="middle" dy="-1em"'
        self._parts.append(f'<text {place} fill="currentColor" pointer-events="none">{escape(text)}</text>')

    def svg(self, description: str, width: int = SIDE) -> str:
        frame = f'viewBox="0 0 {self.SIDE} {self.SIDE}" width="{width}" style="max-width:100%;overflow:visible"'
        return f'<svg {frame} role="img" aria-label="{escape(description)}">{"".join(self._parts)}</svg>'

    def _placed(self, points: np.ndarray) -> np.ndarray:
        return (points - self._centre) * self._zoom + self.SIDE / 2


def point_name(model: "Model", index: int) -> str:
    return f"{index} ({model.names[index]})" if model.names else str(index)


def modes_html(model: "Model", count: int) -> str:
    """A figure for each of the first shape modes: the mean shape, moved along the mode to either side."""
    shapes = model.shape_model
    steps = (MODE_DEVIATIONS * np.sqrt(shapes.variances)[:, None, None] * shapes.modes)[:count]
    figures = []
    for number, step in enumerate(steps):
        sketch = Sketch(shapes.mean + np.array([steps, -steps]))
        sketch.lines(np.stack([shapes.mean - step, shapes.mean + step], axis=1), GREY, width=0.5)
        sketch.shape(shapes.mean - step, model.outlines, ORANGE)
        sketch.shape(shapes.mean + step, model.outlines, BLUE)
        caption = f"Mode {number + 1}: {shapes.variances[number] / shapes.variances.sum():.0%}"
        figures.append(_figure(sketch.svg(caption, 170), caption))
    return "".join(figures)


def model_html(model: "Model") -> str:
    mean = model.shape_model.mean
    sketch = Sketch(mean)
    sketch.shape(mean, model.outlines, GREY)
    for index, point in enumerate(mean):
        sketch.dot(point, min(3, 16 / len(mean) ** 0.5), BLUE, f"point {point_name(model, index)}")
    return _card(_table(model.describe()), _figure(sketch.svg("Mean shape", 170), "Mean shape") + modes_html(model, 3))


def fit_html(fit: "Fit") -> str:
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
