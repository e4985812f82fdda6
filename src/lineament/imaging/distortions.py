"""Kernels that make new pictures of an object: bent along a lattice, covered, and relit."""

import numpy as np

from lineament.core.kernels import clamp, kernel
from lineament.core.simd import bilinear, load, maximum, minimum, ramp, sqrt, store
from lineament.imaging.sampling import reduce

LATTICE_STEP = 8
"""A warp is bilinear between the nodes of a lattice, which are this many of the frame's pixels apart."""
LEAST_LIGHTING, MOST_LIGHTING = (-0.1, -0.8, -4, -4, -1, 0, 0), (0.22, 0.8, 4, 4, 1, 0.7, 0.17)
"""The ranges of blur, gamma, a shadow's slopes along x and y, its offset and strength, and the root of the noise."""


@kernel
def invert_lattices(lattices: np.ndarray, targets: np.ndarray, slopes: np.ndarray, places: np.ndarray) -> None:
    """Improve `places`, which count nodes, until each lattice has the value `targets` there."""
    last = lattices.shape[1] - 1
    for i in range(len(targets)):
        for j in range(targets.shape[1]):
            for _ in range(8):
                x, y = clamp(places[i, j].real, 0.0, last - 1e-6), clamp(places[i, j].imag, 0.0, last - 1e-6)
                column, row = int(x), int(y)
                upper, lower = lattices[i, row, column], lattices[i, row + 1, column]
                upper += (lattices[i, row, column + 1] - upper) * (x - column)
                lower += (lattices[i, row + 1, column + 1] - lower) * (x - column)
                places[i, j] = complex(x, y) + (targets[i, j] - upper - (lower - upper) * (y - row)) / slopes[i, 0]


@kernel
def render_lattice(source: np.ndarray, factor: int, lattice: np.ndarray) -> np.ndarray:
    """The frame whose nodes lie at `lattice` in the source, with its grey levels stretched from 0 to 1."""
    lattice = (lattice + 0.5) / factor - 0.5
    last_x, last_y = source.shape[1] // factor - 1.0, source.shape[0] // factor - 1.0
    left, top = int(clamp(lattice[:, :, 0].min(), 0.0, last_x)), int(clamp(lattice[:, :, 1].min(), 0.0, last_y))
    width = int(clamp(lattice[:, :, 0].max() + 1, float(left), last_x)) - left
    height = int(clamp(lattice[:, :, 1].max() + 1, float(top), last_y)) - top
    reduced = reduce(source, factor, left, top, height + 1, width + 1)
    frame = np.empty(((lattice.shape[0] - 1) * LATTICE_STEP, (lattice.shape[1] - 1) * LATTICE_STEP), np.float32)
    along, darkest, lightest = (
        ramp(LATTICE_STEP) / LATTICE_STEP,
        ramp(LATTICE_STEP) + np.inf,
        ramp(LATTICE_STEP) - np.inf,
    )
    for row in range(lattice.shape[0] - 1):
        for column in range(lattice.shape[1] - 1):
            a, b = lattice[row, column], lattice[row, column + 1]
            c, d = lattice[row + 1, column], lattice[row + 1, column + 1]
            xs, ys = along * (b[0] - a[0]) + (a[0] - left), along * (b[1] - a[1]) + (a[1] - top)
            x_step = (along * (d[0] - c[0]) + (c[0] - left) - xs) / LATTICE_STEP
            y_step = (along * (d[1] - c[1]) + (c[1] - top) - ys) / LATTICE_STEP
            for line in range(LATTICE_STEP):
                x, y = minimum(maximum(xs + x_step * line, 0), width), minimum(maximum(ys + y_step * line, 0), height)
                grey = bilinear(reduced, x, y)
                darkest, lightest = minimum(grey, darkest), maximum(grey, lightest)
                store(frame, (row * LATTICE_STEP + line) * frame.shape[1] + column * LATTICE_STEP, grey)
    extremes = np.empty(2 * LATTICE_STEP, np.float32)
    store(extremes, 0, darkest)
    store(extremes, LATTICE_STEP, lightest)
    low, gain = extremes.min(), 1 / (extremes.max() - extremes.min() + 1e-3)
    for at in range(0, frame.size, LATTICE_STEP):
        store(frame, at, (load(frame, at, LATTICE_STEP) - low) * gain)
    return frame


@kernel
def cover_frame(
    frame: np.ndarray, cover: np.ndarray, down: float, across: float, contrast: float, shade: float, form: float
) -> None:
    """Lay a rectangle or an ellipse of `cover` on the frame. Five numbers from 0 to 1 choose its place and look."""
    height, width = cover.shape
    top = int((0.1 + 0.8 * down) * frame.shape[0]) - height // 2
    left = int((0.1 + 0.8 * across) * frame.shape[1]) - width // 2
    low, contrast = cover.min(), 0.2 + 0.8 * contrast
    gain, offset = contrast / (cover.max() - low + 1e-3), (1 - contrast) * shade
    for y in range(max(0, -top), min(height, frame.shape[0] - top)):
        for x in range(max(0, -left), min(width, frame.shape[1] - left)):
            if form < 0.5 or (2 * y / height - 1) ** 2 + (2 * x / width - 1) ** 2 < 1:
                frame[top + y, left + x] = (cover[y, x] - low) * gain + offset


@kernel
def relight(frame: np.ndarray, lighting: np.ndarray, noise: np.ndarray) -> None:
    """Blur or sharpen, bend the grey scale, cast a soft shadow, and add noise."""
    blur, gamma, slope_x, slope_y, offset, strength, grain = lighting
    height, width = frame.shape
    plain = frame.copy()
    for row in range(height):
        above, below = (-width if row > 0 else 0), (width if row < height - 1 else 0)
        for column in range(0, width, LATTICE_STEP):
            at = row * width + column
            grey = load(plain, at, LATTICE_STEP)
            around = load(plain, at + above, LATTICE_STEP) + load(plain, at + below, LATTICE_STEP)
            around += load(plain, max(at - 1, 0), LATTICE_STEP) + load(
                plain, min(at + 1, frame.size - LATTICE_STEP), LATTICE_STEP
            )
            grey += (around - grey * 4) * blur
            grey += grey * (1 - grey) * gamma
            light = (ramp(LATTICE_STEP) + (column - width / 2)) * (slope_x / width) + (
                (row / height - 0.5) * slope_y + offset
            )
            grey += grey * strength * light / sqrt(light * light + 1)
            store(frame, at, grey + load(noise, at, LATTICE_STEP) * (grain * grain))
