"""From a data set to the examples that stages learn from: one side, folds, mirror images and bent copies."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from lineament.core.progress import Progress, silent
from lineament.core.threads import map_on_threads
from lineament.dataset import Dataset
from lineament.imaging.channels import Channels
from lineament.shapes.mirror import TOLERANCE, Mirror, find_mirrors
from lineament.shapes.outliers import BOTH_SIDES
from lineament.shapes.placement import Placement, learn_placement
from lineament.shapes.shape_model import learn_shape_model, procrustes_mean
from lineament.shapes.sides import handedness, reflected
from lineament.shapes.similarity import as_complex, fit_poses
from lineament.stages.cascade.sites import SPARSE
from lineament.stages.examples import FEW, Examples, Scene
from lineament.training.augmentation import bent_copy, copy_count
from lineament.training.crops import Crop, completed, read_crops, signatures
from lineament.training.folds import FOLDS, find_groups, folds_of

SMALLEST_SOUGHT = 40.0
"""In pixels. Below it, an object has too few for the detector's cells."""
MOST_MIRRORED = 4_000
"""A larger set gains too little from mirror images to pay for their memory."""
ASYMMETRY = 0.5
"""Objects are symmetric if they differ from their mirror images by less than this share of what they differ anyway."""
ALIKE = 0.28
"""Objects that are too few to tell that by are symmetric if they correlate so with their mirror images. It is little,
as light from one side lowers it, and as to take a symmetric object for a sided one does the more harm."""
MISPLACED = 0.6
"""Labels are not on their object if it matches the others' mean less than any of them does, and than this share."""


def prepare(
    data: Dataset,
    *,
    groups: Sequence[Hashable] | None = None,
    channels: Channels = None,
    copies: bool = True,
    effort: float = 1.0,
    jobs: int = 1,
    seed: int = 0,
    progress: Progress = silent,
) -> Examples:
    """Read the images, bring all objects to one side, add mirror images and bent copies, and learn the shape model."""
    shapes, mirrored = completed(data)
    crops, scenes = read_crops(data, shapes, mirrored, jobs, progress, channels)
    mean = procrustes_mean(own_side := reflected(shapes, mirrored))
    mirror, checked = _symmetry(crops, mean), np.array([sample.checked for sample in data])
    numbers = find_groups(data, crops, mean, mirror, groups)
    distinct, independent, folds = len(set(numbers)), len(set(numbers[checked])), np.zeros(len(data), int)
    for chosen in (is_vouched := np.isin(numbers, numbers[checked]), ~is_vouched):  # every fold gets some of both
        folds[chosen] = folds_of(numbers[chosen], min(FOLDS, max(independent, 2)))

    # A model that reads colour sees some copies in grey, so that it fits grey images too.
    models = [crops, read_crops(data, shapes, mirrored, jobs, silent)[0]] if channels else [crops]
    if mirror and len(data) <= MOST_MIRRORED:
        models = [some + [crop.flipped(*mirror) for crop in some] for some in models]
    plain = models[0]
    count = len(plain) * max(copy_count(len(plain), effort) * copies, bool(channels))

    def copy(number: int) -> Crop:
        model = models[-1 - number // len(plain) % len(models)][number % len(plain)]
        return bent_copy(model, distinct, np.random.default_rng([seed, number]))

    crops = plain + map_on_threads(copy, range(count), jobs)
    folds, checked = np.resize(folds, len(crops)), np.resize(checked, len(crops))
    if independent < 2:  # nothing can be held out, so the stages are tuned on copies, and no error is reported
        folds, checked = (
            np.arange(len(crops)) // len(plain) % 2 if count else np.arange(len(crops)) % 2,
            checked | (not independent),
        )

    images, points, boxes, _, known, visible = zip(*crops, strict=True)
    labels = np.where(np.array(known)[..., None], points, np.nan)
    shape_model = learn_shape_model(labels if distinct < FEW else labels[: len(plain)])
    placement = replace(
        _placement(plain, shape_model.mean), two_sided=bool(mirrored.any() and not mirror), symmetric=bool(mirror)
    )
    least = float(abs(fit_poses(shape_model.mean, own_side)[0]).min())
    return Examples(
        list(images),
        shape_model.complete(labels),
        np.array(known),
        np.array(visible),
        checked,
        np.arange(len(crops)) >= len(plain),
        np.array(boxes),
        folds,
        shape_model,
        placement,
        [_on_side(scene, mean) for scene in scenes],
        max(least / 8, min(0.7 * least, SMALLEST_SOUGHT), 12.0),
        independent,
        jobs,
        seed,
        effort,
    )


def _placement(crops: list[Crop], mean: np.ndarray) -> Placement:
    points, boxes, frames = map(np.array, zip(*((crop.points, crop.box, crop.frame) for crop in crops), strict=True))
    corners, ends = np.split(frames, 2, axis=1)
    return learn_placement(mean, points - corners[:, None], boxes - np.tile(corners, 2), ends - corners)


def misplaced_mirror_images(data: Dataset, jobs: int) -> list[int]:
    """The objects whose shapes are of the other side, and whose images are not: their y is flipped, most likely."""
    shapes, mirrored = completed(data)
    if not mirrored.any() or mirrored.mean() >= BOTH_SIDES:
        return []
    suspects = np.flatnonzero(mirrored)
    chosen = np.append(suspects, np.flatnonzero(~mirrored)[:100])
    crops, _ = read_crops(data[chosen], shapes[chosen], mirrored[chosen], jobs, silent)
    doubted, others = np.split(signatures(crops, procrustes_mean(shapes[~mirrored])), [len(suspects)])
    usual = (others @ others.sum(0) - 1) / (len(others) - 1)
    return suspects[doubted @ others.mean(0) < min(usual.min(), MISPLACED * np.median(usual))].tolist()


def _on_side(scene: Scene, mean: np.ndarray) -> Scene:
    """A whole image, flipped if most of its objects are of the other side."""
    if handedness(scene.shapes, mean).mean() >= 0:
        return scene
    return Scene(scene.image[:, ::-1], reflected(scene.shapes) + np.array([scene.image.shape[1] - 1, 0]))


def _symmetry(crops: list[Crop], mean: np.ndarray) -> Mirror | None:
    """The reflection under which objects keep both their shape and their looks.

    The corners of a card are symmetric, and what is printed on it is not.
    """
    some = crops[:: max(len(crops) // 100, 1)]
    plain = signatures(some, mean)
    # The mean of a few objects still leans as they happen to. But close points find a twin in any shape.
    spacing = np.median(np.sort(abs(as_complex(mean)[:, None] - as_complex(mean)))[:, 1])
    tolerance = max(TOLERANCE, min(3 * TOLERANCE / math.sqrt(len(crops)), spacing / 2))
    # An outline often has a tilted axis by chance, and a few objects' looks cannot refute it.
    mirrors = find_mirrors(mean, tolerance, tilted=len(some) >= FOLDS or len(mean) <= SPARSE)
    flips = [(mirror, signatures([crop.flipped(*mirror) for crop in some], mean)) for mirror in mirrors]
    for mirror, flipped in sorted(flips, key=lambda pair: -np.vdot(plain, pair[1])):
        if len(some) < FOLDS:
            return mirror if np.vdot(plain, flipped) > ALIKE * len(some) else None
        difference = plain - flipped
        asymmetry = (difference.mean(0) ** 2).sum() - difference.var(0, ddof=1).sum() / len(some)
        if asymmetry < ASYMMETRY * plain.var(0, ddof=1).sum():
            return mirror
    return None
