"""The report on unlabelled images: which fits a person should look at first."""

import heapq
import os
from collections import Counter

import numpy as np

from lineament.batch.tasks import Result
from lineament.model import Model
from lineament.plotting.charts import COLOURS, chart, new_axes
from lineament.plotting.pages import Card, gallery, namer, write_page

SHOWN, SHOWN_MISSES, LISTED = 60, 12, 1000
LOW_CONFIDENCE = 0.9
BINS = 20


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
            self._counts["doubtful"] += int(fit.confidence < LOW_CONFIDENCE)
            self._histogram[min(int(fit.confidence * BINS), BINS - 1)] += 1
            spread = float(np.einsum("nii", fit.covariance).sum() / (fit.points.var(axis=0).sum() or 1))
            keep = heapq.heappush if len(self._least_sure) < LISTED else heapq.heappushpop
            keep(self._least_sure, (-fit.confidence, spread, -self._counts[kind], result))
        elif self._counts[kind] <= LISTED:
            (self._errors if result.error else self._misses).append(result)

    def write(self, path: str | os.PathLike[str], *, jobs: int | None = None) -> None:
        """Write one self-contained HTML page."""
        ranked = [result for *_, result in sorted(self._least_sure, reverse=True)]
        cards = [Card(result.image, result.fit, _caption(result)) for result in ranked[:SHOWN]]
        misses = [Card(result.image, result.fit, result.status) for result in self._misses[:SHOWN_MISSES]]
        name_of = namer(result.image for result in ranked + self._misses + self._errors)
        write_page(
            path,
            "review.html",
            counts=self._counts,
            doubtful=LOW_CONFIDENCE,
            histogram=self._chart(),
            shown=gallery(cards, name_of, self._model.outlines, jobs),
            listed=[(name_of(result.image), _caption(result)) for result in ranked[SHOWN:]],
            shown_misses=gallery(misses, name_of, (), jobs),
            listed_misses=[(name_of(result.image), result.status) for result in self._misses[SHOWN_MISSES:]],
            errors=[(name_of(result.image), result.error) for result in self._errors],
            facts=self._model.describe(),
        )

    def _chart(self) -> str:
        axes = new_axes(6, 2.2)
        left = np.arange(BINS) / BINS
        colours = [COLOURS[1] if edge < LOW_CONFIDENCE else COLOURS[0] for edge in left]
        bars = axes.bar(left + 0.5 / BINS, self._histogram, 0.9 / BINS, color=colours)
        axes.bar_label(bars, [f"{count:,}" if count else "" for count in self._histogram], fontsize=8)
        axes.set(xlim=(0, 1), xlabel="Confidence", yticks=[])
        axes.grid(visible=False)
        axes.spines["left"].set_visible(False)
        return chart(axes)


def _caption(result: Result) -> str:
    hidden = int(result.fit.hidden.sum())
    parts = (
        f"confidence {result.fit.confidence:.3f}",
        hidden and f"{hidden} hidden",
        result.object and f"object {result.object}",
    )
    return ", ".join(part for part in parts if part)
