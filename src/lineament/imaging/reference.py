"""The reference frame: the pixels that cover the mean shape, and where a warp takes them in an image.

A texture is a float32 vector of those pixels' values, one channel after another.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from lineament.core.kernels import kernel
from lineament.core.matrices import dot
from lineament.core.records import Record
from lineament.core.simd import LANES, bilinear, element, load, maximum, minimum, ramp, splat, store, total
from lineament.imaging.warps import WARPS, WarpName, rim
from lineament.shapes.shape_model import POSE_PARAMETERS
from lineament.shapes.similarity import Pose, compose, fit_pose, offsets_in_frame, transform

LEAST_ACROSS, MOST_ACROSS = 8, 400


SparseWarp = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""A frame's mean and pixels, then its weights without their zeros: the range of entries of each run of `LANES` pixels,
and each entry's landmark and weights."""


@dataclass(frozen=True, eq=False)
class ReferenceFrame(Record):
    mean: np.ndarray
    """(n, 2): the mean shape, in the object's frame."""
    across: int
    """Pixels to the object's size."""
    mask: np.ndarray
    """(rows, columns) of 0 and 1: which pixels of a grid belong to the object."""
    corner: tuple[int, int]
    """The grid's first pixel, counted from the object's centre."""
    weights: np.ndarray
    """(n, pixels): the share of each point's displacement from the mean that each pixel takes."""

    def check(self) -> None:
        count, _ = self.require_array("mean", np.float64, None, 2)
        sides = self.require_array("mask", np.uint8, None, None)
        self.require_array("weights", np.float32, count, len(self.cells.T))
        self.require(self.size >= LANES, f"{LANES} pixels or more")
        self.require(LEAST_ACROSS <= self.across <= MOST_ACROSS, f"{LEAST_ACROSS} to {MOST_ACROSS} pixels across")
        self.require(len(self.corner) == 2 and max(sides) <= 4 * self.across, "a grid near the object's size")

    def check_points(self, count: int, modes: int) -> None:
        self.require_array("mean", np.float64, count, 2)

    @property
    def size(self) -> int:
        return self.weights.shape[1]

    @cached_property
    def cells(self) -> np.ndarray:
        """(2, pixels): each pixel's row and column in the grid."""
        return _in_order(self.mask)

    @cached_property
    def pixels(self) -> np.ndarray:
        """(2, pixels): x and y in the object's frame."""
        return np.ascontiguousarray(np.add(self.cells[::-1].T, self.corner).T / self.across, np.float32)

    @cached_property
    def _sparse(self) -> SparseWarp:
        firsts = np.minimum(np.arange(0, self.size, LANES), self.size - LANES)
        runs = self.weights[:, firsts[:, None] + np.arange(LANES)].swapaxes(0, 1)
        run, point = np.nonzero(runs.any(2))
        ranges = np.searchsorted(run, np.arange(len(firsts) + 1))
        return self.mean, self.pixels, ranges, point.copy(), runs[run, point]

    @cached_property
    def _differences(self) -> tuple[np.ndarray, np.ndarray]:
        """Each pixel's (4, pixels) neighbours left, right, above and below, and 1 / their (2, pixels) distances."""
        own, (rows, columns) = np.arange(self.size), self.cells + 1
        index = np.full(np.add(self.mask.shape, 2), -1)
        index[rows, columns] = own
        near = np.array([index[rows + down, columns + right] for right, down in ((-1, 0), (1, 0), (0, -1), (0, 1))])
        spans = (near >= 0).reshape(2, 2, -1).sum(1)
        return np.where(near >= 0, near, own).astype(np.int32), (self.across / np.maximum(spans, 1)).astype(np.float32)

    def warp(self, maps: np.ndarray, to_maps: Pose, points: np.ndarray) -> np.ndarray:
        """The texture under `points` of (channels, rows, columns) maps. `to_maps` takes the points to their pixels."""
        return _warp(maps, to_maps, points, self._sparse)

    def places(self, points: np.ndarray) -> np.ndarray:
        """(pixels, 2): where in the image the warp to these points takes each pixel."""
        pose = fit_pose(self.mean, points)
        offsets = offsets_in_frame(pose, points, self.mean)
        return transform(pose, self.pixels.T + self.weights.T @ offsets.reshape(-1, 2).astype(np.float32))

    def motion(self, basis: np.ndarray) -> np.ndarray:
        """(k, 2, pixels): the warp's derivative at the mean shape, along the first k rows of a shape model's basis."""
        rows = basis.reshape(len(basis), -1, 2)
        motion = rows.swapaxes(1, 2) @ self.weights
        x, y = self.pixels / np.linalg.norm(self.mean)
        motion[:2] = (x, y), (-y, x)  # a rim scales and turns with the object, whichever point it follows
        return motion.astype(np.float32, order="C")

    def gradient(self, texture: np.ndarray) -> np.ndarray:
        """(channels, 2, pixels): central differences, for each object size, and one-sided ones at the rim."""
        return _gradient(texture, *self._differences)

    def jacobian(self, gradient: np.ndarray, motion: np.ndarray) -> np.ndarray:
        """(k, length): how the texture of this gradient changes as its pixels follow each motion."""
        return _along(gradient, motion)

    def correlate(self, gradient: np.ndarray, basis: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """`rows @ jacobian(gradient, motion(basis)).T` for (count, length) rows, by way of the warp's sparsity."""
        return _correlate(gradient, rows, basis, self._sparse)

    def composition(self, basis: np.ndarray) -> np.ndarray:
        """(k, k, modes): a step p of the frame, warped by a shape of weights w, is the step `p + (this @ w) @ p`.

        A point's step goes through the mean derivative of the warp around it (Matthews and Baker, 2004).
        """
        rows, motion = basis.reshape(len(basis), -1, 2), self.motion(basis)[POSE_PARAMETERS:]
        around = self.weights.clip(min=0)
        around /= np.maximum(around.sum(1, keepdims=True), 1e-9)
        slopes = self.gradient(motion.ravel()).reshape(len(motion), 2, 2, self.size) @ around.T
        return np.ascontiguousarray(np.einsum("kia,mabi,lib->klm", rows, slopes, rows, optimize=True))

    def picture(self, texture: np.ndarray) -> np.ndarray:
        """(channels, rows, columns): a texture laid out on the grid, with NaN around it."""
        picture = np.full((texture.size // self.size, *self.mask.shape), np.nan, np.float32)
        picture[:, *self.cells] = texture.reshape(-1, self.size)
        return picture


def reference_frame(mean: np.ndarray, across: int, margin: float, warp: WarpName) -> ReferenceFrame:
    """The pixels within `margin` object sizes of the mean shape's convex hull, or within a pixel if that is more."""

    margin = max(margin, 1.1 / across)
    corners, _ = rim(mean, margin)
    (left, top), (right, bottom) = np.ceil(corners.min(0) * across), np.floor(corners.max(0) * across)
    grid = np.stack(np.meshgrid(np.arange(left, right + 1), np.arange(top, bottom + 1)), -1) / across
    # A pixel that sticks out alone would have no neighbour to take a difference with.
    mask = scipy.ndimage.binary_opening(scipy.spatial.Delaunay(corners).find_simplex(grid) >= 0, np.ones((2, 2)))
    weights = WARPS[warp](mean, grid[*_in_order(mask)], margin).astype(np.float32)
    return ReferenceFrame(mean, across, mask.astype(np.uint8), (int(left), int(top)), weights)


def _in_order(mask: np.ndarray) -> np.ndarray:
    """(2, pixels): rows and columns. They go by bands of four rows, so a run of pixels lies in few triangles."""
    rows, columns = cells = np.array(np.nonzero(mask))
    return cells[:, np.lexsort((rows, columns, rows // 4))]


@kernel
def _warp(maps: np.ndarray, to_maps: Pose, points: np.ndarray, warp: SparseWarp) -> np.ndarray:
    mean, pixels, ranges, landmarks, weights = warp
    pose = fit_pose(mean, points)
    offsets, (a, b, tx, ty) = offsets_in_frame(pose, points, mean), compose(to_maps, pose)
    (channels, rows, columns), size = maps.shape, pixels.shape[1]
    stacked, texture = maps.reshape(channels * rows, columns), np.empty(channels * size, np.float32)
    for run in range(len(ranges) - 1):
        first = run * LANES if run * LANES < size - LANES else size - LANES
        u, v = load(pixels, first, LANES), load(pixels, size + first, LANES)
        for entry in range(ranges[run], ranges[run + 1]):
            shares = load(weights, entry * LANES, LANES)
            u += shares * element(offsets, 2 * landmarks[entry])
            v += shares * element(offsets, 2 * landmarks[entry] + 1)
        x = minimum(maximum(u * a - v * b + tx, 0), columns - 1.01)
        y = minimum(maximum(u * b + v * a + ty, 0), rows - 1.01)
        for channel in range(channels):
            store(texture, channel * size + first, bilinear(stacked, x, y + channel * rows))
    return texture


@kernel
def _gradient(texture: np.ndarray, neighbours: np.ndarray, scales: np.ndarray) -> np.ndarray:
    size = neighbours.shape[1]
    gradient = np.empty((len(texture) // size, 2, size), np.float32)
    for channel in range(len(gradient)):
        for axis in range(2):
            for i in range(size):
                before = element(texture, channel * size + neighbours[2 * axis, i])
                after = element(texture, channel * size + neighbours[2 * axis + 1, i])
                gradient[channel, axis, i] = (after - before) * scales[axis, i]
    return gradient


@kernel
def _along(gradient: np.ndarray, motion: np.ndarray) -> np.ndarray:
    channels, _, size = gradient.shape
    jacobian = np.empty((len(motion), channels * size), np.float32)
    for row in range(len(motion)):
        for channel in range(channels):
            for first in range(0, size, LANES):
                first = first if first < size - LANES else size - LANES
                slope, move = 2 * channel * size + first, 2 * row * size + first
                change = load(gradient, slope, LANES) * load(motion, move, LANES)
                change += load(gradient, slope + size, LANES) * load(motion, move + size, LANES)
                store(jacobian, (row * channels + channel) * size + first, change)
    return jacobian


@kernel
def _correlate(gradient: np.ndarray, rows: np.ndarray, basis: np.ndarray, warp: SparseWarp) -> np.ndarray:
    mean, pixels, ranges, landmarks, weights = warp
    (channels, _, size), norm = gradient.shape, dot(mean.ravel(), mean.ravel())
    result, point_gradient = np.empty((len(rows), len(basis))), np.empty(mean.size)
    sums = np.zeros((mean.size + 1) * LANES, np.float32)
    sums = sums[LANES - np.int64(sums.ctypes.data) // 4 % LANES :]  # a store across two cache lines is far slower
    for row in range(len(rows)):
        stretch = twist = splat(0, LANES)
        for run in range(len(ranges) - 1):
            first = run * LANES if run * LANES < size - LANES else size - LANES
            along_x = along_y = splat(0, LANES)
            for channel in range(channels):
                values = load(rows, (row * channels + channel) * size + first, LANES)
                along_x += values * load(gradient, 2 * channel * size + first, LANES)
                along_y += values * load(gradient, (2 * channel + 1) * size + first, LANES)
            if first < run * LANES:  # the last run overlaps the one before, and no pixel may count twice
                is_new = minimum(maximum(ramp(LANES) + (first - run * LANES + 1), 0), 1)
                along_x, along_y = along_x * is_new, along_y * is_new
            x, y = load(pixels, first, LANES), load(pixels, size + first, LANES)
            stretch += along_x * x + along_y * y
            twist += along_y * x - along_x * y
            for entry in range(element(ranges, run), element(ranges, run + 1)):
                shares, at = load(weights, entry * LANES, LANES), 2 * element(landmarks, entry) * LANES
                store(sums, at, load(sums, at, LANES) + shares * along_x)
                store(sums, at + LANES, load(sums, at + LANES, LANES) + shares * along_y)
        for k in range(mean.size):
            point_gradient[k] = total(load(sums, k * LANES, LANES))
            store(sums, k * LANES, splat(0, LANES))
        result[row, 0], result[row, 1] = total(stretch) / np.sqrt(norm), total(twist) / np.sqrt(norm)
        for parameter in range(2, len(basis)):
            result[row, parameter] = dot(point_gradient, basis[parameter])
    return result
