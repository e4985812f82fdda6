"""Feature planes whose contrast is normalised around every cell, so that one filter can slide across them.

A plane's cell (column, row) is centred on `to_image` of that position. Planes are whole vectors wide.
"""

import numpy as np

from lineament.core.kernels import kernel, variable
from lineament.core.matrices import ROW_BLOCK
from lineament.core.simd import LANES, element, load, splat, sqrt, store
from lineament.imaging.orientation import CHANNELS, FAINT, POOL, orientation_cells
from lineament.imaging.sampling import resample
from lineament.shapes.similarity import Pose

RADIUS = 3
"""Contrast is measured this many cells each way."""


@kernel
def local_mean(plane: np.ndarray, radius: int) -> np.ndarray:
    """The mean of the square around each cell of a plane, whose edges go on."""
    rows, columns = plane.shape
    means, line = np.empty((rows, columns), np.float32), np.empty(columns + 2 * radius, np.float32)
    for row in range(rows):
        for column in range(0, columns, LANES):
            summed = splat(0, LANES)
            for other in range(row - radius, row + radius + 1):
                summed += load(plane, min(max(other, 0), rows - 1) * columns + column, LANES)
            store(line, radius + column, summed)
        for step in range(radius):
            line[step], line[radius + columns + step] = line[radius], line[radius + columns - 1]
        for column in range(0, columns, LANES):
            summed = splat(0, LANES)
            for step in range(2 * radius + 1):
                summed += load(line, column + step, LANES)
            store(means, row * columns + column, summed * (1 / (2 * radius + 1) ** 2))
    return means


def grey_planes(source: np.ndarray, to_image: Pose, rows: int, columns: int) -> np.ndarray:
    """(1, rows, columns): grey levels less their local mean, over their local deviation."""
    frame = resample(source, to_image, rows, columns)
    rounding = 1e-5 * float(abs(frame).max())
    frame -= local_mean(frame, RADIUS)
    frame[abs(frame) < rounding] = 0
    deviations = local_mean(abs(frame), RADIUS)
    return (frame / (deviations + (FAINT * deviations.mean() + 1e-30)))[None]


@kernel
def orientation_planes(source: np.ndarray, to_image: Pose, rows: int, columns: int) -> np.ndarray:
    """(8, rows, columns): the square root of each orientation's share of the local contrast."""
    cells, _, contrast = orientation_cells(source, to_image, variable(POOL), rows, columns)
    planes, sums = np.empty((CHANNELS, rows, columns), np.float32), np.empty((rows, columns), np.float32)
    area = rows * columns
    flat = planes.reshape(CHANNELS, area)
    for at in range(0, area, LANES):
        summed = splat(0, LANES)
        for channel in range(CHANNELS):
            for lane in range(LANES):
                flat[channel, np.uintp(at + lane)] = element(cells, (at + lane) * CHANNELS + channel)
        for channel in range(CHANNELS):
            summed += load(planes, channel * area + at, LANES)
        store(sums, at, summed)
    sums = local_mean(sums, variable(RADIUS))
    for at in range(0, area, LANES):
        scale = 1 / (load(sums, at, LANES) + (FAINT * contrast + 1e-30))
        for to in range(at, planes.size, area):
            store(planes, to, sqrt(load(planes, to, LANES) * scale))
    return planes


@kernel
def correlate(planes: np.ndarray, filters: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """(n, 16, 16): each of (n, channels, side, side) filters at 16 x 16 places, from its (x, y) corner on."""
    count, channels, side, _ = filters.shape
    _, rows, columns = planes.shape
    responses = np.empty((count, LANES, LANES), np.float32)
    for i in range(count):
        for row in range(0, LANES, ROW_BLOCK):
            first = second = third = fourth = splat(0, LANES)
            for channel in range(channels):
                for x in range(side):
                    # Going down the filter's column, each row of the plane is read once and serves four responses.
                    at = (channel * rows + corners[i, 1] + row) * columns + corners[i, 0] + x
                    a, b = load(planes, at, LANES), load(planes, at + columns, LANES)
                    c = load(planes, at + 2 * columns, LANES)
                    for y in range(side):
                        d = load(planes, at + (y + 3) * columns, LANES)
                        weight = element(filters, ((i * channels + channel) * side + y) * side + x)
                        first += a * weight
                        second += b * weight
                        third += c * weight
                        fourth += d * weight
                        a, b, c = b, c, d
            to = (i * LANES + row) * LANES
            store(responses, to, first)
            store(responses, to + LANES, second)
            store(responses, to + 2 * LANES, third)
            store(responses, to + 3 * LANES, fourth)
    return responses
