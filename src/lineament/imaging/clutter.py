"""Generated pictures that have structure at all sizes, and no object."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter


def clutter(width: int, height: int, rng: np.random.Generator) -> np.ndarray:
    """A grey uint8 picture of overlapping discs, boxes and lines of all sizes, with no object in it."""
    canvas = Image.new("L", (width, height), int(rng.integers(256)))
    pen = ImageDraw.Draw(canvas)
    count = int(width * height / rng.uniform(100, 1500)) + 3
    radii = np.sort(np.minimum(2 / rng.random(count) ** 0.7, max(width, height) / 3))[::-1]
    for radius, centre, (shade, kind) in zip(
        radii, rng.random((count, 2)) * (width, height), rng.integers((256, 3), size=(count, 2)).tolist(), strict=True
    ):
        reach = radius * rng.uniform(0.4, 1.6, 2)
        if kind == 0:
            pen.ellipse([*(centre - reach), *(centre + reach)], shade)
        elif kind == 1:
            pen.polygon((centre + rng.normal(0, radius, (4, 2))).ravel().tolist(), shade)
        else:
            pen.line((centre + rng.normal(0, 3 * radius, (2, 2))).ravel().tolist(), shade, int(rng.integers(1, 4)))
    return np.asarray(canvas.filter(ImageFilter.GaussianBlur(rng.uniform(0.4, 1.2))))
