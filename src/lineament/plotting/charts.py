"""Matplotlib axes and colours, as all charts have them."""

import base64
import io
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444")
"""Okabe and Ito's, which colour-blind readers can tell apart."""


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


def chart(axes: "Axes") -> str:
    """The figure of `axes`, as an address for an `img`."""
    figure, file = cast(Any, axes.figure), io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return data_address(file, "svg+xml")


def data_address(file: io.BytesIO, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
