"""Learning the levels of a holistic AAM, and the restarts of its first."""

import functools
from statistics import fmean

import numpy as np

from lineament.shapes.ppca import Noise, fit_ppca, fit_ppca_em, principal_axes
from lineament.shapes.similarity import differences_in_frame
from lineament.stages.examples import Examples
from lineament.stages.holistic_aam.texture import TextureModel, TextureReader

MOST_TEXTURES = 3_000
"""A view learns from no more. Its time grows with the cube of their number."""
LEAST_TEXTURE_NOISE = 1e-4
"""Features are of the order of 1, and no model of them is exact to a hundredth."""


def learn_views(
    examples: Examples, reader: TextureReader, views: int, modes: int, by_em: bool, noise: Noise, noise_scale: float
) -> tuple[TextureModel, ...]:
    """A texture model for each of so many ranges of the first shape mode."""
    order = np.argsort(examples.shape_model.weights(examples.shapes)[:, :1].sum(1), kind="stable")
    estimate = functools.partial(fit_ppca_em, iterations=25, tolerance=0.01) if by_em else fit_ppca
    subspaces = []
    for members in np.array_split(order, views):
        members = members[np.linspace(0, len(members) - 1, min(len(members), MOST_TEXTURES)).round().astype(int)]
        textures = _textures(reader, examples.select(members), with_gaps=by_em)
        # Some of the variation must be left to measure the noise by.
        subspaces.append(estimate(textures, min(modes, 3 * (len(members) - 1) // 4, reader.length // 2), noise))
    # Views share one noise, or else the choice between them would hang on its thousands of logarithms.
    shared = max(fmean(part.noise for part in subspaces), LEAST_TEXTURE_NOISE) * noise_scale
    return tuple(TextureModel(part.mean, part.modes, part.variances.astype(float), shared) for part in subspaces)


def _textures(reader: TextureReader, examples: Examples, *, with_gaps: bool) -> np.ndarray:
    """(N, length). With gaps, a pixel is NaN if it is off its image, or mostly follows points that are not visible.

    Without, a pixel that mostly follows hidden points has the mean of the others.
    """
    textures, sources = np.empty((len(examples), reader.length), np.float32), examples.sources

    def read(index: int) -> None:
        textures[index] = reader.read(sources[index], examples.shapes[index])
        is_gap = reader.frame.weights[~examples.visible[index] & (examples.known[index] | with_gaps)].sum(0) > 0.5
        if with_gaps:
            places = reader.frame.places(examples.shapes[index]) + 0.5
            is_gap |= ((places < 0) | (places > examples.images[index].shape[::-1])).any(1)
        textures[index].reshape(-1, reader.frame.size)[:, is_gap] = np.nan

    examples.map(read, range(len(examples)))
    if not with_gaps and (gaps := np.isnan(textures)).any():
        textures = np.where(gaps, np.nansum(textures, 0) / np.maximum((~gaps).sum(0), 1).astype(np.float32), textures)
    return textures


def learn_restarts(examples: Examples, basis: np.ndarray, count: int) -> np.ndarray:
    """Steps of three standard deviations, each way along the principal axes of the errors of starts."""
    starts = examples.starts(4, np.random.default_rng(examples.seed), spread=0.3)
    errors = differences_in_frame(examples.shape_model.mean, starts, examples.shapes[:, None], starts)
    errors = errors.reshape(-1, basis.shape[1]) @ basis.T
    variances, axes = principal_axes(errors.T @ errors / len(errors), len(basis))
    steps = 3 * np.sqrt(variances.clip(min=0))[:, None] * axes
    return np.stack([steps, -steps], 1).reshape(-1, len(basis))[:count]
