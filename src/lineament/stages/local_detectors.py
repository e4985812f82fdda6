"""Local detectors: a MOSSE filter for each landmark, and the response maps that they give."""

import cmath
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lineament.compiled import kernel
from lineament.imaging.mosse import cross_power, solve_filter, taper
from lineament.imaging.orientation import CHANNELS, FARTHEST
from lineament.imaging.planes import correlate, grey_planes, orientation_planes
from lineament.imaging.sampling import LANES, clamp
from lineament.records import Record
from lineament.shapes.similarity import Pose, compose, fit_pose, invert, transform
from lineament.stages.examples import Examples
from lineament.stages.strategies import WINDOW, sharpen

Features = Literal["orientation", "ni"]


class Design(NamedTuple):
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


DESIGNS = {
    "orientation": Design(orientation_planes, CHANNELS, side=11, patch=22, peak=0.7, gain=30.0, ridge=0.03),
    "ni": Design(grey_planes, 1, side=19, patch=32, peak=0.7, gain=110.0, ridge=0.03),
}
FEWEST_SAMPLES, MOST_SAMPLES = 300, 1_000
PATCHES_AT_ONCE = 4_000
JITTER = 2.0
"""A training view's scale and turn are wrong by this many cells in an object's size, as a standard deviation."""
RIDGE_EXAMPLES = 5.0
"""The ridge grows by this over the number of examples."""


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
        self.require(self.features in DESIGNS, f"features among {', '.join(DESIGNS)}")
        self.require(isinstance(self.across, int) and 1 <= self.across <= 256, "1 to 256 cells across")
        *_, rows, columns = self.require_array("filters", np.float32, None, DESIGNS[self.features].channels, None, None)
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
        to_image, corners, rows, columns = _lay_out(pose, points, self.across, WINDOW + side - 1)
        odds = correlate(DESIGNS[self.features].planes(source, to_image, rows, columns), self.filters, corners)
        values = sharpen(odds)
        values[~((points >= -0.5) & (points <= np.subtract(source.shape[1::-1], 0.5))).all(1)] = 0
        return ResponseMaps(values, corners + (side - 1) / 2, to_image)


@kernel
def _lay_out(pose: Pose, points: np.ndarray, across: int, size: int) -> tuple[Pose, np.ndarray, int, int]:
    """An upright grid that holds a square of `size` cells around each point: its pose, their corners, its extent."""
    a, b, tx, ty = invert(pose)
    corners = np.empty((len(points), 2), np.int64)
    for i in range(len(points)):
        x, y = a * points[i, 0] - b * points[i, 1] + tx, b * points[i, 0] + a * points[i, 1] + ty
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


def learn_detectors(examples: Examples, features: Features, across: int) -> LocalDetectors:
    """Learn each landmark's filter from the patches around it, wherever it was labelled."""
    design, rng, count = DESIGNS[features], np.random.default_rng([examples.seed, across]), examples.shapes.shape[1]
    owners = np.resize(rng.permutation(len(examples)), np.clip(len(examples), FEWEST_SAMPLES, MOST_SAMPLES))
    jitters = rng.normal(0, JITTER / across, (len(owners), 4))
    window = taper(design.patch)

    def cut(sample: int) -> np.ndarray:
        owner, (growth, turn, x, y) = owners[sample], jitters[sample]
        shape, factor = examples.shapes[owner], cmath.exp(complex(growth, turn))
        pose = compose(fit_pose(examples.shape_model.mean, shape), (factor.real, factor.imag, x, y))
        to_image, corners, rows, columns = _lay_out(pose, shape, across, design.patch)
        planes = design.planes(examples.sources[owner], to_image, rows, columns)
        patches = np.moveaxis(sliding_window_view(planes, window.shape, (1, 2)), 0, 2)[corners[:, 1], corners[:, 0]]
        patches -= patches.mean((2, 3), keepdims=True)
        patches *= window
        patches[~examples.known[owner]] = 0
        return patches

    powers = means = np.zeros((), np.float32)
    for chunk in np.array_split(np.arange(len(owners)), min(-(-len(owners) * count // PATCHES_AT_ONCE), len(owners))):
        patches = np.stack(examples.map(cut, chunk), 1)
        powers, means = powers + np.array(examples.map(cross_power, patches)), means + patches.sum(1)

    line = np.exp(-((np.arange(design.patch) - (design.patch - design.side) / 2) ** 2) / (2 * design.peak**2))
    target, ridge = design.gain * np.outer(line, line), design.ridge + RIDGE_EXAMPLES / len(examples)
    filters = examples.map(lambda i: solve_filter(powers[i], means[i], target, design.side, ridge), range(count))
    return LocalDetectors(features, across, np.array(filters, np.float32))
