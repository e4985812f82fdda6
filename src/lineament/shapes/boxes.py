"""Boxes, and an object's size, which is the unit of errors."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from lineament.errors import LineamentError

Box: TypeAlias = tuple[float, float, float, float]
"""x0, y0, x1, y1: the left, top, right and bottom of an object, in pixels."""
MAX_COORDINATE = 1e7
FAILURE = 0.05
"""A fit has failed if its points are, on average, more than this many object sizes from the truth."""


def checked_box(box: ArrayLike, size: tuple[int, int] | None = None) -> Box:
    """The box as four floats. It must have an area, and overlap an image of the given width and height."""
    try:
        x0, y0, x1, y1 = map(float, box)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise LineamentError(f"a box is four numbers, x0, y0, x1, y1, not {box!r}") from None
    if not abs(x0) + abs(y0) + abs(x1) + abs(y1) < 4 * MAX_COORDINATE:
        cause = "is not in pixels"
    elif x1 <= x0 or y1 <= y0:
        cause = "is empty: a box is x0, y0, x1, y1, with x0 < x1 and y0 < y1"
    elif size and (x1 <= 0 or y1 <= 0 or x0 >= size[0] - 1 or y0 >= size[1] - 1):
        cause = f"is off the image, which is {size[0]} x {size[1]}"
    else:
        return x0, y0, x1, y1
    raise LineamentError(f"the box ({x0:g}, {y0:g}, {x1:g}, {y1:g}) {cause}")


def bounds(shapes: np.ndarray) -> np.ndarray:
    """(..., 4): x0, y0, x1, y1 around each shape's known points."""
    return np.concatenate([np.fmin.reduce(shapes, -2), np.fmax.reduce(shapes, -2)], -1)


def size_of(shapes: np.ndarray) -> np.ndarray:
    """An object's size: the mean of the width and height of the box around its points."""
    box = bounds(shapes)
    return (box[..., 2:] - box[..., :2]).mean(-1)


def rescale(points: np.ndarray, factor: float) -> np.ndarray:
    """The same places in an image that is `factor` times as large. Pixel centres are on whole numbers."""
    return (points + 0.5) * factor - 0.5
