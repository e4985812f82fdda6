"""Choosing images that are unlike those seen so far, by how they look when tiny."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

SIDE = 24
"""Pixels across a look: enough for an object's place, pose and outline, and too few for noise."""


def look_of(pixels: np.ndarray) -> np.ndarray:
    """A unit vector that does not depend on the image's size, brightness or contrast."""
    step = max(min(pixels.shape[:2]) // (8 * SIDE), 1)
    sparse = np.atleast_3d(pixels[::step, ::step]).mean(2, dtype=np.float32)
    tiny = np.asarray(Image.fromarray(sparse).resize((SIDE, SIDE), Image.Resampling.BOX)).ravel()
    return (tiny - tiny.mean()) / (tiny.std() * SIDE or 1)


def most_varied(looks: Sequence[np.ndarray], seen: Sequence[np.ndarray] = ()) -> Iterator[int]:
    """The looks' indices, each time the one that brings all of them nearest to something seen.

    That is greedy k-medoids. Taking the furthest look instead would spend the user's time on blanks and oddities.
    """
    pool = np.array(looks)
    distances = np.sqrt(np.maximum(2 - 2 * pool @ np.array([*looks, *seen]).T, 0))
    between, nearest = distances[:, : len(pool)], distances[:, len(pool) :].min(1, initial=2)
    is_open = np.ones(len(pool), bool)
    while is_open.any():
        best = int(np.where(is_open, np.minimum(between, nearest[:, None]).sum(0), np.inf).argmin())
        yield best
        is_open[best], nearest = False, np.minimum(nearest, between[:, best])
