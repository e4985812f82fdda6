"""Learning the parts-based Bayesian AAM from descriptors at the true points."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lineament.core.matrices import pad, quantise
from lineament.core.progress import Progress
from lineament.imaging.orientation import CHANNELS, describe, halve
from lineament.shapes.error_model import ErrorModel
from lineament.shapes.ppca import fit_ppca
from lineament.shapes.shape_model import ShapeModel
from lineament.shapes.similarity import as_complex, as_points, fit_pose
from lineament.stages.examples import Examples
from lineament.stages.parts_aam.recipe import Detail, Tuning
from lineament.stages.parts_aam.stage import PartsAAM, PartsLevel, part_cells
from lineament.stages.parts_aam.step import PART, NormalEquations, PartsTexture

TEXTURE_MODES = 48
"""Each mode costs a product a step, and later ones explain little."""
WHITENING = 1.0
"""Before whitening, each part's covariance gets this many times its mean variance on the diagonal."""
NEIGHBOURHOOD = 0.07
"""Matches are averaged over about this many object sizes, which is the least that a cover hides."""
MOST_FEATURES, MOST_SLOPES = 100_000_000, 400
"""Limits on memory and time: the descriptors' numbers in all, and the examples whose mean is the Jacobian."""


class PartsModel(NamedTuple):
    """Both levels' texture models, each with its J'QJ, and the shape's precision."""

    textures: tuple[PartsTexture, ...]
    hessians: tuple[np.ndarray, ...]
    prior: np.ndarray

    def stage(self, shape_model: ShapeModel, tuning: Tuning) -> PartsAAM:
        prior, levels, weight, anchor = self.prior, [], tuning.texture_weight, tuning.reach**-2
        padded_prior = pad(prior)
        for texture, hessian, iterations in zip(self.textures, self.hessians, tuning.iterations, strict=True):
            inverse = np.linalg.inv(weight * hessian + prior + anchor * np.eye(len(prior)))
            system = NormalEquations(pad(weight * hessian), padded_prior, pad(inverse), weight, anchor)
            levels.append(PartsLevel(texture, system, iterations))
        return PartsAAM(tuning.detail.across, levels[0], levels[1], ErrorModel.of_covariance(shape_model, inverse))


def learn_parts_models(
    examples: Examples, priors: Mapping[int | None, np.ndarray], detail: Detail, progress: Progress
) -> dict[int | None, PartsModel]:
    """The models of all examples, under None, and without each fold that has a shape's precision in `priors`."""
    rng, mean = np.random.default_rng(examples.seed), examples.shape_model.mean
    most = MOST_FEATURES // (len(mean) * CHANNELS * sum(side**2 for side in detail.sides))
    examples = examples.select(rng.permutation(len(examples))[:most])
    others = np.linspace(0, len(examples) - 1, min(MOST_SLOPES, len(examples), most // 4 + 10)).astype(int)
    elsewhere = as_complex(rng.normal(0, 8, (len(others), *mean.shape)))

    def learn_level(level: int) -> list[tuple[PartsTexture, np.ndarray]]:
        progress("Learning the appearance", level, 2)
        side, across = detail.sides[level], detail.across / (2 - level)

        def read(index: int, *shifts: np.ndarray | complex) -> np.ndarray:
            """(shifts, n, descriptor) at the true points, moved by so many cells."""
            points = examples.shapes[index]
            pose = fit_pose(mean, points)
            grid = part_cells(examples.sources[index], pose, points, detail.across, detail.sides[0])
            grid = grid if level else halve(grid)
            found = np.empty((len(shifts), len(mean), side**2 * CHANNELS), np.float32)
            for shift, out in zip(shifts, found, strict=True):
                describe(grid, as_points(as_complex(points) + shift / across * complex(*pose[:2])), side, out.ravel())
            return found

        def read_around(number: int) -> np.ndarray:
            """The slopes along x and y, and descriptors of other places with their directions turned."""
            right, left, below, above, other = read(others[number], 0.5, -0.5, 0.5j, -0.5j, elsewhere[number])
            other = np.roll(other.reshape(len(mean), -1, CHANNELS), number, 2).reshape(other.shape)
            return np.stack([(right - left) * across, (below - above) * across, other])

        descriptors = np.stack(examples.map(lambda index: read(index, 0)[0], range(len(examples))), 1)
        around = np.stack(examples.map(read_around, range(len(others))))
        background = around[:, 2].reshape(-1, around.shape[-1])[:: max(len(mean) // 8, 1)]

        def learn(fold: int | None) -> tuple[PartsTexture, np.ndarray]:
            kept = examples.folds != fold
            shares = (kept[others] / max(kept[others].sum(), 1)).astype(np.float32)
            slopes = np.tensordot(shares, around, 1)[:2].transpose(1, 2, 0)
            # At the coarse level a poor match more often means a misplaced part than a covered one.
            return _learn_parts(mean, side, descriptors, examples.visible.T * kept, kept, slopes, background, level > 0)

        return examples.map(learn, priors)

    levels = zip(priors.items(), learn_level(0), learn_level(1), strict=True)
    progress("Learning the appearance", 2, 2)
    return {
        fold: PartsModel((coarse[0], fine[0]), (coarse[1], fine[1]), prior) for (fold, prior), coarse, fine in levels
    }


def _learn_parts(
    mean: np.ndarray,
    side: int,
    descriptors: np.ndarray,
    visible: np.ndarray,
    kept: np.ndarray,
    slopes: np.ndarray,
    elsewhere: np.ndarray,
    is_robust: bool,
) -> tuple[PartsTexture, np.ndarray]:
    """From the kept of (n, N, d) descriptors, their (n, d, 2) slopes, and descriptors of other places."""
    from scipy.linalg import cho_factor, cho_solve

    (count, _, length), samples = descriptors.shape, int(kept.sum())
    shares = (visible / np.maximum(visible.sum(1, keepdims=True), 1)).astype(np.float32)[:, None]
    centre = shares @ descriptors
    variance = (np.einsum("isd,isd->is", descriptors, descriptors) * shares[:, 0]).sum() - (centre**2).sum()
    floor = (WHITENING * max(variance, 0) / centre.size + 1e-6) * np.eye(length, dtype=np.float32)
    apart = centre[:, 0] - elsewhere.mean(0)
    other_covariance = np.cov(elsewhere.T).astype(np.float32)

    # A part keeps what tells where it is, what varies most, and what tells it from other content.
    filters = np.empty((count, length, PART), np.float32)
    start = np.random.default_rng(0).normal(size=(length, PART - 3)).astype(np.float32)
    for i in range(count):
        centred = descriptors[i, visible[i]] - centre[i]
        covariance = centred.T @ centred / np.float32(max(len(centred), 1)) + floor
        principal = start
        for _ in range(4):
            principal = np.linalg.qr(covariance @ (covariance @ principal))[0]
        axes = np.hstack([cho_solve(cho_factor(covariance), slopes[i]), principal]).astype(np.float64)
        axes /= np.linalg.norm(axes, axis=0) + 1e-20
        whitening = np.linalg.inv(np.linalg.cholesky(axes.T @ covariance @ axes + 1e-9 * np.eye(PART - 1)))
        filters[i, :, :-1] = axes @ whitening.T
        discriminant = cho_solve(cho_factor(covariance + other_covariance), apart[i])
        filters[i, :, -1] = discriminant / np.sqrt(discriminant @ covariance @ discriminant + 1e-20)
    weights, units = quantise(filters.transpose(0, 2, 1))
    filters = (weights * units[..., None]).transpose(0, 2, 1)

    textures = ((descriptors @ filters - centre @ filters) * visible[..., None])[:, kept]
    textures = textures.transpose(1, 0, 2).reshape(samples, -1)
    subspace = fit_ppca(textures, min(TEXTURE_MODES, samples // 2))
    noise = max(subspace.noise * samples / (samples - len(subspace.modes)), 0.01)
    modes = subspace.modes * np.sqrt(subspace.variances / (subspace.variances + noise))[:, None]
    units, filters = units / np.sqrt(noise), filters / np.sqrt(noise)
    jacobian = filters.transpose(0, 2, 1) @ slopes
    coupling = np.einsum("mip,ipa->iam", modes.reshape(-1, count, PART), jacobian).reshape(2 * count, -1)
    hessian = -(coupling @ coupling.T).astype(np.float32).reshape(count, 2, count, 2)
    hessian[np.arange(count), :, np.arange(count)] += jacobian.transpose(0, 2, 1) @ jacobian

    separation = np.maximum(np.einsum("id,id->i", apart, filters[..., -1]), 1e-3)
    matching = np.zeros((count, PART))
    matching[:, -1] = is_robust / separation
    affinity = (
        np.exp(-(abs(as_complex(mean)[:, None] - as_complex(mean)) ** 2) / (2 * NEIGHBOURHOOD**2)) * separation**2
    )
    terms = (
        term.astype(np.float32) for term in (units, (centre @ filters)[:, 0], np.moveaxis(jacobian, 2, 0), matching)
    )
    modes = pad(modes)
    coupling = pad(np.pad(coupling, ((0, 0), (0, len(modes) - coupling.shape[1]))))
    neighbours = pad(affinity / affinity.sum(1, keepdims=True))
    texture = PartsTexture(side, weights, *terms, modes, coupling, neighbours)  # type: ignore[call-arg]
    return texture, hessian.reshape(2 * count, -1)
