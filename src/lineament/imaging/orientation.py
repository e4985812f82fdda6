"""Orientation features: gradients split between 8 directions, pooled into cells, and read around landmarks."""

import numpy as np

from lineament.core.kernels import clamp, kernel
from lineament.core.simd import LANES, element, load, maximum, minimum, splat, sqrt, store, total
from lineament.imaging.sampling import resample
from lineament.shapes.similarity import Pose, compose, invert, map_point

CHANNELS = 8
POOL = 2
"""Samples across a cell, where points are fitted. Fewer alias, and more only cost time."""
FAINT = 0.1
"""A patch with less than about this share of its grid's mean contrast is not stretched to full contrast."""
FARTHEST = 2.5
"""A grid ends this many object sizes from the object's centre, wherever wild points may be."""

# A gradient between two directions is a sum of their unit vectors. A direction's share is the gradient's cross product
# with the direction on the far side, which is the smaller of its cross products with the two neighbours.
_AFTER, _BEFORE = (np.arange(CHANNELS) + 1) * np.pi / 4, (np.arange(CHANNELS) - 1) * np.pi / 4
_CROSS = np.array([np.sin(_AFTER), -np.cos(_AFTER), -np.sin(_BEFORE), np.cos(_BEFORE)], np.float32)

CellGrid = tuple[np.ndarray, Pose, float]
"""(rows, columns, 8) cells, the pose from the image to those cells, and a cell's mean contrast."""


@kernel
def pool_orientations(frame: np.ndarray, pool: int, rows: int, columns: int) -> tuple[np.ndarray, float]:
    """(rows, columns, 8) cells of `pool` x `pool` pixels within a frame's one-pixel border, and their mean sum."""
    cells = np.empty((rows, columns, CHANNELS), np.float32)
    stride, span = frame.shape[1], columns * pool + LANES
    slopes = np.empty((pool, 2, span), np.float32)
    after_x, after_y = load(_CROSS, 0, CHANNELS), load(_CROSS, CHANNELS, CHANNELS)
    before_x, before_y = load(_CROSS, 2 * CHANNELS, CHANNELS), load(_CROSS, 3 * CHANNELS, CHANNELS)
    contrast = splat(0, CHANNELS)
    for row in range(rows):
        for line in range(pool):
            for x in range(0, columns * pool + 1, LANES):
                at = (row * pool + line + 1) * stride + x
                store(slopes, 2 * line * span + x, load(frame, at + 1, LANES) - load(frame, at - 1, LANES))
                store(
                    slopes, (2 * line + 1) * span + x, load(frame, at + stride, LANES) - load(frame, at - stride, LANES)
                )
        for column in range(columns):
            cell = splat(0, CHANNELS)
            for line in range(pool):
                for x in range(column * pool + 1, (column + 1) * pool + 1):
                    dx, dy = element(slopes, 2 * line * span + x), element(slopes, (2 * line + 1) * span + x)
                    cell += maximum(minimum(after_x * dx + after_y * dy, before_x * dx + before_y * dy), 0)
            store(cells, (row * columns + column) * CHANNELS, cell)
            contrast += cell
    return cells, total(contrast) / (rows * columns)


@kernel
def orientation_cells(source: np.ndarray, to_image: Pose, pool: int, rows: int, columns: int) -> CellGrid:
    """The cells whose (column, row) is centred on `to_image` of that position."""
    corner = -(pool + 1) / (2 * pool)
    frame = resample(source, compose(to_image, (1 / pool, 0.0, corner, corner)), rows * pool + 2, columns * pool + 2)
    cells, contrast = pool_orientations(frame, pool, rows, columns)
    return cells, invert(to_image), contrast


def cells_around(source: np.ndarray, pose: Pose, points: np.ndarray, across: int, margin: int) -> CellGrid:
    """Upright cells, `across` to the object's size, that reach `margin` cells beyond its points."""
    # No kernel itself, as a kernel compiles all that it calls once more.
    to_image, rows, columns = _grid_around(pose, points, across, margin)
    return orientation_cells(source, to_image, POOL, rows, columns)


@kernel
def _grid_around(pose: Pose, points: np.ndarray, across: int, margin: int) -> tuple[Pose, int, int]:
    to_frame = invert(pose)
    left = top = FARTHEST
    right = bottom = -FARTHEST
    for i in range(len(points)):
        x, y = map_point(to_frame, points[i, 0], points[i, 1])
        x, y = clamp(x, -FARTHEST, FARTHEST), clamp(y, -FARTHEST, FARTHEST)
        left, right = x if x < left else left, x if x > right else right
        top, bottom = y if y < top else top, y if y > bottom else bottom
    # The grid is fixed to the object's centre, so that features change smoothly as points move.
    left, top = np.floor(left * across) - margin, np.floor(top * across) - margin
    rows, columns = int(bottom * across - top) + margin + 2, int(right * across - left) + margin + 2
    return compose(pose, (1 / across, 0.0, left / across, top / across)), rows, columns


@kernel
def describe(grid: CellGrid, points: np.ndarray, side: int, out: np.ndarray) -> None:
    """Write, for each point in turn, the `side` x `side` cells around it as a vector of length 1 at most.

    `side` is even, and the grid is larger. The cells are interpolated, divided by their sum, and square-rooted.
    """
    cells, to_cells, contrast = grid
    rows, columns = cells.shape[0], cells.shape[1]
    stride, line, half = columns * CHANNELS, side * CHANNELS, (side - 1) / 2
    for i in range(len(points)):
        x, y = map_point(to_cells, points[i, 0], points[i, 1])
        x, y = clamp(x - half, 0.0, columns - side - 0.001), clamp(y - half, 0.0, rows - side - 0.001)
        across, down = splat(x - int(x), LANES), splat(y - int(y), LANES)
        summed, first = splat(0, LANES), i * side * line
        for column in range(0, line, LANES):
            at = int(y) * stride + int(x) * CHANNELS + column
            upper = load(cells, at, LANES)
            upper += (load(cells, at + CHANNELS, LANES) - upper) * across
            for row in range(side):
                at += stride
                lower = load(cells, at, LANES)
                lower += (load(cells, at + CHANNELS, LANES) - lower) * across
                pair = maximum(upper + (lower - upper) * down, 0)
                store(out, first + row * line + column, sqrt(pair))
                summed += pair
                upper = lower
        scale = splat(1 / np.sqrt(total(summed) + FAINT * contrast * side * side + 1e-30), LANES)
        for at in range(first, first + side * line, LANES):
            store(out, at, load(out, at, LANES) * scale)


@kernel
def halve(grid: CellGrid) -> CellGrid:
    """The same grid with cells twice as large."""
    cells, to_cells, contrast = grid
    rows, columns, stride = cells.shape[0] // 2, cells.shape[1] // 2, cells.shape[1] * CHANNELS
    larger = np.empty((rows, columns, CHANNELS), np.float32)
    for row in range(rows):
        for column in range(columns):
            at = 2 * (row * stride + column * CHANNELS)
            upper = load(cells, at, CHANNELS) + load(cells, at + CHANNELS, CHANNELS)
            lower = load(cells, at + stride, CHANNELS) + load(cells, at + stride + CHANNELS, CHANNELS)
            store(larger, (row * columns + column) * CHANNELS, upper + lower)
    return larger, compose((0.5, 0.0, -0.25, -0.25), to_cells), 4 * contrast
