"""Local detectors: a MOSSE filter for each landmark, and the response maps that they give."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from lineament.core.kernels import clamp, kernel
from lineament.core.records import Record
from lineament.core.simd import LANES
from lineament.imaging.orientation import CHANNELS, FARTHEST
from lineament.imaging.planes import correlate, grey_planes, orientation_planes
from lineament.shapes.similarity import Pose, compose, invert, map_point, transform
from lineament.stages.clm.strategies import WINDOW, sharpen

Features = Literal["orientation", "ni"]


class FilterSpec(NamedTuple):
    """How filters on one kind of feature are made. Lengths are in cells."""

    planes: Callable[[np.ndarray, Pose, int, int], np.ndarray]
    channels: int
    side: int
    patch: int
    """The side of a training patch."""
    peak: float
    """The standard deviation of the Gaussian that a filter is to answer with."""
    gain: float
    """From that answer to log-odds."""
    ridge: float


FILTER_SPECS = {
    "orientation": FilterSpec(orientation_planes, CHANNELS, side=11, patch=22, peak=0.7, gain=30.0, ridge=0.03),
    "ni": FilterSpec(grey_planes, 1, side=19, patch=32, peak=0.7, gain=110.0, ridge=0.03),
}


class ResponseMaps(NamedTuple):
    """How likely each landmark is to lie at each cell of a window around its present place."""

    values: np.ndarray
    """(n, 16, 16) float32, by row and column, and never negative. A map of zeros says nothing."""
    corners: np.ndarray
    """(n, 2): each window's first column and row, in a grid that all share."""
    pose: Pose
    """From that grid to the image."""

    def to_cells(self, points: np.ndarray) -> np.ndarray:
        """(n, 2) points of the image, each as a column and row of its own map."""
        return transform(invert(self.pose), points) - self.corners

    def to_image(self, cells: np.ndarray) -> np.ndarray:
        """A column and row of each map, (..., n, 2), as points of the image."""
        return transform(self.pose, cells + self.corners)


@dataclass(frozen=True, eq=False)
class LocalDetectors(Record):
    features: Features
    across: int
    """Cells to the object's size."""
    filters: np.ndarray
    """(n, channels, side, side), which answer in log-odds."""

    def check(self) -> None:
        self.require_range("across", range(1, 257))
        *_, rows, columns = self.require_array(
            "filters", np.float32, None, FILTER_SPECS[self.features].channels, None, None
        )
        self.require(1 <= rows == columns <= 64, "square filters of 1 to 64 cells")

    def check_points(self, count: int, modes: int) -> None:
        self.require(len(self.filters) == count, "a filter for each point")

    @property
    def summary(self) -> str:
        return f"MOSSE filters on {self.features}, object {self.across} cells"

    def respond(self, source: np.ndarray, pose: Pose, points: np.ndarray) -> ResponseMaps:
        """The maps around the (n, 2) points of an object at this pose. A point off the image has none."""
        self.check_points(len(points), 0)
        side = self.filters.shape[-1]
        to_image, corners, rows, columns = lay_out_patches(pose, points, self.across, WINDOW + side - 1)
        log_odds = correlate(FILTER_SPECS[self.features].planes(source, to_image, rows, columns), self.filters, corners)
        values = sharpen(log_odds)
        values[~((points >= -0.5) & (points <= np.subtract(source.shape[1::-1], 0.5))).all(1)] = 0
        return ResponseMaps(values, corners + (side - 1) / 2, to_image)


@kernel
def lay_out_patches(pose: Pose, points: np.ndarray, across: int, size: int) -> tuple[Pose, np.ndarray, int, int]:
    """An upright grid that holds a square of `size` cells around each point: its pose, their corners, its extent."""
    to_frame, corners = invert(pose), np.empty((len(points), 2), np.int64)
    for i in range(len(points)):
        x, y = map_point(to_frame, points[i, 0], points[i, 1])
        corners[i, 0] = np.floor(clamp(x, -FARTHEST, FARTHEST) * across + 1 - size / 2)
        corners[i, 1] = np.floor(clamp(y, -FARTHEST, FARTHEST) * across + 1 - size / 2)
    left, top, right, bottom = corners[0, 0], corners[0, 1], 0, 0
    for i in range(len(points)):
        left, top = min(left, corners[i, 0]), min(top, corners[i, 1])
    for i in range(len(points)):
        corners[i, 0] -= left
        corners[i, 1] -= top
        right, bottom = max(right, corners[i, 0]), max(bottom, corners[i, 1])
    to_image = compose(pose, (1 / across, 0.0, left / across, top / across))
    return to_image, corners, bottom + size, (right + size + LANES - 1) // LANES * LANES
