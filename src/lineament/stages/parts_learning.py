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

TEXTURE_MODES = 48
WHITENING = 1.0
"""Before whitening, each part's covariance gets this many times its mean variance on the diagonal."""
NEIGHBOURHOOD = 0.07
MOST_FEATURES = 100_000_000
MOST_SLOPES = 400


class Detail(NamedTuple):
    across: int
    """Fine cells to the object's size."""
    sides: tuple[int, int]
    """Of the coarse and the fine descriptors."""


USUAL, FINE = Detail(48, (4, 6)), Detail(96, (6, 8))


class Tuning(NamedTuple):
    iterations: tuple[int, int]
    """Coarse and fine."""
    temper: float = 0.5
    reach: float = 0.04
    """The standard deviation, in object sizes, of the anchor that holds each point."""
    detail: Detail = USUAL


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
            levels.append(
                Refinement(
                    parts, iterations, pad(tuning.temper * hessian), pad(prior), pad(gain), tuning.temper, anchor
                )
            )
        return Appearance(tuning.detail.across, levels[0], levels[1], Spread.of_covariance(shape_model, gain))


def learn_textures(
    examples: Examples, folds: Iterable[int], detail: Detail, progress: Progress
) -> dict[int | None, Texture]:
    """The texture model of all examples, under None, and those without each fold."""
    rng, mean = np.random.default_rng(examples.seed), examples.shape_model.mean
    most = MOST_FEATURES // (len(mean) * CHANNELS * sum(side**2 for side in detail.sides))
    examples = examples.select(rng.permutation(len(examples))[:most])
    others = np.linspace(0, len(examples) - 1, min(MOST_SLOPES, most)).astype(int)
    elsewhere = as_complex(rng.normal(0, 8, (len(others), *mean.shape)))
    keys = [None, *folds]

    def learn_level(level: int) -> list[tuple[Parts, np.ndarray]]:
        progress("Learning the appearance", level, 2)
        side, across = detail.sides[level], detail.across / (2 - level)

        def read(index: int, *shifts: np.ndarray | complex) -> np.ndarray:
            """(shifts, n, descriptor) at the true points, moved by so many cells."""
            points = examples.shapes[index]
            pose = fit_pose(mean, points)
            view = view_parts(examples.sources[index], pose, points, detail.across, detail.sides[0])
            view, found = (
                view if level else halve(view),
                np.empty((len(shifts), len(mean), side**2 * CHANNELS), np.float32),
            )
            for shift, out in zip(shifts, found, strict=True):
                describe(view, as_points(as_complex(points) + shift / across * complex(*pose[:2])), side, out.ravel())
            return found

        def read_around(number: int) -> np.ndarray:
            """The slopes along x and y, and descriptors of other places with their directions turned."""
            right, left, below, above, other = read(others[number], 0.5, -0.5, 0.5j, -0.5j, elsewhere[number])
            other = np.roll(other.reshape(len(mean), -1, CHANNELS), number, 2).reshape(other.shape)
            return np.stack([(right - left) * across, (below - above) * across, other])

        descriptors = np.stack(examples.map(lambda index: read(index, 0)[0], range(len(examples))), 1)
        around = np.stack(examples.map(read_around, range(len(others))))
        background = around[:, 2].reshape(-1, around.shape[-1])[:: max(len(mean) // 8, 1)]

        def learn(fold: int | None) -> tuple[Parts, np.ndarray]:
            kept = examples.folds != fold
            slopes = around[kept[others], :2].mean(0).transpose(1, 2, 0)
            # At the coarse level a poor match more often means a misplaced part than a covered one.
            return _learn_parts(mean, side, descriptors[:, kept], examples.known[kept].T, slopes, background, level > 0)

        return examples.map(learn, keys)

    textures = {}
    for fold, (coarse, coarse_hessian), (fine, fine_hessian) in zip(keys, learn_level(0), learn_level(1), strict=True):
        kept = examples.folds != fold
        prior = shape_precision(examples.shape_model, examples.shapes[kept], examples.folds[kept])
        textures[fold] = Texture((coarse, fine), (coarse_hessian, fine_hessian), prior)
    progress("Learning the appearance", 2, 2)
    return textures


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
