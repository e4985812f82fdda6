"""What a decoder says of one page of a file."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Header(NamedTuple):
    size: tuple[int, int]
    """Width and height as stored."""
    orientation: int = 1
    """The EXIF orientation that is still to be applied: 1 is none, and 5 to 8 swap the axes."""
    spacing: tuple[float, float] | None = None
    """A stored pixel's width and height in millimetres."""
    interval: float | None = None
    """Seconds from one page to the next."""

    @property
    def flips(self) -> tuple[bool, bool]:
        """Whether the stored x axis and the stored y axis are shown reversed."""
        return self.orientation in (2, 3, 7, 8), self.orientation in (3, 4, 6, 7)

    def upright(self, pixels: np.ndarray) -> np.ndarray:
        if self.orientation == 1:
            return pixels
        flip_x, flip_y = self.flips
        pixels = pixels[:: -1 if flip_y else 1, :: -1 if flip_x else 1]
        return pixels.swapaxes(0, 1) if self.orientation > 4 else pixels


class Page(NamedTuple):
    """It can be decoded once, while its file is open."""

    header: Header
    decode: Callable[[], np.ndarray]
    """The stored rows, with any alpha as the last of 2 or 4 channels, and with higher levels brighter."""
    draft: Callable[[float, bool], int] | None = None
    """Asks `decode` to shrink by at most so much, with or without colour, and returns the factor."""


def checked_orientation(value: object) -> int:
    return next((known for known in range(2, 9) if known == value), 1)
