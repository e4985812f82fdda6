"""Folds for held-out errors. Objects that are nearly the same, or of one group, share a fold."""

import hashlib
import itertools
import os
from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np

from lineament.core.progress import silent
from lineament.core.threads import core_count
from lineament.dataset import Dataset, by_image
from lineament.errors import LineamentError
from lineament.shapes.mirror import Mirror, find_mirror
from lineament.shapes.shape_model import procrustes_mean
from lineament.shapes.sides import reflected
from lineament.storage.images import ImageSource
from lineament.storage.paths import file_of
from lineament.training.crops import Crop, completed, read_crops, signatures

FOLDS, SKETCH = 5, 96
NEAR_COPY, EXACT_COPY = 0.12, 0.02
"""Two signatures are of one picture if their distance, one less their correlation, is under the first share of the
usual distance, or under the second in any case. Saving again and resizing stay well within that."""


def fingerprint(image: ImageSource) -> str:
    """A short hash that an image shares with its exact copies."""
    if isinstance(image, str | os.PathLike):
        file = file_of(Path(image))
        return hashlib.blake2b(file.read_bytes() + str(image)[len(str(file)) :].encode(), digest_size=8).hexdigest()
    return hashlib.blake2b(np.asarray(image).tobytes(), digest_size=8).hexdigest()


def deal_folds(data: Dataset, count: int = FOLDS, groups: Sequence[Hashable] | None = None) -> np.ndarray:
    """(N,): each object's fold, from 0. There are fewer than `count` if the objects are of fewer groups."""
    shapes, mirrored = completed(data)
    crops, _ = read_crops(data, shapes, mirrored, core_count(), silent)
    mean = procrustes_mean(reflected(shapes, mirrored))
    return folds_of(find_groups(data, crops, mean, find_mirror(mean), groups), count)


def find_groups(
    data: Dataset, crops: Sequence[Crop], mean: np.ndarray, mirror: Mirror | None, named: Sequence[Hashable] | None
) -> np.ndarray:
    """(N,): a number that an object shares with those of its image, those of its named group, and its near copies."""
    import scipy.sparse

    if named is not None and len(named) != len(data):
        raise LineamentError(f"there are {len(named)} groups for {len(data)} objects")
    own = _sketches(crops, mean, None)
    others = [own, _sketches(crops, mean, mirror)] if mirror else [own]
    usual = 1 - np.median(own[:: max(len(own) // 200, 1)] @ own[::-1][:: max(len(own) // 199, 1)].T)
    least, links = 1 - max(NEAR_COPY * usual, EXACT_COPY), []
    for start, other in itertools.product(range(0, len(own), 1000), others):
        # A link to the first of its copies is enough to join them all.
        is_copy = own[start : start + 1000] @ other.T > least
        links += [(start + row, first) for row, first in enumerate(is_copy.argmax(1)) if is_copy[row, first]]
    for keys in [by_image(sample.image for sample in data), by_image(map(repr, () if named is None else named))]:
        links += [(index, indices[0]) for indices in keys.values() for index in indices]
    graph = scipy.sparse.coo_array((np.ones(len(links)), np.transpose(links)), shape=(len(data), len(data)))
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1]


def _sketches(crops: Sequence[Crop], mean: np.ndarray, mirror: Mirror | None) -> np.ndarray:
    """Signatures in a few random directions, which keep their distances and are far quicker to compare."""
    full = signatures((crop.flipped(*mirror) if mirror else crop for crop in crops), mean)
    sketches = full @ np.random.default_rng(0).standard_normal((full.shape[1], SKETCH), np.float32)
    return sketches / (np.linalg.norm(sketches, axis=1, keepdims=True) + 1e-9)


def folds_of(groups: np.ndarray, count: int = FOLDS) -> np.ndarray:
    """Neighbours in a data set often show one individual, so groups are dealt in runs."""
    present, ranks = np.unique(groups, return_inverse=True)
    return ranks * min(3 * count, len(present)) // max(len(present), 1) % count
