"""Generated objects with exact labels, for trying the library and for tests."""

import numpy as np
from PIL import Image, ImageDraw

from lineament.dataset import Dataset, Sample
from lineament.imaging.clutter import clutter
from lineament.shapes.boxes import bounds
from lineament.shapes.similarity import as_complex, as_points

OVERSAMPLING = 2


def objects(
    count: int, points: int = 12, seed: int = 0, size: int = 160, *, symmetric: bool = False, turn: float = 0.15
) -> Dataset:
    """Veined leaves of varied shape, pose and shade on cluttered `size` x `size` RGB images, with rough boxes.

    The landmarks lie on the outline. `turn` is the standard deviation of the leaves' angle, in radians.
    """
    rng = np.random.default_rng(seed)
    return Dataset(_leaf(rng, points, size, symmetric, turn) for _ in range(count))


def _leaf(rng: np.random.Generator, points: int, size: int, symmetric: bool, turn: float) -> Sample:
    weights = rng.normal(0, (0.06, 0.04, 0.04, 0.03))
    factor = size * rng.uniform(0.24, 0.3) * np.exp(1j * rng.normal(0, turn))
    centre = size * (0.5 + 0.5j + complex(*rng.normal(0, 0.04, 2)))

    def outline(count: int, inset: float = 1.0) -> np.ndarray:
        angles = np.arange(count) * 2 * np.pi / count
        radii = 1 + 0.14 * np.cos(3 * angles) + 0.07 * np.cos(6 * angles)
        radii += weights @ [np.cos(2 * angles), np.sin(2 * angles), np.cos(3 * angles), np.sin(3 * angles)]
        radii += 0 if symmetric else 0.2 * np.sin(2 * angles + 0.5)
        return as_points(centre - 1j * factor * inset * radii * np.exp(1j * angles))

    def drawn(shape: np.ndarray) -> list[float]:
        return ((shape + 0.5) * OVERSAMPLING - 0.5).ravel().tolist()

    side = size * OVERSAMPLING
    canvas = Image.fromarray(clutter(size, size, rng) // 3 + np.uint8(30)).resize((side, side))
    pen, shade, width = ImageDraw.Draw(canvas), int(rng.integers(160, 230)), max(side // 100, 1)
    pen.polygon(drawn(outline(180)), shade)
    for tip in outline(12):
        pen.line(drawn(np.array([(centre.real, centre.imag), tip])), shade - 70, width)
    spot = as_complex(outline(12, 0.55))[0 if symmetric else 2]
    pen.ellipse(drawn(as_points(spot + abs(factor) * np.array([-0.16 - 0.16j, 0.16 + 0.16j]))), 20)
    grey = np.asarray(canvas.reduce(OVERSAMPLING)) + rng.normal(0, 4, (size, size))
    image = (grey[..., None] * rng.uniform((0.6, 0.9, 0.5), (0.9, 1.0, 0.8))).clip(0, 255).astype(np.uint8)
    shape = outline(points)
    return Sample(image, shape, box=bounds(shape) + rng.normal(0, 0.06 * abs(factor), 4))
