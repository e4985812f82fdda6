"""Learning the parts-based Bayesian AAM from descriptors at the true points."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lineament.imaging.orientation import CHANNELS, describe, halve
from lineament.imaging.projection import pad, quantise
from lineament.progress import Progress
from lineament.shapes.ppca import fit_ppca
from lineament.shapes.prior import shape_precision
from lineament.shapes.shape_model import ShapeModel
from lineament.shapes.similarity import as_complex, as_points, fit_pose
from lineament.shapes.spread import Spread
from lineament.stages.appearance import PART, Appearance, Parts, Refinement, view_parts
from lineament.stages.examples import Examples

ACROSS = 48
SIDES = 4, 6
"""Of the coarse and the fine descriptors."""
TEXTURE_MODES = 48
WHITENING = 1.0
"""Before whitening, each part's covariance gets this many times its mean variance on the diagonal."""
NEIGHBOURHOOD = 0.07
MOST_FEATURES = 100_000_000
MOST_SLOPES = 400


class Tuning(NamedTuple):
    iterations: tuple[int, int]
    """Coarse and fine."""
    temper: float = 0.5
    reach: float = 0.04
    """The standard deviation, in object sizes, of the anchor that holds each point."""


JUDGE = Tuning((0, 0))


class Texture(NamedTuple):
    """Both levels' models, each with its J'QJ, and the shape's precision."""

    parts: tuple[Parts, ...]
    hessians: tuple[np.ndarray, ...]
    prior: np.ndarray

    def stage(self, shape_model: ShapeModel, tuning: Tuning) -> Appearance:
        prior, levels, anchor = self.prior, [], tuning.reach**-2
        for parts, hessian, iterations in zip(self.parts, self.hessians, tuning.iterations, strict=True):
            gain = np.linalg.inv(tuning.temper * hessian + prior + anchor * np.eye(len(prior)))
            levels.append(Refinement(parts, iterations, pad(prior), pad(gain), tuning.temper, anchor))
        return Appearance(ACROSS, levels[0], levels[1], Spread.of_covariance(shape_model, gain))


def learn_textures(examples: Examples, folds: Iterable[int], progress: Progress) -> dict[int | None, Texture]:
    """The texture model of all examples, under None, and those without each fold."""
    rng, mean = np.random.default_rng(examples.seed), examples.shape_model.mean
    most = MOST_FEATURES // (len(mean) * CHANNELS * sum(side**2 for side in SIDES))
    examples = examples.select(rng.permutation(len(examples))[:most])
    others = np.linspace(0, len(examples) - 1, MOST_SLOPES).astype(int)
    seeds = rng.integers(2**32, size=len(others))

    def read(index: int, *shifts: np.ndarray | complex) -> list[np.ndarray]:
        """For each level, (shifts, n, descriptor) at the true points moved by so many of that level's cells."""
        points = examples.shapes[index]
        pose = fit_pose(mean, points)
        fine = view_parts(examples.sources[index], pose, points, ACROSS, SIDES[0])
        levels = []
        for view, side, cell in zip((halve(fine), fine), SIDES, (2 / ACROSS, 1 / ACROSS), strict=True):
            levels.append(np.empty((len(shifts), len(mean), side * side * CHANNELS), np.float32))
            for shift, out in zip(shifts, levels[-1], strict=True):
                moved = as_points(as_complex(points) + shift * cell * complex(*pose[:2]))
                describe(view, moved, side, out.reshape(-1))
        return levels

    def read_around(number: int) -> list[np.ndarray]:
        """The slopes along x and y, a cell apart, and descriptors of other places, turned at random."""
        local = np.random.default_rng(seeds[number])
        elsewhere = as_complex(local.normal(0, 8, mean.shape))
        levels = []
        for (right, left, below, above, other), side, across in zip(
            read(others[number], 0.5, -0.5, 0.5j, -0.5j, elsewhere), SIDES, (ACROSS / 2, ACROSS), strict=True
        ):
            other = np.roll(other.reshape(len(mean), -1, CHANNELS), local.integers(CHANNELS), 2).reshape(other.shape)
            levels.append(np.stack([(right - left) * across, (below - above) * across, other]))
        return levels

    progress("Learning the appearance", 0, 1)
    at_truth = zip(*examples.map(lambda index: read(index, 0), range(len(examples))), strict=True)
    around = zip(*examples.map(read_around, range(len(others))), strict=True)
    keys = [None, *folds]
    models: dict[int | None, list[tuple[Parts, np.ndarray]]] = {fold: [] for fold in keys}
    for level, (side, truths, nearby) in enumerate(zip(SIDES, at_truth, around, strict=True)):
        descriptors, nearby = np.stack([truth[0] for truth in truths], 1), np.stack(nearby)
        elsewhere = nearby[:, 2].reshape(-1, nearby.shape[-1])[:: max(len(mean) // 8, 1)]

        def learn(
            fold: int | None, side=side, descriptors=descriptors, nearby=nearby, elsewhere=elsewhere, level=level
        ):  # type: ignore[no-untyped-def]
            kept = examples.folds != fold
            slopes = nearby[kept[others], :2].mean(0).transpose(1, 2, 0)
            return _learn_parts(mean, side, descriptors[:, kept], examples.known[kept].T, slopes, elsewhere, level == 1)

        for fold, model in zip(keys, examples.map(learn, keys), strict=True):
            models[fold].append(model)
        progress("Learning the appearance", level + 1, len(SIDES))

    def texture(fold: int | None) -> Texture:
        kept, (parts, hessians) = examples.folds != fold, zip(*models[fold], strict=True)
        return Texture(
            parts, hessians, shape_precision(examples.shape_model, examples.shapes[kept], examples.folds[kept])
        )

    return dict(zip(keys, examples.map(texture, keys), strict=True))


def _learn_parts(
    mean: np.ndarray,
    side: int,
    descriptors: np.ndarray,
    known: np.ndarray,
    slopes: np.ndarray,
    elsewhere: np.ndarray,
    is_robust: bool,
) -> tuple[Parts, np.ndarray]:
    """From (n, N, d) descriptors, which it overwrites, their (n, d, 2) slopes, and descriptors of other places."""
    from scipy.linalg import cho_factor, cho_solve

    count, samples, length = descriptors.shape
    labelled = known[..., None].astype(np.float32)
    labels = np.maximum(labelled.sum(1, keepdims=True), 1)
    centre = labelled.transpose(0, 2, 1) @ descriptors / labels
    descriptors -= centre
    descriptors *= labelled
    diagonal = np.arange(length)
    covariances = np.stack([part.T @ part for part in descriptors]) / labels
    covariances[:, diagonal, diagonal] += WHITENING * covariances[:, diagonal, diagonal].mean() + 1e-6
    apart = centre[:, 0] - elsewhere.mean(0)
    other_covariance = np.cov(elsewhere.T).astype(np.float32)

    # A part keeps what tells where it is, what varies most, and what tells it from other content.
    filters = np.empty((count, length, PART), np.float32)
    start = np.random.default_rng(0).normal(size=(length, PART - 3)).astype(np.float32)
    for i, covariance in enumerate(covariances):
        varying = start
        for _ in range(4):
            varying = np.linalg.qr(covariance @ (covariance @ varying))[0]
        kept = np.hstack([cho_solve(cho_factor(covariance), slopes[i]), varying]).astype(np.float64)
        kept /= np.linalg.norm(kept, axis=0) + 1e-20
        filters[i, :, :-1] = (
            kept @ np.linalg.inv(np.linalg.cholesky(kept.T @ covariance @ kept + 1e-9 * np.eye(PART - 1))).T
        )
        telling = cho_solve(cho_factor(covariance + other_covariance), apart[i])
        filters[i, :, -1] = telling / np.sqrt(telling @ covariance @ telling + 1e-20)
    weights, units = quantise(filters.transpose(0, 2, 1))
    filters = (weights * units[..., None]).transpose(0, 2, 1)

    textures = (descriptors @ filters).transpose(1, 0, 2).reshape(samples, -1)
    subspace = fit_ppca(textures, min(TEXTURE_MODES, samples // 2))
    noise = max(subspace.noise * samples / (samples - len(subspace.modes)), 0.01)
    modes = subspace.modes * np.sqrt(subspace.variances / (subspace.variances + noise))[:, None]
    units, filters = units / np.sqrt(noise), filters / np.sqrt(noise)
    jacobian = filters.transpose(0, 2, 1) @ slopes
    coupling = np.einsum("mip,ipa->iam", modes.reshape(-1, count, PART), jacobian).reshape(2 * count, -1)
    hessian = -(coupling @ coupling.T).astype(np.float64).reshape(count, 2, count, 2)
    hessian[np.arange(count), :, np.arange(count)] += jacobian.transpose(0, 2, 1) @ jacobian

    separation = np.maximum(np.einsum("id,id->i", apart, filters[..., -1]), 1e-3)
    matching = np.zeros((count, PART))
    matching[:, -1] = is_robust / separation
    nearness = (
        np.exp(-(abs(as_complex(mean)[:, None] - as_complex(mean)) ** 2) / (2 * NEIGHBOURHOOD**2)) * separation**2
    )
    terms = np.stack([units, (centre @ filters)[:, 0], jacobian[..., 0], jacobian[..., 1], matching]).astype(np.float32)
    modes = pad(modes)
    coupling = pad(np.pad(coupling, ((0, 0), (0, len(modes) - coupling.shape[1]))))
    neighbours = pad(nearness / nearness.sum(1, keepdims=True))
    return Parts(side, weights, terms, modes, coupling, neighbours), hessian.reshape(2 * count, -1)
