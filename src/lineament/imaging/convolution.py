"""Small convolutional networks on patches: one kernel, driven by a table of layers.

Activations are (patches, side, side, channels), and no layer pads, so a dense layer is a convolution as wide as its
input. Weights and inputs are rounded to 16 bits, which halves the memory and doubles the rate of multiplying.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from lineament import simd
from lineament.compiled import kernel
from lineament.imaging.sampling import LANES, clamp
from lineament.records import Record, _aligned_copy
from lineament.simd import floor, load, maximum, splat, store, total

BLOCK = 6
"""Places computed together. Their sums fill 12 of the 16 registers of AVX2."""
CONTRAST_FLOOR = 0.05
"""The share of all patches' variance that is added to each one's, so that a blank patch stays blank."""
LARGEST_WEIGHT = 4095
_SHORT, _SUMS = ir.IntType(16), ir.VectorType(simd.INDEX, LANES)


@dataclass(frozen=True, eq=False)
class Layer(Record):
    weights: np.ndarray
    """(1 or patches, side, side, inputs, outputs) int16: shared by the patches, or each one's own."""
    unit: float
    biases: np.ndarray
    """(1 or patches, outputs) float32."""
    stride: int
    rectified: bool

    @staticmethod
    def rounded(weights: np.ndarray, biases: np.ndarray, stride: int, rectified: bool) -> "Layer":
        unit = float(abs(weights).max()) / LARGEST_WEIGHT or 1.0
        return Layer(np.rint(weights / unit).astype(np.int16), unit, biases.astype(np.float32), stride, rectified)

    def check(self) -> None:
        _, height, width, _, outputs = self.require_array("weights", np.int16, None, None, None, None, None)
        self.require_array("biases", np.float32, None, outputs)
        self.require(self.weights.size and height == width, "a square kernel")
        self.require(isinstance(self.stride, int) and 1 <= self.stride <= height, "a stride within its kernel")


class Program(NamedTuple):
    """Layers as `run` reads them."""

    table: np.ndarray
    places: np.ndarray
    """Where in a layer's input each of its windows starts."""
    weights: np.ndarray
    numbers: np.ndarray
    """Each layer's unit, its largest whole input, its lowest output, and its biases."""


def assemble(owner: Record, layers: Sequence[Layer], patches: int, side: int, channels: int) -> Program:
    """The program that takes patches to one vector each, with its length rounded up to `LANES`.

    Layers that do not fit each other are refused in the name of their owner.
    """
    table = []
    places: list[np.ndarray] = []
    weights: list[np.ndarray] = []
    numbers: list[np.ndarray] = []
    for layer in layers:
        owner.require(isinstance(layer, Layer), "layers")
        groups, window, _, inputs, outputs = layer.weights.shape
        owner.require(
            inputs == channels and window <= side and window * inputs % 2 == 0, "each layer to fit the one before"
        )
        steps = np.arange(0, side - window + 1, layer.stride)
        owners = (1, patches) if len(steps) == 1 else (1,)
        owner.require(groups in owners and len(layer.biases) in owners, "weights for all patches, or for each")
        starts = ((np.arange(patches)[:, None, None] * side + steps[:, None]) * side + steps).ravel() * inputs
        spare = -outputs % LANES
        channels = outputs + spare
        table.append(
            [
                *(sum(map(len, parts)) for parts in (places, weights, numbers)),
                *(len(starts), window, window * inputs // 2, side * inputs, channels),
                *(int(groups > 1) * window * window * inputs * channels, int(len(layer.biases) > 1) * channels),
            ]
        )
        matrices = np.pad(layer.weights.reshape(groups, -1, outputs), ((0, 0), (0, 0), (0, spare)))
        places.append(starts)
        weights.append(matrices.reshape(groups, -1, 2, channels // LANES, LANES).transpose(0, 3, 1, 4, 2).ravel())
        biases = np.pad(layer.biases, ((0, 0), (0, spare))).ravel()
        largest = min(32_000, 2e9 // (abs(matrices.astype(np.int32)).sum(1).max() + 1))  # no sum can overflow
        numbers.append(np.concatenate([[layer.unit, largest, 0 if layer.rectified else -np.inf], biases]))
        side = len(steps)
    owner.require(table and side == 1, "layers that end in one vector a patch")
    columns = ([table], np.int64), (places, np.int32), (weights, np.int16), (numbers, np.float32)
    return Program(*(_aligned_copy(np.concatenate(parts, dtype=kind)) for parts, kind in columns))


@simd.instruction
def _store_whole(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write a vector of whole numbers into an int16 array."""

    def emit(context: Any, builder: Any, sig: Any, values: Any) -> None:
        whole = builder.trunc(builder.fptosi(values[2], _SUMS), ir.VectorType(_SHORT, LANES))
        builder.store(whole, simd.address(context, builder, array, values[0], values[1], whole.type), align=1)

    return types.void(array, types.intp, vector), emit


@simd.instruction
def _dot_products(typing: Any, x: Any, places: Any, weights: Any, cursor: Any, window: Any, count: Any) -> Any:
    """A vector of `LANES` outputs for each of `count` places.

    `cursor` has the index of the first place and of the first weight. `window` has a window's rows, the pairs of
    inputs in a row, and the step between rows. Products are added in pairs, which x86 does in one instruction.
    """
    result = types.UniTuple(simd.Vector(LANES), count.literal_value)
    pairs, wide = ir.VectorType(_SHORT, 2 * LANES), ir.VectorType(simd.INDEX, 2 * LANES)

    def emit(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        def read(argument: int, offset: Any, kind: Any) -> Any:
            return builder.load(
                simd.address(context, builder, sig.args[argument], values[argument], offset, kind), align=1
            )

        place, weight = cgutils.unpack_tuple(builder, values[3])
        rows, length, row_step = cgutils.unpack_tuple(builder, values[4])
        index = place.type
        starts = [builder.sext(read(1, builder.add(place, index(i)), simd.INDEX), index) for i in range(len(result))]
        sums = [cgutils.alloca_once_value(builder, _SUMS(None)) for _ in starts]
        with cgutils.for_range(builder, rows) as row, cgutils.for_range(builder, length) as pair:
            number = builder.add(builder.mul(row.index, length), pair.index)
            column = builder.sext(read(2, builder.add(weight, builder.mul(number, index(2 * LANES))), pairs), wide)
            offset = builder.add(builder.mul(row.index, row_step), builder.mul(pair.index, index(2)))
            for start, cell in zip(starts, sums, strict=True):
                inputs = builder.insert_element(_SUMS(None), read(0, builder.add(start, offset), simd.INDEX), index(0))
                inputs = builder.bitcast(simd.shuffle(builder, inputs, inputs, [0] * LANES), pairs)
                products = builder.mul(column, builder.sext(inputs, wide))
                halves = (simd.shuffle(builder, products, products, range(first, 2 * LANES, 2)) for first in (0, 1))
                builder.store(builder.add(builder.load(cell), builder.add(*halves)), cell)
        floats = [builder.sitofp(builder.load(cell), ir.VectorType(simd.FLOAT, LANES)) for cell in sums]
        return context.make_tuple(builder, result, floats)

    return result(x, places, weights, cursor, window, count), emit


@kernel
def run(table: np.ndarray, places: np.ndarray, weights: np.ndarray, numbers: np.ndarray, x: np.ndarray) -> np.ndarray:
    """A program's flat output for a flat input."""
    peaks = np.empty(LANES, np.float32)
    for layer in range(len(table)):
        first_place, first_weight, first_number = table[layer, 0], table[layer, 1], table[layer, 2]
        count, window = table[layer, 3], (table[layer, 4], table[layer, 5], table[layer, 6])
        outputs, weight_step, bias_step = table[layer, 7], table[layer, 8], table[layer, 9]
        unit, largest, lowest = numbers[first_number], numbers[first_number + 1], numbers[first_number + 2]
        peak = splat(1e-20, LANES)
        for at in range(0, len(x), LANES):
            peak = maximum(maximum(load(x, at, LANES), 0 - load(x, at, LANES)), peak)
        store(peaks, 0, peak)
        gain = largest / peaks[0]
        for lane in range(LANES):
            gain = gain if gain * peaks[lane] <= largest else largest / peaks[lane]
        whole = np.empty(len(x), np.int16)
        for at in range(0, len(x), LANES):
            _store_whole(whole, at, floor(maximum(load(x, at, LANES) * gain + 0.5, -largest)))
        x, unit, place = np.empty(count * outputs, np.float32), unit / gain, 0
        while place < count:
            together = weight_step == 0 and count >= BLOCK
            place = count - BLOCK if together and place > count - BLOCK else place
            for channel in range(0, outputs, LANES):
                cursor = first_place + place, first_weight + place * weight_step + 2 * channel * window[0] * window[1]
                to, bias = place * outputs + channel, first_number + 3 + place * bias_step + channel
                if together:
                    for sums in _dot_products(whole, places, weights, cursor, window, BLOCK):
                        store(x, to, maximum(sums * unit + load(numbers, bias, LANES), lowest))
                        to, bias = to + outputs, bias + bias_step
                else:
                    sums = _dot_products(whole, places, weights, cursor, window, 1)[0]
                    store(x, to, maximum(sums * unit + load(numbers, bias, LANES), lowest))
            place += BLOCK if together else 1
    return x


@kernel
def cut_patches(frame: np.ndarray, corners: np.ndarray, side: int) -> np.ndarray:
    """Flat patches with their top left pixels at (n, 2) `corners`, each with its brightness and contrast taken out.

    `side` is a multiple of `LANES`, and less than the frame's height and width.
    """
    height, width = frame.shape
    count, area = len(corners), side * side
    patches = np.empty(count * area, np.float32)
    variances, least = np.empty(count, np.float32), 1e-36
    for i in range(count):
        x, y = clamp(corners[i, 0], 0.0, width - side - 1e-6), clamp(corners[i, 1], 0.0, height - side - 1e-6)
        across, down = x - int(x), y - int(y)
        sums = squares = splat(0, LANES)
        for row in range(side):
            for column in range(0, side, LANES):
                at = (int(y) + row) * width + int(x) + column
                upper, lower = load(frame, at, LANES), load(frame, at + width, LANES)
                upper += (load(frame, at + 1, LANES) - upper) * across
                lower += (load(frame, at + width + 1, LANES) - lower) * across
                upper += (lower - upper) * down
                sums += upper
                store(patches, i * area + row * side + column, upper)
        mean = total(sums) / area
        for at in range(i * area, (i + 1) * area, LANES):
            centred = load(patches, at, LANES) - mean
            squares += centred * centred
            store(patches, at, centred)
        variances[i] = total(squares) / area
        least += (CONTRAST_FLOOR * variances[i] + 1e-9 * mean * mean) / count  # rounding errors are no contrast
    for i in range(count):
        gain = 1 / np.sqrt(variances[i] + least)
        for at in range(i * area, (i + 1) * area, LANES):
            store(patches, at, load(patches, at, LANES) * gain)
    return patches
