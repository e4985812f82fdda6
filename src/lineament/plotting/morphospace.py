"""Principal component scores as SVG, in which a dot that is pointed at shows its specimen, with no script."""

import textwrap
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

import numpy as np

WIDTH, HEIGHT, SIDE = 1120, 690, 330
"""The picture's size, and that of the specimen in its top right corner."""
MAIN, LESSER = (62, 10, 700, 630), (WIDTH - SIDE + 56, 440, SIDE - 58, 200)
"""Left, top, width and height of the plots of components 1 and 2, and of 3 and 4."""


class Dot(NamedTuple):
    scores: np.ndarray
    colour: str
    picture: str
    """An element that fills a square of `SIDE`."""
    name: str
    caption: str


def morphospace(dots: Sequence[Dot], shares: np.ndarray) -> str:
    """`shares` of the variance are along each of at least two components."""
    scores, frames = np.array([dot.scores for dot in dots]), [MAIN, LESSER][: len(shares) // 2]
    plots = [_plot(scores[:, 2 * i : 2 * i + 2], 2 * i, shares, frame) for i, frame in enumerate(frames)]
    radius = float(np.clip(60 / len(dots) ** 0.5, 2.5, 6.5))
    parts = [axes for axes, _ in plots]
    parts += [f'<rect class="stage" x="{WIDTH - SIDE}" y="10" width="{SIDE}" height="{SIDE}" rx="6"/>']
    parts += [_text(WIDTH - SIDE / 2, SIDE / 2 + 14, "Point at a dot. Click to keep it.")]
    for index, dot in enumerate(dots):
        circles = (
            f'<circle cx="{places[index, 0]:.1f}" cy="{places[index, 1]:.1f}" r="{radius / (1 + 0.6 * i):.1f}"/>'
            for i, (_, places) in enumerate(plots)
        )
        lines = [
            dot.name if len(dot.name) <= 40 else f"…{dot.name[-39:]}",
            *textwrap.wrap(dot.caption, 50, max_lines=3),
        ]
        words = "".join(f'<text y="{SIDE + 20 + 18 * row}">{escape(line)}</text>' for row, line in enumerate(lines))
        shown = f'<g class="shown" transform="translate({WIDTH - SIDE} 10)">{dot.picture}{words}</g>'
        start = f'<g class="specimen" tabindex="0" fill="{dot.colour}" aria-label="{escape(dot.name)}">'
        parts.append(f"{start}{''.join(circles)}{shown}</g>")
    return f'<svg class="morphospace" viewBox="0 0 {WIDTH} {HEIGHT}">{"".join(parts)}</svg>'


def _plot(scores: np.ndarray, first: int, shares: np.ndarray, frame: tuple[int, ...]) -> tuple[str, np.ndarray]:
    """Axes of equal scale, so that distances in the plot are those between shapes, and the dots' places."""
    from matplotlib.ticker import MaxNLocator

    left, top, width, height = frame
    extent, middle = np.array([width, height]), (scores.min(0) + scores.max(0)) / 2
    zoom = 0.92 / max((np.ptp(scores, axis=0) / extent).max(), 1e-9)

    def placed(values: np.ndarray) -> np.ndarray:
        return (values - middle) * (zoom, -zoom) + (left + width / 2, top + height / 2)

    reach, parts = extent / 2 / zoom, []
    step = np.diff(MaxNLocator(4 + width // 130, steps=[1, 2, 5, 10]).tick_values(0, 2 * reach[0]))[0]
    for axis in (0, 1):
        for tick in step * np.arange(np.ceil((middle - reach)[axis] / step), (middle + reach)[axis] / step) + 0:
            at = placed(np.array([tick, tick]))[axis]
            line = f"M{left} {at:.1f}h{width}" if axis else f"M{at:.1f} {top}v{height}"
            parts.append(f'<path d="{line}" stroke="{"#e4e7eb" if tick else "#8b949e"}"/>')
            x, y, anchor = (left - 6, at + 4, "end") if axis else (at, top + height + 18, "middle")
            parts.append(_text(x, y, f"{tick:g}", anchor))
    across, upward = (f"PC {first + axis + 1} ({shares[first + axis]:.1%})" for axis in (0, 1))
    parts.append(_text(left + width / 2, top + height + 40, across))
    parts.append(f'<g transform="translate({left - 48} {top + height / 2}) rotate(-90)">{_text(0, 0, upward)}</g>')
    return "".join(parts), placed(scores)


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{text}</text>'
