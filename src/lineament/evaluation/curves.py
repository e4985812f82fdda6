"""Cumulative error curves: the share of objects that are fitted within each error."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from lineament.evaluation.errors import FAILURE

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444")
"""Okabe and Ito's, which colour-blind readers can tell apart."""


def cumulative_curve(errors: ArrayLike, thresholds: ArrayLike) -> np.ndarray:
    """The share of `errors` at or below each threshold. NaN is an object that was not measured, and is left out."""
    values = np.asarray(errors, dtype=float)
    values = np.sort(values[~np.isnan(values)])
    return np.searchsorted(values, np.asarray(thresholds), side="right") / max(len(values), 1)


def plot_curves(errors: Mapping[str, ArrayLike], *, limit: float = FAILURE, axes: "Axes | None" = None) -> "Figure":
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
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure


def line_style(index: int) -> dict:
    dashes = ("-", "--", ":")
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": dashes[index // len(COLOURS) % 3], "linewidth": 1.8}


def new_axes(width: float = 6, height: float = 4) -> "Axes":
    """Axes in a figure of their own, which needs no display and leaves pyplot's state alone."""
    from matplotlib.figure import Figure

    axes = Figure(figsize=(width, height), layout="constrained").subplots()
    axes.grid(color="#e4e7eb")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    return axes
