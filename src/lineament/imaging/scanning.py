"""Sliding linear templates over an image's orientation cells, at many sizes."""

import cmath
from collections.abc import Iterator

import numpy as np

from lineament.core.kernels import kernel
from lineament.core.matrices import ROW_BLOCK
from lineament.core.simd import LANES, load, splat, sqrt, store, total
from lineament.imaging.orientation import CHANNELS, FAINT, orientation_cells
from lineament.shapes.boxes import Box
from lineament.shapes.similarity import Pose

SCAN_POOL = 4
"""Samples across a cell."""
SCALE_STEP = 2 ** (1 / 3)
"""Between sizes. A template tolerates half of this either way."""
OVERHANG = 2
"""Windows may reach this many cells beyond the image."""
BAND_CELLS = 60_000
"""A large level is scanned in bands of about this many cells, which bounds the memory."""


def cell_map(source: np.ndarray, to_image: Pose, rows: int, columns: int) -> np.ndarray:
    """(rows, columns, 8) cells, each normalised by the contrast of the 3 x 3 around it."""
    a, b, tx, ty = to_image
    cells, _, contrast = orientation_cells(source, (a, b, tx - a + b, ty - b - a), SCAN_POOL, rows + 2, columns + 2)
    return _normalise(cells, contrast)


def pyramid(
    source: np.ndarray,
    window: tuple[int, int],
    cell_sizes: tuple[float, float],
    turn: float = 0,
    region: Box | None = None,
) -> Iterator[tuple[np.ndarray, Pose]]:
    """Cell maps that between them hold every window of an image, or of a region, with the pose from each to the image.

    Their rows are turned by `turn` radians, and their cells are between two sizes.
    """
    x0, y0, x1, y1 = region or (-0.5, -0.5, source.shape[1] - 0.5, source.shape[0] - 0.5)
    direction, centre, (smallest, largest) = cmath.rect(1, turn), complex(x0 + x1, y0 + y1) / 2, cell_sizes
    along, aside = abs(direction.real), abs(direction.imag)
    width, height = along * (x1 - x0) + aside * (y1 - y0), along * (y1 - y0) + aside * (x1 - x0)
    # Sizes count down from the whole image's, so that an object that fills the frame is met exactly.
    cell = min(height / max(window[0] - 2 * OVERHANG, 1), width / max(window[1] - 2 * OVERHANG, 1))
    while cell * SCALE_STEP**0.5 > smallest:
        if cell <= largest:
            rows, columns = (
                max(round(height / cell) + 2 * OVERHANG, window[0]),
                max(round(width / cell) + 2 * OVERHANG, window[1]),
            )
            band, step = max(BAND_CELLS // columns, window[0]), cell * direction
            for first in range(0, rows - window[0] + 1, band):
                corner = centre + step * complex((1 - columns) / 2, first + (1 - rows) / 2)
                pose = step.real, step.imag, corner.real, corner.imag
                yield cell_map(source, pose, min(band + window[0] - 1, rows - first), columns), pose
        cell /= SCALE_STEP


@kernel
def _normalise(cells: np.ndarray, contrast: float) -> np.ndarray:
    rows, columns, stride = cells.shape[0] - 2, cells.shape[1] - 2, cells.shape[1] * CHANNELS
    out = np.empty((rows, columns, CHANNELS), np.float32)
    for row in range(rows):
        before = here = splat(0, CHANNELS)
        for column in range(columns + 2):
            at = row * stride + column * CHANNELS
            after = (
                load(cells, at, CHANNELS) + load(cells, at + stride, CHANNELS) + load(cells, at + 2 * stride, CHANNELS)
            )
            if column >= 2:
                scale = 9 / (total(before + here + after) + 9 * FAINT * contrast + 1e-30)
                cell = load(cells, at + stride - CHANNELS, CHANNELS)
                store(out, (row * columns + column - 2) * CHANNELS, sqrt(cell * scale))
            before, here = here, after
    return out


@kernel
def correlate(cells: np.ndarray, templates: np.ndarray, biases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best score at each window's top left cell, and the template that gave it.

    Templates are (a multiple of 4, rows, an even number of columns, 8).
    """
    count, height, width, _ = templates.shape
    rows, columns = cells.shape[0] - height + 1, cells.shape[1] - width + 1
    scores, chosen = np.empty((rows, columns), np.float32), np.zeros((rows, columns), np.int64)
    stride, line, size = cells.shape[1] * CHANNELS, width * CHANNELS, height * width * CHANNELS
    for row in range(rows):
        for column in range(columns):
            best, corner = np.float32(-1e30), row * stride + column * CHANNELS
            for block in range(0, count, ROW_BLOCK):
                first = second = third = fourth = splat(0, LANES)
                for y in range(height):
                    for x in range(0, line, LANES):
                        values, at = load(cells, corner + y * stride + x, LANES), block * size + y * line + x
                        first += values * load(templates, at, LANES)
                        second += values * load(templates, at + size, LANES)
                        third += values * load(templates, at + 2 * size, LANES)
                        fourth += values * load(templates, at + 3 * size, LANES)
                number = block
                for score in (total(first), total(second), total(third), total(fourth)):
                    if score + biases[number] > best:
                        best, chosen[row, column] = score + biases[number], number
                    number += 1
            scores[row, column] = best
    return scores, chosen
