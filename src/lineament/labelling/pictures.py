"""Images as the browser is sent them: tiles at any power of two, and thumbnails, in a window of their levels."""

import functools
import io
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from lineament.errors import LineamentError
from lineament.storage.images import Picture

TILE = 2048
"""Pixels across. Most images are one tile."""
THUMBNAIL = 320
OUTLIERS = 0.01
"""The percentage of a deep image's pixels, at each end, that its range leaves out, as hot pixels would darken it."""
CHECKED_COLOUR, PROPOSED_COLOUR = (61, 220, 151), (92, 200, 255)


class Pyramid:
    """One image at every reduction that has been asked for, at its own depth."""

    def __init__(self, path: Path) -> None:
        self._picture, self._lock = Picture(path), threading.RLock()
        self._levels: dict[int, np.ndarray] = {}
        self.size = self._picture.size

    def tile(self, factor: int, column: int, row: int, window: tuple[float, float] = (0, 1)) -> bytes:
        """`window` holds the levels, as shares of the image's range, that become black and white."""
        pixels = self._level(factor)[row * TILE : (row + 1) * TILE, column * TILE : (column + 1) * TILE]
        if not pixels.size:
            raise LineamentError("the image has no such tile")
        return _jpeg(self._shown(pixels, window), 95)

    def thumbnail(self, shapes: Sequence[tuple[np.ndarray, bool]]) -> bytes:
        """With the points of some objects, and whether each is checked."""
        image = self._shown(self._level(self._factor_for(2 * THUMBNAIL)), (0, 1)).convert("RGB")
        zoom = THUMBNAIL / max(self.size)
        image = image.resize([max(round(side * zoom), 1) for side in self.size], Image.Resampling.BILINEAR)
        pen = ImageDraw.Draw(image)
        for points, is_checked in shapes:
            radius = 4 if len(points) < 30 else 2.5
            for point in (points[~np.isnan(points[:, 0])] + 0.5) * zoom - 0.5:
                pen.circle(point.tolist(), radius, CHECKED_COLOUR if is_checked else PROPOSED_COLOUR, "black")
        return _jpeg(image, 85)

    def _factor_for(self, side: int) -> int:
        return 1 << ((max(self.size) - 1) // side).bit_length()

    def _level(self, factor: int) -> np.ndarray:
        with self._lock:
            if factor not in self._levels:
                pixels, reduced = self._picture.pixels(factor, colour=True)
                self._levels[factor] = _reduced(pixels, factor // reduced)
            return self._levels[factor]

    @functools.cached_property
    def _range(self) -> tuple[float, float]:
        coarse = self._level(self._factor_for(TILE))
        if coarse.dtype == np.uint8:
            return 0, 255
        low, high = np.percentile(coarse[::2, ::2], [OUTLIERS, 100 - OUTLIERS]).tolist()
        return (low, high) if high > low else (float(coarse.min()), float(coarse.max()) + 1)

    def _shown(self, pixels: np.ndarray, window: tuple[float, float]) -> Image.Image:
        if pixels.dtype == np.uint8 and window == (0, 1):
            return Image.fromarray(pixels)
        low, high = self._range
        black, white = (low + share * (high - low) for share in window)
        levels = (pixels.astype(np.float32) - black) * (255 / (white - black)) + 0.5
        return Image.fromarray(levels.clip(0, 255).astype(np.uint8))


def _reduced(pixels: np.ndarray, factor: int) -> np.ndarray:
    """The means of squares of pixels. Those at the far edges may be partial."""
    if factor == 1:
        return pixels
    if pixels.dtype == np.uint8:
        return np.asarray(Image.fromarray(pixels).reduce(factor))
    planes = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    reduced = np.dstack([np.asarray(Image.fromarray(plane.astype(np.float32)).reduce(factor)) for plane in planes])
    return reduced if pixels.ndim == 3 else reduced[..., 0]


def _jpeg(image: Image.Image, quality: int) -> bytes:
    image.save(file := io.BytesIO(), "JPEG", quality=quality, subsampling=0)
    return file.getvalue()
