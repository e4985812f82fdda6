"""Endless variations of the training objects, as a network will meet them: misplaced, bent, relit and covered."""

from typing import NamedTuple

import numpy as np

from lineament.imaging.convolution import cut_patches
from lineament.imaging.distortions import (
    LATTICE_STEP,
    LEAST_LIGHTING,
    MOST_LIGHTING,
    cover_frame,
    invert_lattices,
    relight,
    render_lattice,
)
from lineament.imaging.sampling import resample
from lineament.shapes.similarity import align, as_complex, as_points, fit_poses
from lineament.stages.examples import Examples
from lineament.stages.network.stage import middle

BENDING_MODES, BENDING, RIPPLE, SHEAR = 20, 0.5, 0.005, 0.035
"""Warps follow so many shape modes by this share of their deviations, and ripple and shear by these object sizes."""
COVERED = 0.35
"""The share of samples in which other image content hides a part of the object."""
BLANKED, GHOST = 0.3, 0.6
"""The most of a sample's patches that are blank, and the strongest that another image shows through."""


class NetworkSpec(NamedTuple):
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


class Augmenter:
    """Points are complex here, and lie in the frame of the start's pose unless they are said not to."""

    def __init__(self, examples: Examples, spec: NetworkSpec, mean: np.ndarray) -> None:
        self.examples, self.spec, self.mean = examples, spec, mean
        self.factors, self.shifts = fit_poses(mean, examples.shapes)
        self.shapes = as_complex(align(examples.shapes, mean))
        self.middle = complex(*middle(mean))
        reach = abs(as_points(self.shapes - self.middle)).max() + 0.15 if spec.local else 0
        half = int(reach * spec.size + spec.side / 2) // LATTICE_STEP + 1
        line = np.arange(-half, half + 1) * LATTICE_STEP / spec.size
        self.nodes = line + 1j * line[:, None] + self.middle
        self.warps = self._warps()
        self.nearby = _bell(as_complex(mean), as_complex(mean), 0.12)
        self.nearby /= np.linalg.norm(self.nearby, axis=0)
        self.noise = np.random.default_rng(0).standard_normal(2 * (len(line) * LATTICE_STEP) ** 2, np.float32)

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
        """Samples of random objects among those that have the given indices, made hard to learn by heart.

        A local network sees blends of two objects from like starts: new objects, whose labels' errors are averaged.
        """
        seed, count = rng.integers(2**62), self.spec.batch
        patches, steps, weights = self.plain(among, np.random.default_rng(seed))
        if self.spec.local:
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
        """Samples that show one object each."""
        spec, count = self.spec, self.spec.batch
        chosen = rng.choice(among, count)
        if spec.local:
            levels = np.exp(rng.normal(0, 0.55, (count, 1)).clip(-2, 1.5))
            scale_and_roll, shift = (0.45 * spec.error,) * 2, 0.33 * spec.error
        else:  # the first pass starts from any box, and the others from the first's result
            levels = rng.choice([1.1, 0.6, 0.25, 0.25], (count, 1))
            scale_and_roll, shift = (0.14, 0.35), 0.1
        factors = np.exp(levels * as_complex(rng.normal(0, scale_and_roll, (count, 1, 2))))
        shifts = levels * shift * _normal(rng, count, 1)
        mixed = np.tensordot(rng.standard_normal((count, len(self.warps)), np.float32), self.warps, 1)
        lattices = (self.nodes.ravel() + as_complex(mixed)) * factors + shifts  # in each object's own frame
        truths = self._undo(lattices, self.shapes[chosen], factors, shifts)
        starts = self._starts(truths, levels, rng) if spec.local else as_complex(self.mean)
        centres = starts if spec.local else np.full((count, 1), self.middle)
        corners = as_points((centres - self.nodes[0, 0]) * spec.size) - (spec.side - 1) / 2
        lattices = as_points(lattices * self.factors[chosen] + self.shifts[chosen]).reshape(count, *self.nodes.shape, 2)
        patches = self._patches(chosen, lattices, corners, among, rng)
        weights = self.examples.known[chosen] / np.sqrt(levels)
        return Batch(patches, as_points(truths - starts).astype(np.float32), weights.astype(np.float32))

    def _undo(self, lattices: np.ndarray, shapes: np.ndarray, factors: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """The points that the lattices take to `shapes`."""
        nodes = ((shapes - shifts) / factors - self.nodes[0, 0]) * (self.spec.size / LATTICE_STEP)
        invert_lattices(
            lattices.reshape(-1, *self.nodes.shape), shapes, factors * (LATTICE_STEP / self.spec.size), nodes
        )
        return nodes * (LATTICE_STEP / self.spec.size) + self.nodes[0, 0]

    def _starts(self, truths: np.ndarray, levels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """What an earlier stage might give: likely shapes, which know the large modes better than the small ones."""
        model, error = self.examples.shape_model, self.spec.error * levels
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
        side, size, count = self.spec.side, self.spec.size, len(chosen)
        last = len(self.nodes) - 1
        firsts = (corners.min(1) // LATTICE_STEP).clip(0, last - side // LATTICE_STEP - 1).astype(int)
        ends = ((corners.max(1) + side) // LATTICE_STEP + 1).clip(firsts + side // LATTICE_STEP + 1, last).astype(
            int
        ) + 1
        corners = corners - LATTICE_STEP * firsts[:, None]
        shrinking = abs(as_complex(lattices[:, 0, -1] - lattices[:, 0, 0])) / (last * LATTICE_STEP)
        octaves = np.rint(np.log2(shrinking) + rng.uniform(-0.3, 0.4, count) + (rng.random(count) < 0.1))
        lightings = rng.uniform(LEAST_LIGHTING, MOST_LIGHTING, (count, len(LEAST_LIGHTING)))
        noise_starts, covered = rng.integers(len(self.noise) // 2, size=count), rng.random(count) < COVERED
        patches = np.empty((count, corners.shape[1], side, side), np.float32)
        for i, ((left, top), (right, bottom)) in enumerate(zip(firsts.tolist(), ends.tolist(), strict=True)):
            source = self.examples.sources[chosen[i]]
            factor = 2 ** max(0, min(int(octaves[i]), min(source.shape[:2]).bit_length() - 1))
            frame = render_lattice(source, factor, lattices[i, top:bottom, left:right].copy())
            if covered[i]:
                other = among[rng.integers(len(among))]
                height, width = (rng.uniform(0.15, 0.65, 2) * size).astype(int).tolist()
                turn, place = abs(self.factors[other, 0]) * np.exp(7j * rng.random()), complex(*rng.normal(0, 0.6, 2))
                origin = self.shifts[other, 0] + turn * place
                pose = turn.real / size, turn.imag / size, origin.real, origin.imag
                cover = resample(self.examples.sources[other], pose, height, width)[:, :width].copy()
                cover_frame(frame, cover, *rng.random(5))
            relight(frame, lightings[i], self.noise[noise_starts[i] :])
            patches[i] = cut_patches(frame, corners[i], side).reshape(-1, side, side)
        return patches


def _normal(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return as_complex(rng.standard_normal((*shape, 2)))


def _bell(centres: np.ndarray, places: np.ndarray, width: float) -> np.ndarray:
    return np.exp(-0.5 * (abs(centres[:, None] - places) / width) ** 2)
