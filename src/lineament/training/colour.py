"""Choosing the mix of red, green and blue that a model reads, by the held-out error of a small regression."""

import numpy as np

from lineament.core.progress import silent
from lineament.core.threads import map_on_threads
from lineament.dataset import Dataset, Sample
from lineament.errors import LineamentError
from lineament.imaging.channels import Channels
from lineament.imaging.sampling import LUMA, as_source
from lineament.shapes.shape_model import procrustes_mean
from lineament.shapes.sides import reflected
from lineament.shapes.similarity import differences_in_frame, fit_poses, place
from lineament.stages.cascade.sites import SitePCA, Sites
from lineament.stages.ridge import CrossValidatedRidge
from lineament.storage.images import Picture
from lineament.training.crops import Crop, completed, read_crops
from lineament.training.folds import FOLDS, folds_of

MIXES = tuple(
    tuple(np.add(LUMA, change).round(3).tolist())
    for change in [(1, -1, 0), (-1, 1, 0), (-0.5, -0.5, 1), (0.5, 0.5, -1)]
)
"""Luma plus or minus each of the two opponent channels."""
OBJECTS, STARTS, START_SPREAD = 40, 600, 0.05
COLOURFUL = 4.0
"""Objects have colour if their channels differ by more than this many 255ths of their range."""
CLEARLY_BETTER = 0.9
"""Colour must cut the error to this share, as it changes between cameras, and grey images lack it."""
RIDGE = 3.0
"""In units of the features' variance, as the cascade mostly chooses it."""


def choose_channels(data: Dataset, jobs: int) -> Channels:
    """None, for luma, unless a mix lets objects that were not learned from be placed clearly better."""
    try:
        return _best_mix(data, jobs)
    except LineamentError:  # reading the whole set will name every image that has a problem
        return None


def _best_mix(data: Dataset, jobs: int) -> Channels:
    some = data[chosen := np.unique(np.linspace(0, len(data) - 1, OBJECTS).astype(int))]
    if len(some) < FOLDS or not any(_is_colourful(sample) for sample in some[:: len(some) // 3]):
        return None
    shapes, mirrored = (each[chosen] for each in completed(data))
    mean, rng = procrustes_mean(reflected(shapes, mirrored)), np.random.default_rng(0)
    sites, owners = Sites.covering(mean, across=20, count=16), np.arange(STARTS) % len(some)
    folds, offsets = folds_of(np.arange(len(some)))[owners], rng.normal(0, START_SPREAD, (STARTS, 1, 2))
    crops_by_mix = [read_crops(some, shapes, mirrored, jobs, silent, mix, largest=80)[0] for mix in (None, *MIXES)]

    def held_out_error(crops: list[Crop]) -> float:
        truths = np.array([crop.points for crop in crops])[owners]
        starts, sources = place(mean + offsets, *fit_poses(mean, truths)), [as_source(crop.image) for crop in crops]
        descriptors = sites.descriptors(
            np.array([sites.features(sources[i], mean, start, start) for i, start in zip(owners, starts, strict=True)])
        )
        design = (pca := SitePCA(descriptors, dimensions=320)).compress(descriptors)
        targets = differences_in_frame(mean, starts, truths, starts).reshape(STARTS, -1).astype(np.float32)
        predicted = CrossValidatedRidge(design, targets, folds, 1).predict(RIDGE * pca.variance * STARTS, design, folds)
        return float(np.linalg.norm((predicted - targets).reshape(-1, 2), axis=1).mean())

    grey, *errors = map_on_threads(held_out_error, crops_by_mix, jobs)
    return MIXES[int(np.argmin(errors))] if min(errors) < CLEARLY_BETTER * grey else None


def _is_colourful(sample: Sample) -> bool:
    pixels = Picture(sample.image).pixels(8, colour=True)[0][::4, ::4].astype(np.float32)
    return pixels.ndim == 3 and bool(np.ptp(pixels, axis=2).std() * 255 > COLOURFUL * np.ptp(pixels))
