"""Features at every pixel of an upright view of the object. They are computed once a level, and then warped."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from lineament.imaging.orientation import CHANNELS, orientation_cells
from lineament.imaging.sampling import resample
from lineament.shapes.similarity import Pose, compose

FeatureName = Literal["orientation", "es", "ni"]

TINY = 1e-30
FAINT = 0.4
"""A place with less than about this share of its grid's mean contrast is not stretched to full contrast."""
COARSE = 3_000
"""A grid of fewer cells can afford three samples across each, which aliases less than two."""


class Features(NamedTuple):
    maps: Callable[[np.ndarray, Pose, int, int], np.ndarray]
    """The float32 (channels, rows, columns) maps of a source. The pose takes their pixels to the source's."""
    channels: int
    spacing: float
    """How many of a level's pixels lie between two values."""
    is_standardised: bool
    """Whether a texture, once warped, is brought to zero mean and unit variance."""
    as_grey: Callable[[np.ndarray], np.ndarray]
    """A grey picture that has about these maps, for people to look at."""


def intensities(source: np.ndarray, pose: Pose, rows: int, columns: int) -> np.ndarray:
    """Grey levels from 0 to 1, whatever the image's own range."""
    grey = resample(source, pose, rows, columns)[None, :, :columns]
    grey = grey - grey.min()
    return grey / (grey.max() + TINY)


def edge_structure(source: np.ndarray, pose: Pose, rows: int, columns: int) -> np.ndarray:
    """The gradient g as g / (|g| + median |g|)."""
    grey = intensities(source, _widened(pose, 1), rows + 2, columns + 2)[0]
    slopes = np.empty((2, rows, columns), np.float32)
    np.subtract(grey[1:-1, 2:], grey[1:-1, :-2], out=slopes[0])
    np.subtract(grey[2:, 1:-1], grey[:-2, 1:-1], out=slopes[1])
    lengths = np.sqrt(slopes[0] ** 2 + slopes[1] ** 2)
    some = np.sort(lengths[::2, ::2], axis=None)
    # On a plain background the median is 0, and rounding errors must not become edges.
    return slopes / (lengths + max(some[len(some) // 2], np.float32(1e-4)))


def orientations(source: np.ndarray, pose: Pose, rows: int, columns: int) -> np.ndarray:
    """Cells of gradient orientations, each divided by the contrast of the 5x5 cells around it, and square-rooted."""
    pool = 3 if rows * columns < COARSE else 2
    cells, _, contrast = orientation_cells(source, _widened(pose, 2), pool, rows + 4, columns + 4)
    maps = np.ascontiguousarray(cells.transpose(2, 0, 1))
    around = maps.sum(0)
    for _ in range(4):
        around = around[1:] + around[:-1]
        around = around[:, 1:] + around[:, :-1]
    return np.sqrt(maps[:, 2:-2, 2:-2] / (around / 256 + (FAINT * contrast + TINY)))


def standardise(texture: np.ndarray) -> np.ndarray:
    texture = texture - texture.sum() / len(texture)
    return texture / np.sqrt(texture @ texture / len(texture) + 1e-12)


def _widened(pose: Pose, border: int) -> Pose:
    return compose(pose, (1.0, 0.0, -float(border), -float(border)))


def _integrated(slopes: np.ndarray) -> np.ndarray:
    """The picture whose gradient is nearest to (2, rows, columns) slopes, by a Fourier transform."""
    _, rows, columns = slopes.shape
    u, v = np.meshgrid(np.fft.rfftfreq(2 * columns), np.fft.fftfreq(2 * rows))
    across, down = np.fft.rfft2(slopes, (2 * rows, 2 * columns))
    # The constant lets the broadest shading fade, which normalised gradients do not determine.
    return np.fft.irfft2((u * across + v * down) / (1j * (u**2 + v**2 + rows**-2.0)))[:rows, :columns]


def _integrated_orientations(maps: np.ndarray) -> np.ndarray:
    angles = np.arange(CHANNELS) * 2 * np.pi / CHANNELS
    return _integrated(np.tensordot([np.cos(angles), np.sin(angles)], maps * abs(maps), 1))


FEATURES: dict[str, Features] = {
    "orientation": Features(orientations, CHANNELS, 1.6, False, _integrated_orientations),
    "es": Features(edge_structure, 2, 1.0, False, _integrated),
    "ni": Features(intensities, 1, 1.0, True, lambda maps: maps[0]),
}
