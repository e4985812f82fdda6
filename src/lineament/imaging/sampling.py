"""Resampling any image into a small grey frame, at a cost that depends on the frame's own part of the image."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from lineament import simd
from lineament.compiled import kernel
from lineament.shapes.similarity import Pose
from lineament.simd import floor, gather_pairs, load, maximum, minimum, pair_sums, ramp, splat, store

LANES = 16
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
def _load_grey(typing: Any, source: Any, pixel: Any, depth: Any) -> Any:
    """The grey levels of 16 adjacent pixels of `depth` bytes each. A level that is not finite reads as 0."""
    floats = ir.VectorType(simd.FLOAT, LANES)

    def emit_kind(builder: Any, pointer: Any, sample: Any, channels: int) -> Any:
        raw = builder.load(builder.bitcast(pointer, ir.VectorType(sample, channels * LANES).as_pointer()), align=1)
        grey = None
        for channel, weight in enumerate(LUMA if channels == 3 else [1.0]):
            plane = simd.shuffle(builder, raw, raw, range(channel, channels * LANES, channels))
            plane = plane if sample == simd.FLOAT else builder.uitofp(plane, floats)
            plane = builder.fmul(plane, floats([weight] * LANES), flags=("contract",))
            grey = plane if grey is None else builder.fadd(grey, plane, flags=("contract",))
        if sample != simd.FLOAT:
            return grey
        is_finite = builder.fcmp_ordered("<", simd.call(builder, "fabs", grey), floats([2.0**100] * LANES))
        return builder.select(is_finite, grey, floats(None))

    def emit(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        pointer = simd.address(context, builder, source, values[0], builder.mul(*values[1:]), ir.IntType(8))
        done, entry = builder.append_basic_block(), builder.block
        switch = builder.switch(values[2], done)
        with builder.goto_block(done):
            grey = builder.phi(floats)
        grey.add_incoming(floats(None), entry)
        for size, sample in ((1, ir.IntType(8)), (2, ir.IntType(16)), (4, simd.FLOAT)):
            for channels in (1, 3):
                builder.position_at_end(builder.append_basic_block())
                switch.add_case(size * channels, builder.block)
                grey.add_incoming(emit_kind(builder, pointer, sample, channels), builder.block)
                builder.branch(done)
        builder.position_at_end(done)
        return grey

    return simd.Vector(LANES)(source, types.intp, types.intp), emit


@kernel
def clamp(value: float, low: float, high: float) -> float:
    """The nearest value in a range; `low` for NaN."""
    value = value if value > low else low
    return value if value < high else high


@kernel
def reduce(source: np.ndarray, factor: int, left: int, top: int, height: int, width: int) -> np.ndarray:
    """Grey means of a source's `factor` x `factor` blocks, for a power of two, from the block (left, top) on.

    The result has a spare row and spare columns of zeros, for readers that take pairs.
    """
    columns, depth = source.shape[1], source.shape[2]
    reduced = np.zeros((height + 1, width + LANES), np.float32)
    line = np.zeros(width * factor + 4 * LANES, np.float32)
    rows = factor if factor < ROWS_AVERAGED else ROWS_AVERAGED
    spacing, first = factor // rows, left * factor
    for y in range(height):
        start = ((top + y) * factor + spacing // 2) * columns
        for x in range(first, first + width * factor, LANES):
            x = x if x < columns - LANES else columns - LANES
            grey = splat(0, LANES)
            for row in range(rows):
                grey += _load_grey(source, start + row * spacing * columns + x, depth)
            store(line, LANES + x - first, grey * (1 / (rows * factor)))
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
            x0, y0 = floor(x), floor(y)
            upper, upper_next = gather_pairs(reduced, y0, x0)
            lower, lower_next = gather_pairs(reduced, y0 + 1, x0)
            upper += (upper_next - upper) * (x - x0)
            lower += (lower_next - lower) * (x - x0)
            store(frame, row * frame.shape[1] + column, upper + (lower - upper) * (y - y0))
    return frame
