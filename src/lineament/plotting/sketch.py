"""Shapes as SVG."""

from collections.abc import Iterable
from html import escape

import numpy as np

from lineament.plotting.ellipses import Outlines

BLUE, ORANGE, GREY = "#1b86c9", "#e0701a", "#8b949e"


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
