"""Shapes as SVG."""

from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from lineament.plotting.ellipses import Outlines

BLUE, ORANGE, GREY = "#1b86c9", "#e0701a", "#8b949e"
MOST_NAMES = 30
"""More names than this do not fit on a shape."""
_SIDES = np.array([(0, -1), (1, 0), (-1, 0), (0, 1), (0.9, -0.9), (-0.9, -0.9), (0.9, 0.9), (-0.9, 0.9)])


class Sketch:
    """An SVG picture with room for the given points, square unless `tight`. It reads on light and on dark pages."""

    SIDE = 200

    def __init__(self, around: np.ndarray, *, tight: bool = False) -> None:
        around = around.reshape(-1, 2)
        self._centre = (around.min(axis=0) + around.max(axis=0)) / 2
        self._zoom = 0.88 * self.SIDE / (np.ptp(around, axis=0).max() or 1)
        self._height = np.ptp(around[:, 1]) * self._zoom + 0.12 * self.SIDE if tight else self.SIDE
        self._parts: list[str] = []

    def lines(self, curves: Iterable[np.ndarray], colour: str, *, width: float = 1, filled: bool = False) -> None:
        path = "".join("M" + " ".join(f"{x:.1f} {y:.1f}" for x, y in self._placed(curve)) for curve in curves)
        paint = f'fill="{colour if filled else "none"}" fill-opacity=".15" stroke="{colour}" stroke-width="{width}"'
        self._parts.append(f'<path d="{path}" {paint} stroke-linejoin="round" stroke-linecap="round"/>')

    def shape(self, points: np.ndarray, outlines: Outlines, colour: str, *, dot: float = 5) -> None:
        self.lines((points[list(outline)] for outline in outlines), colour)
        self.lines(np.stack([points, points], axis=1), colour, width=dot * min(1, 4 / len(points) ** 0.5))

    def dot(self, point: np.ndarray, radius: float, colour: str, title: str) -> None:
        x, y = self._placed(point)
        circle = f'cx="{x:.1f}" cy="{y:.1f}" r="{radius:.1f}" fill="{colour}"'
        self._parts.append(f"<circle {circle}><title>{escape(title)}</title></circle>")

    def labels(self, points: np.ndarray, texts: Sequence[str], size: float, gaps: np.ndarray | float = 1.5) -> None:
        """Each text beside its point, a gap away, on the side where it covers least. An empty one only takes room."""
        places, gaps = self._placed(points), np.broadcast_to(gaps, len(points))
        taken = [np.array([place - gap, place + gap]) for place, gap in zip(places, gaps, strict=True)]
        for place, text, gap in zip(places, texts, gaps, strict=True):
            if text:
                half = size * np.array([0.29 * len(text), 0.5])
                centres, boxes = place + _SIDES * (half + gap + 0.5), np.array(taken)[:, None]
                shared = np.minimum(centres + half, boxes[:, :, 1]) - np.maximum(centres - half, boxes[:, :, 0])
                x, y = centre = centres[shared.clip(min=0).prod(axis=2).sum(axis=0).argmin()]
                taken.append(np.array([centre - half, centre + half]))
                where = f'x="{x:.1f}" y="{y:.1f}" font-size="{size:.1f}" text-anchor="middle" dy=".35em"'
                self._parts.append(f'<text {where} fill="currentColor" pointer-events="none">{escape(text)}</text>')

    def svg(self, description: str, width: int = SIDE) -> str:
        height = width * self._height / self.SIDE
        frame = f'viewBox="0 0 {self.SIDE} {self._height:.0f}" width="{width}" height="{height:.0f}"'
        frame += ' style="max-width:100%;height:auto;overflow:visible"'
        return f'<svg {frame} role="img" aria-label="{escape(description)}">{"".join(self._parts)}</svg>'

    def _placed(self, points: np.ndarray) -> np.ndarray:
        return (points - self._centre) * self._zoom + (self.SIDE / 2, self._height / 2)
