"""Resampling any image into a small grey frame, at a cost that depends on the frame's own part of the image."""

import itertools
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from lineament.core import simd
from lineament.core.kernels import clamp, kernel
from lineament.core.simd import LANES, bilinear, load, maximum, minimum, pair_sums, ramp, store
from lineament.shapes.similarity import Pose

LUMA = 0.299, 0.587, 0.114
ROWS_AVERAGED = 4
"""A block that is taller is averaged over this many of its rows."""


def as_source(pixels: np.ndarray) -> np.ndarray:
    """Contiguous grey or RGB pixels of uint8, uint16 or float32 as (height, width, bytes a pixel), without a copy.

    The last length tells the six kinds apart, so one compiled kernel reads them all.
    """
    if pixels.shape[1] < LANES:
        pixels = pixels[:, np.minimum(np.arange(LANES), pixels.shape[1] - 1)].copy()
    source = pixels.view(np.uint8).reshape(*pixels.shape[:2], -1)
    source.flags.writeable = False
    return source


@simd.instruction
def _average_rows(typing: Any, source: Any, rows: Any, columns: Any, line: Any, weight: Any) -> Any:
    """Write `weight` times the summed grey levels of some rows into `line`, from its 17th element on.

    `rows` is (first, step, count), and `columns` is (first, count). A level that is not finite reads as 0.
    Each kind of pixel gets a loop of its own, as a choice inside the loop costs more than the reading.
    """
    floats = ir.VectorType(simd.FLOAT, LANES)

    def emit(context: Any, builder: Any, sig: Any, values: Any) -> None:
        _, width, depth = cgutils.unpack_tuple(builder, context.make_array(source)(context, builder, values[0]).shape)
        (first_row, step, count), (first, length) = (cgutils.unpack_tuple(builder, value) for value in values[1:3])
        number, weights = width.type, builder.insert_element(floats(None), values[4], simd.INDEX(0))
        weights, last = simd.shuffle(builder, weights, weights, [0] * LANES), builder.sub(width, number(LANES))
        # A short run of each row is read, which the processor's own prefetching does not foresee.
        ahead = builder.mul(builder.mul(step, number(2 * ROWS_AVERAGED)), builder.mul(width, depth))

        def grey(column: Any, sample: Any, channels: int) -> Any:
            stored, summed = ir.VectorType(sample, channels * LANES), cgutils.alloca_once_value(builder, floats(None))
            with cgutils.for_range(builder, count) as loop:
                row = builder.add(first_row, builder.mul(loop.index, step))
                offset = builder.mul(builder.add(builder.mul(row, width), column), depth)
                row_start = simd.address(context, builder, source, values[0], offset, stored)
                raw = builder.load(row_start, align=1)
                simd.prefetch(builder, builder.gep(builder.bitcast(row_start, cgutils.voidptr_t), [ahead]))
                level = None
                for channel, share in enumerate(LUMA if channels == 3 else [1.0]):
                    plane = simd.shuffle(builder, raw, raw, range(channel, stored.count, channels))
                    plane = plane if sample == simd.FLOAT else builder.uitofp(plane, floats)
                    plane = builder.fmul(plane, floats([share] * LANES), flags=simd.FUSE)
                    level = plane if level is None else builder.fadd(level, plane, flags=simd.FUSE)
                builder.store(builder.fadd(builder.load(summed), level), summed)
            level = builder.fmul(builder.load(summed), weights)
            if sample != simd.FLOAT:
                return level
            is_finite = builder.fcmp_ordered("<", simd.call(builder, "fabs", level), floats([2.0**100] * LANES))
            return builder.select(is_finite, level, floats(None))

        for (size, sample), channels in itertools.product(
            {1: ir.IntType(8), 2: ir.IntType(16), 4: simd.FLOAT}.items(), (1, 3)
        ):
            with (
                builder.if_then(builder.icmp_signed("==", depth, number(size * channels))),
                cgutils.for_range_slice(builder, first, builder.add(first, length), number(LANES)) as (column, _),
            ):
                column = builder.select(builder.icmp_signed("<", column, last), column, last)
                to = builder.add(builder.sub(column, first), number(LANES))
                builder.store(
                    grey(column, sample, channels), simd.address(context, builder, line, values[3], to, floats), align=1
                )

    return types.void(source, types.UniTuple(types.intp, 3), types.UniTuple(types.intp, 2), line, types.float32), emit


@kernel
def reduce(source: np.ndarray, factor: int, left: int, top: int, height: int, width: int) -> np.ndarray:
    """Grey means of a source's `factor` x `factor` blocks, for a power of two, from the block (left, top) on.

    The result has a spare row and spare columns of zeros, for readers that take pairs.
    """
    reduced = np.zeros((height + 1, width + LANES), np.float32)
    line = np.zeros(width * factor + 4 * LANES, np.float32)
    rows = factor if factor < ROWS_AVERAGED else ROWS_AVERAGED
    spacing = factor // rows
    for y in range(height):
        first_row = (top + y) * factor + spacing // 2
        _average_rows(source, (first_row, spacing, rows), (left * factor, width * factor), line, 1 / (rows * factor))
        length = width * factor
        while length > width:
            length //= 2
            for x in range(0, length, LANES):
                store(line, LANES + x, pair_sums(load(line, LANES + 2 * x, LANES), load(line, 2 * (LANES + x), LANES)))
        for x in range(0, width, LANES):
            store(reduced, y * reduced.shape[1] + x, load(line, LANES + x, LANES))
    return reduced


@kernel
def resample(source: np.ndarray, pose: Pose, height: int, width: int) -> np.ndarray:
    """The frame whose pixel (x, y) is the source at `pose` of (x, y), with its width rounded up to whole vectors.

    Shrinking averages areas. Beyond the image, its edge goes on.
    """
    a, b, tx, ty = pose
    frame = np.empty((height, (width + LANES - 1) // LANES * LANES), np.float32)
    factor = 1
    while 2 * factor * factor < a * a + b * b and 2 * factor <= source.shape[0] and 2 * factor <= source.shape[1]:
        factor *= 2
    if factor > ROWS_AVERAGED:
        ty -= 0.5  # the rows that are averaged lie that far below their block's centre
    a, b, tx, ty = a / factor, b / factor, (tx + 0.5) / factor - 0.5, (ty + 0.5) / factor - 0.5
    centre_x, centre_y = tx + (a * width - b * height) / 2, ty + (b * width + a * height) / 2
    reach_x, reach_y = (abs(a) * width + abs(b) * height) / 2, (abs(b) * width + abs(a) * height) / 2
    last_x, last_y = source.shape[1] // factor - 1.0, source.shape[0] // factor - 1.0
    left, top = int(clamp(centre_x - reach_x, 0.0, last_x)), int(clamp(centre_y - reach_y, 0.0, last_y))
    right = int(clamp(centre_x + reach_x + 1, float(left), last_x))
    bottom = int(clamp(centre_y + reach_y + 1, float(top), last_y))
    reduced = reduce(source, factor, left, top, bottom - top + 1, right - left + 1)
    for row in range(height):
        for column in range(0, width, LANES):
            columns = ramp(LANES) + column
            x = minimum(maximum(columns * a + (tx - left - b * row), 0), right - left)
            y = minimum(maximum(columns * b + (ty - top + a * row), 0), bottom - top)
            store(frame, row * frame.shape[1] + column, bilinear(reduced, x, y))
    return frame
