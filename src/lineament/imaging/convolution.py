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

from lineament.core import simd
from lineament.core.kernels import clamp, kernel
from lineament.core.matrices import padded
from lineament.core.records import Record, aligned_copy
from lineament.core.simd import LANES, floor, load, maximum, splat, store, total

BLOCK = 6
"""Windows computed together. Their sums fill 12 of the 16 registers of AVX2."""
CONTRAST_FLOOR = 0.05
"""The share of all patches' variance that is added to each one's, so that a blank patch stays blank."""
LARGEST_WEIGHT = 4095
"""Of a rounded weight. Larger ones would leave too few of a sum's 32 bits for the inputs."""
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
        self.require_range("stride", range(1, height + 1))


_LAYER = np.dtype(
    [
        ("first_window", np.int64),  # where the layer's part of each of the program's arrays begins
        ("first_weight", np.int64),
        ("first_bias", np.int64),
        ("windows", np.int64),  # in all patches together
        ("window_rows", np.int64),
        ("row_pairs", np.int64),  # pairs of inputs in a window's row
        ("row_stride", np.int64),
        ("output_channels", np.int64),
        ("weight_stride", np.int64),  # from one window to the next; 0 where they share
        ("bias_stride", np.int64),
        ("weight_unit", np.float32),
        ("input_limit", np.float32),  # the largest whole input with which no sum overflows
        ("output_floor", np.float32),  # 0 for a rectifier
    ],
    align=True,
)


class Program(NamedTuple):
    """Layers as `run` reads them."""

    layers: np.ndarray
    window_starts: np.ndarray
    """Where in a layer's input each of its windows starts."""
    weights: np.ndarray
    biases: np.ndarray


def assemble(owner: Record, layers: Sequence[Layer], patches: int, side: int, channels: int) -> Program:
    """The program that takes patches to one vector each, with its length rounded up to `LANES`.

    Layers that do not fit each other are refused in the name of their owner.
    """
    rows = []
    starts, weights, biases = arrays = [[np.empty(0, kind)] for kind in (np.int32, np.int16, np.float32)]
    for layer in layers:
        groups, window, _, inputs, outputs = layer.weights.shape
        owner.require(inputs == channels and window <= side and window * inputs % 2 == 0, "layers that fit each other")
        steps = np.arange(0, side - window + 1, layer.stride)
        allowed = (1, patches) if len(steps) == 1 else (1,)
        owner.require(groups in allowed and len(layer.biases) in allowed, "weights for all patches, or for each")
        channels = padded(outputs)
        matrices = np.pad(layer.weights.reshape(groups, -1, outputs), ((0, 0), (0, 0), (0, channels - outputs)))
        firsts = [sum(map(len, parts)) for parts in arrays]
        geometry = patches * len(steps) ** 2, window, window * inputs // 2, side * inputs, channels
        strides = (groups > 1) * matrices[0].size, (len(layer.biases) > 1) * channels
        input_limit = min(32_000, 2e9 // (abs(matrices.astype(np.int32)).sum(1).max() + 1))
        rows.append((*firsts, *geometry, *strides, layer.unit, input_limit, 0 if layer.rectified else -np.inf))
        starts.append(((np.arange(patches)[:, None, None] * side + steps[:, None]) * side + steps).ravel() * inputs)
        weights.append(matrices.reshape(groups, -1, 2, channels // LANES, LANES).transpose(0, 3, 1, 4, 2).ravel())
        biases.append(np.pad(layer.biases, ((0, 0), (0, channels - outputs))).ravel())
        side = len(steps)
    owner.require(rows and side == 1, "layers that end in one vector a patch")
    return Program(np.array(rows, _LAYER), *(aligned_copy(np.concatenate(a, dtype=a[0].dtype)) for a in arrays))


@simd.instruction
def _store_whole(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write a vector of whole numbers into an int16 array."""

    def emit(context: Any, builder: Any, sig: Any, values: Any) -> None:
        whole = builder.trunc(builder.fptosi(values[2], _SUMS), ir.VectorType(_SHORT, LANES))
        builder.store(whole, simd.address(context, builder, array, values[0], values[1], whole.type), align=1)

    return types.void(array, types.intp, vector), emit


@simd.instruction
def _dot_products(typing: Any, x: Any, window_starts: Any, weights: Any, cursor: Any, window: Any, count: Any) -> Any:
    """A vector of `LANES` outputs for each of `count` windows.

    `cursor` has the index of the first window and of the first weight. `window` has a window's rows, the pairs of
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

    return result(x, window_starts, weights, cursor, window, count), emit


@kernel
def run(program: Program, x: np.ndarray) -> np.ndarray:
    """A program's flat output for a flat input. For each window w of the input, and each output channel c:

    y[w, c] = max(unit / gain * sum_k round(gain x[w, k]) W[k, c] + bias[c], floor)

    The gain brings the largest input to the layer's limit, so that the sums use all of their 32 bits.
    """
    layers, window_starts, weights, biases = program
    peaks = np.empty(LANES, np.float32)
    for layer in layers:
        window_shape, limit = (layer.window_rows, layer.row_pairs, layer.row_stride), layer.input_limit
        peak = splat(1e-20, LANES)
        for at in range(0, len(x), LANES):
            peak = maximum(maximum(load(x, at, LANES), 0 - load(x, at, LANES)), peak)
        store(peaks, 0, peak)
        gain = limit / peaks[0]
        for lane in range(LANES):
            gain = gain if gain * peaks[lane] <= limit else limit / peaks[lane]
        whole = np.empty(len(x), np.int16)
        for at in range(0, len(x), LANES):
            _store_whole(whole, at, floor(maximum(load(x, at, LANES) * gain + 0.5, -limit)))

        windows, channels, bias_stride, lowest = (
            layer.windows,
            layer.output_channels,
            layer.bias_stride,
            layer.output_floor,
        )
        x, unit, window = np.empty(windows * channels, np.float32), layer.weight_unit / gain, 0
        in_blocks = layer.weight_stride == 0 and windows >= BLOCK
        while window < windows:
            window = windows - BLOCK if in_blocks and window > windows - BLOCK else window
            for channel in range(0, channels, LANES):
                weight = window * layer.weight_stride + 2 * channel * layer.window_rows * layer.row_pairs
                cursor = layer.first_window + window, layer.first_weight + weight
                to, bias = window * channels + channel, layer.first_bias + window * bias_stride + channel
                if in_blocks:
                    for sums in _dot_products(whole, window_starts, weights, cursor, window_shape, BLOCK):
                        store(x, to, maximum(sums * unit + load(biases, bias, LANES), lowest))
                        to, bias = to + channels, bias + bias_stride
                else:
                    sums = _dot_products(whole, window_starts, weights, cursor, window_shape, 1)[0]
                    store(x, to, maximum(sums * unit + load(biases, bias, LANES), lowest))
            window += BLOCK if in_blocks else 1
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
