"""Cumulative error curves: the share of objects that are fitted within each error."""

from collections.abc import Mapping
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from lineament.plotting.charts import line_style, new_axes
from lineament.shapes.boxes import FAILURE


def cumulative_curve(errors: ArrayLike, thresholds: ArrayLike) -> np.ndarray:
    """The share of `errors` at or below each threshold. NaN is an object that was not measured, and is left out."""
    values = np.asarray(errors, dtype=float)
    values = np.sort(values[~np.isnan(values)])
    return np.searchsorted(values, np.asarray(thresholds), side="right") / max(len(values), 1)


def plot_curves(errors: Mapping[str, ArrayLike], *, limit: float = FAILURE, axes: Axes | None = None) -> Figure:
    """Plot a curve for each named array of errors, up to the error `limit`, on `axes` or in a new figure."""
    axes = axes or new_axes()
    thresholds = np.linspace(0, limit, 501)
    for index, values in enumerate(errors.values()):
        axes.plot(thresholds, cumulative_curve(values, thresholds), **line_style(index))
    axes.set(xlim=(0, limit), ylim=(0, 1.005), xlabel="Error, in object sizes", ylabel="Objects within that error")
    axes.yaxis.set_major_formatter("{x:.0%}")
    # Matplotlib would drop a name that starts with an underscore, and read one with dollar signs as a formula.
    legend = axes.legend(axes.lines[-len(errors) :], [" "] * len(errors), loc="lower right", frameon=False)
    for text, name in zip(legend.get_texts(), errors, strict=True):
        text.set(text=name, parse_math=False)
    return cast(Figure, axes.get_figure(root=True))
