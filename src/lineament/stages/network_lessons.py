"""Endless variations of the training objects, as a network will meet them: misplaced, bent, relit and covered."""

from typing import NamedTuple

import numpy as np

from lineament.compiled import kernel
from lineament.imaging.convolution import cut_patches
from lineament.imaging.sampling import clamp, reduce, resample
from lineament.shapes.similarity import align, as_complex, as_points, fit_poses
from lineament.simd import bilinear, load, maximum, minimum, ramp, sqrt, store
from lineament.stages.examples import Examples
from lineament.stages.network import middle

CELL = 8
"""A warp is bilinear between the nodes of a lattice, which are this many of the frame's pixels apart."""
BENDING_MODES, BENDING, RIPPLE, SHEAR = 20, 0.5, 0.005, 0.035
COVERED = 0.35
"""The share of lessons in which other image content hides a part of the object."""
BLANKED, GHOST = 0.3, 0.6
"""The most of a lesson's patches that are blank, and the strongest that another image shows through."""


class Design(NamedTuple):
    """A network, and the starts from which it learns."""

    local: bool
    size: float
    side: int
    convolutions: tuple[tuple[int, int, int], ...]
    """The window, stride and channels of each."""
    error: float
    """The usual error of a start, in object sizes."""
    batch: int
    steps: int


class Batch(NamedTuple):
    patches: np.ndarray
    """(batch, patches, side, side)"""
    steps: np.ndarray
    """(batch, n, 2): from the start to the truth, in the object's frame."""
    weights: np.ndarray
    """(batch, n): zero for a point that has no label."""


class Lessons:
    """Points are complex here, and lie in the frame of the start's pose unless they are said not to."""

    def __init__(self, examples: Examples, design: Design, mean: np.ndarray) -> None:
        self.examples, self.design, self.mean = examples, design, mean
        self.factors, self.shifts = fit_poses(mean, examples.shapes)
        self.shapes = as_complex(align(examples.shapes, mean))
        self.middle = complex(*middle(mean))
        reach = abs(as_points(self.shapes - self.middle)).max() + 0.15 if design.local else 0
        half = int(reach * design.size + design.side / 2) // CELL + 1
        line = np.arange(-half, half + 1) * CELL / design.size
        self.nodes = line + 1j * line[:, None] + self.middle
        self.warps = self._warps()
        self.nearby = _bell(as_complex(mean), as_complex(mean), 0.12)
        self.nearby /= np.linalg.norm(self.nearby, axis=0)
        self.noise = np.random.default_rng(0).standard_normal(2 * (len(line) * CELL) ** 2, np.float32)

    def _warps(self) -> np.ndarray:
        """(warps, nodes, 2) displacements, to be mixed with weights of variance 1."""
        nodes, mean, model = self.nodes.ravel(), as_complex(self.mean), self.examples.shape_model
        modes = as_complex(model.modes[:BENDING_MODES]) * np.sqrt(model.variances[:BENDING_MODES, None])
        among, beyond = (_bell(mean, places, 0.5) + 0.2 * _bell(mean, places, 0.15) for places in (mean, nodes))
        bends = np.linalg.solve(among + 0.01 * np.eye(len(mean)), modes.T).T @ beyond
        # Objects that vary much would be folded over by their own modes.
        bending = min(BENDING, 0.035 / np.sqrt(model.variances.sum() / len(mean) + 1e-12))
        line = np.linspace(-0.6, 0.6, 5)
        ripples = _bell((line + 1j * line[:, None]).ravel() + self.middle, nodes, 0.18)
        others = np.vstack([RIPPLE * ripples, SHEAR * nodes.conj()])
        return as_points(np.vstack([bending * bends, others, 1j * others])).astype(np.float32)

    def batch(self, among: np.ndarray, rng: np.random.Generator) -> Batch:
        """Lessons on random objects among those that have the given indices, made hard to learn by heart.

        A local network sees blends of two objects from like starts: new objects, whose labels' errors are averaged.
        """
        seed, count = rng.integers(2**62), self.design.batch
        patches, steps, weights = self.plain(among, np.random.default_rng(seed))
        if self.design.local:
            other = self.plain(rng.permutation(among), np.random.default_rng(seed))
            share = rng.random((count, 1, 1), np.float32) / 2
            steps, weights = steps + share * (other.steps - steps), np.minimum(weights, other.weights)
            share = share[..., None]
            is_shown = rng.random((*patches.shape[:2], 1, 1)) > BLANKED * rng.random(share.shape)
            gain = is_shown / np.sqrt(1 - 1.2 * share * (1 - share))  # blending loses contrast
            return Batch(patches * (gain * (1 - share)) + other.patches * (gain * share), steps, weights)
        ghost = GHOST * rng.random((count, 1, 1, 1), np.float32) ** 2
        return Batch((patches + ghost * np.roll(patches, 1, 0).swapaxes(2, 3)) / np.sqrt(1 + ghost**2), steps, weights)

    def plain(self, among: np.ndarray, rng: np.random.Generator) -> Batch:
        """Lessons that show one object each."""
        design, count = self.design, self.design.batch
        chosen = rng.choice(among, count)
        if design.local:
            levels = np.exp(rng.normal(0, 0.55, (count, 1)).clip(-2, 1.5))
            scale_and_roll, shift = (0.45 * design.error,) * 2, 0.33 * design.error
        else:  # the first pass starts from any box, and the others from the first's result
            levels = rng.choice([1.1, 0.6, 0.25, 0.25], (count, 1))
            scale_and_roll, shift = (0.14, 0.35), 0.1
        factors = np.exp(levels * as_complex(rng.normal(0, scale_and_roll, (count, 1, 2))))
        shifts = levels * shift * _normal(rng, count, 1)
        mixed = np.tensordot(rng.standard_normal((count, len(self.warps)), np.float32), self.warps, 1)
        lattices = (self.nodes.ravel() + as_complex(mixed)) * factors + shifts  # in each object's own frame
        truths = self._undo(lattices, self.shapes[chosen], factors, shifts)
        starts = self._starts(truths, levels, rng) if design.local else as_complex(self.mean)
        centres = starts if design.local else np.full((count, 1), self.middle)
        corners = as_points((centres - self.nodes[0, 0]) * design.size) - (design.side - 1) / 2
        lattices = as_points(lattices * self.factors[chosen] + self.shifts[chosen]).reshape(count, *self.nodes.shape, 2)
        patches = self._patches(chosen, lattices, corners, among, rng)
        weights = self.examples.known[chosen] / np.sqrt(levels)
        return Batch(patches, as_points(truths - starts).astype(np.float32), weights.astype(np.float32))

    def _undo(self, lattices: np.ndarray, shapes: np.ndarray, factors: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """The points that the lattices take to `shapes`."""
        nodes = ((shapes - shifts) / factors - self.nodes[0, 0]) * (self.design.size / CELL)
        _solve_lattices(lattices.reshape(-1, *self.nodes.shape), shapes, factors * (CELL / self.design.size), nodes)
        return nodes * (CELL / self.design.size) + self.nodes[0, 0]

    def _starts(self, truths: np.ndarray, levels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """What an earlier stage might give: likely shapes, which know the large modes better than the small ones."""
        model, error = self.examples.shape_model, self.design.error * levels
        deviations = np.sqrt(model.variances)
        shares = deviations**0.25 / np.sqrt((deviations**0.5).sum() / len(self.mean))
        lost = np.minimum(0.8 * error * shares / deviations, 0.95) ** 2
        offsets = (align(as_points(truths), self.mean) - self.mean).reshape(len(truths), -1)
        modes = model.modes.reshape(-1, self.mean.size)
        weights = offsets @ modes.T * (1 - lost) + rng.normal(0, deviations * np.sqrt(lost * (1 - lost)))
        noise = 0.12 * error * (_normal(rng, *truths.shape) @ self.nearby) + 0.001 * _normal(rng, *truths.shape)
        return as_complex(self.mean + (weights @ modes).reshape(len(truths), -1, 2)) + noise

    def _patches(
        self, chosen: np.ndarray, lattices: np.ndarray, corners: np.ndarray, among: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        side, size, count = self.design.side, self.design.size, len(chosen)
        last = len(self.nodes) - 1
        firsts = (corners.min(1) // CELL).clip(0, last - side // CELL - 1).astype(int)
        ends = ((corners.max(1) + side) // CELL + 1).clip(firsts + side // CELL + 1, last).astype(int) + 1
        corners = corners - CELL * firsts[:, None]
        shrinking = abs(as_complex(lattices[:, 0, -1] - lattices[:, 0, 0])) / (last * CELL)
        octaves = np.rint(np.log2(shrinking) + rng.uniform(-0.3, 0.4, count) + (rng.random(count) < 0.1))
        # Blur, gamma, the slope of the light in x and y, its offset and strength, and noise.
        looks = rng.uniform((-0.1, -0.8, -4, -4, -1, 0, 0), (0.22, 0.8, 4, 4, 1, 0.7, 0.17), (count, 7))
        noise_starts, covered = rng.integers(len(self.noise) // 2, size=count), rng.random(count) < COVERED
        patches = np.empty((count, corners.shape[1], side, side), np.float32)
        for i, ((left, top), (right, bottom)) in enumerate(zip(firsts.tolist(), ends.tolist(), strict=True)):
            source = self.examples.sources[chosen[i]]
            factor = 2 ** max(0, min(int(octaves[i]), min(source.shape[:2]).bit_length() - 1))
            frame = _render(source, factor, lattices[i, top:bottom, left:right].copy())
            if covered[i]:
                other = among[rng.integers(len(among))]
                height, width = (rng.uniform(0.15, 0.65, 2) * size).astype(int).tolist()
                turn, place = abs(self.factors[other, 0]) * np.exp(7j * rng.random()), complex(*rng.normal(0, 0.6, 2))
                origin = self.shifts[other, 0] + turn * place
                pose = turn.real / size, turn.imag / size, origin.real, origin.imag
                cover = resample(self.examples.sources[other], pose, height, width)[:, :width].copy()
                _cover(frame, cover, rng.random(5))
            _relight(frame, looks[i], self.noise[noise_starts[i] :])
            patches[i] = cut_patches(frame, corners[i], side).reshape(-1, side, side)
        return patches


def _normal(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return as_complex(rng.standard_normal((*shape, 2)))


def _bell(centres: np.ndarray, places: np.ndarray, width: float) -> np.ndarray:
    return np.exp(-0.5 * (abs(centres[:, None] - places) / width) ** 2)


@kernel
def _solve_lattices(lattices: np.ndarray, targets: np.ndarray, slopes: np.ndarray, places: np.ndarray) -> None:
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
def _render(source: np.ndarray, factor: int, lattice: np.ndarray) -> np.ndarray:
    """The frame whose nodes lie at `lattice` in the source, with its grey levels stretched from 0 to 1."""
    lattice = (lattice + 0.5) / factor - 0.5
    last_x, last_y = source.shape[1] // factor - 1.0, source.shape[0] // factor - 1.0
    left, top = int(clamp(lattice[:, :, 0].min(), 0.0, last_x)), int(clamp(lattice[:, :, 1].min(), 0.0, last_y))
    width = int(clamp(lattice[:, :, 0].max() + 1, float(left), last_x)) - left
    height = int(clamp(lattice[:, :, 1].max() + 1, float(top), last_y)) - top
    reduced = reduce(source, factor, left, top, height + 1, width + 1)
    frame = np.empty(((lattice.shape[0] - 1) * CELL, (lattice.shape[1] - 1) * CELL), np.float32)
    along, darkest, lightest = ramp(CELL) / CELL, ramp(CELL) + np.inf, ramp(CELL) - np.inf
    for row in range(lattice.shape[0] - 1):
        for column in range(lattice.shape[1] - 1):
            a, b = lattice[row, column], lattice[row, column + 1]
            c, d = lattice[row + 1, column], lattice[row + 1, column + 1]
            xs, ys = along * (b[0] - a[0]) + (a[0] - left), along * (b[1] - a[1]) + (a[1] - top)
            x_step = (along * (d[0] - c[0]) + (c[0] - left) - xs) / CELL
            y_step = (along * (d[1] - c[1]) + (c[1] - top) - ys) / CELL
            for line in range(CELL):
                x, y = minimum(maximum(xs + x_step * line, 0), width), minimum(maximum(ys + y_step * line, 0), height)
                grey = bilinear(reduced, x, y)
                darkest, lightest = minimum(grey, darkest), maximum(grey, lightest)
                store(frame, (row * CELL + line) * frame.shape[1] + column * CELL, grey)
    extremes = np.empty(2 * CELL, np.float32)
    store(extremes, 0, darkest)
    store(extremes, CELL, lightest)
    low, gain = extremes.min(), 1 / (extremes.max() - extremes.min() + 1e-3)
    for at in range(0, frame.size, CELL):
        store(frame, at, (load(frame, at, CELL) - low) * gain)
    return frame


@kernel
def _cover(frame: np.ndarray, cover: np.ndarray, chance: np.ndarray) -> None:
    """Lay a rectangle or an ellipse of `cover` on the frame. Five numbers from 0 to 1 choose its place and look."""
    height, width = cover.shape
    top = int((0.1 + 0.8 * chance[0]) * frame.shape[0]) - height // 2
    left = int((0.1 + 0.8 * chance[1]) * frame.shape[1]) - width // 2
    low, contrast = cover.min(), 0.2 + 0.8 * chance[2]
    gain, offset = contrast / (cover.max() - low + 1e-3), (1 - contrast) * chance[3]
    for y in range(max(0, -top), min(height, frame.shape[0] - top)):
        for x in range(max(0, -left), min(width, frame.shape[1] - left)):
            if chance[4] < 0.5 or (2 * y / height - 1) ** 2 + (2 * x / width - 1) ** 2 < 1:
                frame[top + y, left + x] = (cover[y, x] - low) * gain + offset


@kernel
def _relight(frame: np.ndarray, look: np.ndarray, noise: np.ndarray) -> None:
    """Blur or sharpen, bend the grey scale, cast a soft shadow, and add noise."""
    blur, gamma, slope_x, slope_y, offset, strength, grain = look
    height, width = frame.shape
    plain = frame.copy()
    for row in range(height):
        above, below = (-width if row > 0 else 0), (width if row < height - 1 else 0)
        for column in range(0, width, CELL):
            at = row * width + column
            grey = load(plain, at, CELL)
            around = load(plain, at + above, CELL) + load(plain, at + below, CELL)
            around += load(plain, max(at - 1, 0), CELL) + load(plain, min(at + 1, frame.size - CELL), CELL)
            grey += (around - grey * 4) * blur
            grey += grey * (1 - grey) * gamma
            light = (ramp(CELL) + (column - width / 2)) * (slope_x / width) + ((row / height - 0.5) * slope_y + offset)
            grey += grey * strength * light / sqrt(light * light + 1)
            store(frame, at, grey + load(noise, at, CELL) * (grain * grain))
