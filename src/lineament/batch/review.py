"""The report on unlabelled images: which fits a person should look at first."""

import heapq
import os
from collections import Counter
from collections.abc import Sequence

import numpy as np

from lineament.batch.tasks import Result
from lineament.fit import Fit
from lineament.model import Model
from lineament.plotting.charts import COLOURS, chart, new_axes
from lineament.plotting.notebook import point_name
from lineament.plotting.pages import Card, gallery, namer, write_page
from lineament.shapes.boxes import FAILURE, size_of

SHOWN, SHOWN_MISSES, LISTED = 60, 12, 1000
BINS, BIN_WIDTH = 21, 0.005
"""Of the chart of worst points, in object sizes. The last bin has all that lie beyond."""


def worst_radius(fit: Fit) -> float:
    """The longer half-axis of the largest 90% ellipse, in object sizes."""
    return float(fit.radii.max() / (size_of(fit.points) or 1))


def needs_checking(fit: Fit) -> bool:
    """Whether a point may well be as far off as those of a failed fit are, or the fit is likelier wrong than right."""
    return fit.found and (worst_radius(fit) > FAILURE or fit.confidence < 0.5)


class Review:
    """Takes any number of results, and keeps only those that its page will show."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._counts: Counter[str] = Counter()
        self._histogram = np.zeros(BINS, int)
        self._least_sure: list[tuple[float, float, int, Result]] = []
        self._misses: list[Result] = []
        self._errors: list[Result] = []

    def add(self, result: Result) -> None:
        fit = result.fit
        kind = "errors" if result.error else "found" if fit.found else "misses"
        self._counts[kind] += 1
        if kind == "found":
            self._counts["doubtful"] += (is_doubtful := needs_checking(fit))
            self._histogram[min(int((worst := worst_radius(fit)) / BIN_WIDTH), BINS - 1)] += 1
            keep = heapq.heappush if len(self._least_sure) < LISTED else heapq.heappushpop
            keep(self._least_sure, (is_doubtful, worst, -self._counts[kind], result))
        elif self._counts[kind] <= LISTED:
            (self._errors if result.error else self._misses).append(result)

    def write(self, path: str | os.PathLike[str], *, jobs: int | None = None) -> None:
        """Write one self-contained HTML page."""
        ranked = [result for *_, result in sorted(self._least_sure, reverse=True)]
        cards = [Card(result.image, result.fit, _caption(result, self._model.names)) for result in ranked[:SHOWN]]
        misses = [Card(result.image, result.fit, result.status) for result in self._misses[:SHOWN_MISSES]]
        name_of = namer(result.image for result in ranked + self._misses + self._errors)
        write_page(
            path,
            "review.html",
            counts=self._counts,
            limit=FAILURE,
            histogram=self._chart(),
            shown=gallery(cards, name_of, self._model.outlines, jobs),
            listed=[(name_of(result.image), _caption(result, self._model.names)) for result in ranked[SHOWN:]],
            shown_misses=gallery(misses, name_of, (), jobs),
            listed_misses=[(name_of(result.image), result.status) for result in self._misses[SHOWN_MISSES:]],
            errors=[(name_of(result.image), result.error) for result in self._errors],
            facts=self._model.describe(),
        )

    def _chart(self) -> str:
        axes = new_axes(6, 2.2)
        left = np.arange(BINS) * BIN_WIDTH
        colours = [COLOURS[0] if edge + BIN_WIDTH / 2 < FAILURE else COLOURS[1] for edge in left]
        bars = axes.bar(left + BIN_WIDTH / 2, self._histogram, 0.9 * BIN_WIDTH, color=colours)
        axes.bar_label(bars, [f"{count:,}" if count else "" for count in self._histogram], fontsize=8)
        axes.set(xlim=(0, BINS * BIN_WIDTH), xlabel="Radius of the worst point's ellipse, in object sizes", yticks=[])
        axes.grid(visible=False)
        axes.spines["left"].set_visible(False)
        return chart(axes)


def _caption(result: Result, names: Sequence[str]) -> str:
    hidden, worst = int(result.fit.hidden.sum()), int(result.fit.radii.argmax())
    parts = (
        f"point {point_name(names, worst)} within {result.fit.radii[worst]:.1f} px",
        f"confidence {result.fit.confidence:.2f}",
        hidden and f"{hidden} hidden",
        result.object and f"object {result.object}",
    )
    return ", ".join(part for part in parts if part)
