"""How a format counts coordinates, and the one place that turns them into pixels and back."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lineament.storage.images import Picture


@dataclass(frozen=True)
class Coordinates:
    """The defaults are our own: pixels of the image as displayed, from the centre of the top left one."""

    first_centre: float = 0
    """The coordinate of the first pixel's centre: 0.5 for a format that counts from the image's corner."""
    y_up: bool = False
    """Whether y is the image's height less ours."""
    extent: float | None = None
    """What the image's width and height both count as: 1 for fractions, 100 for percentages. None for pixels."""
    ignores_exif: bool = False
    """Whether the format's tool shows the pixels as they are stored."""

    def size(self, picture: Picture) -> tuple[int, int]:
        """The image's width and height as the format's tool sees them."""
        return picture.size[::-1] if self._turn(picture)[0] else picture.size

    def to_pixels(self, points: ArrayLike, picture: Picture) -> np.ndarray:
        """(n, 2) points as a file states them, in our coordinates."""
        pixels = self._upright(np.multiply(points, self._unit(picture)) - self.first_centre, picture)
        swaps, flips = self._turn(picture)
        return self._flipped(pixels, flips, picture)[:, :: -1 if swaps else 1]

    def from_pixels(self, pixels: ArrayLike, picture: Picture) -> np.ndarray:
        swaps, flips = self._turn(picture)
        points = self._flipped(np.asarray(pixels, float)[:, :: -1 if swaps else 1], flips, picture)
        return (self._upright(points, picture) + self.first_centre) / self._unit(picture)

    def _unit(self, picture: Picture) -> np.ndarray:
        return np.divide(self.size(picture), self.extent) if self.extent else np.ones(2)

    def _upright(self, points: np.ndarray, picture: Picture) -> np.ndarray:
        return points * (1, -1) + (0, self.size(picture)[1]) if self.y_up else points

    def _turn(self, picture: Picture) -> tuple[bool, tuple[bool, bool]]:
        """Whether showing the image swaps the tool's axes, and whether it first reverses the tool's x and y."""
        orientation = picture.orientation if self.ignores_exif else 1
        return orientation > 4, (orientation in (2, 3, 7, 8), orientation in (3, 4, 6, 7))

    def _flipped(self, points: np.ndarray, flips: tuple[bool, bool], picture: Picture) -> np.ndarray:
        return np.where(flips, np.subtract(self.size(picture), 1) - points, points) if any(flips) else points


OURS = Coordinates()
FROM_CORNER = Coordinates(first_centre=0.5)
