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
from lineament.shapes.placement import learn_placement
from lineament.shapes.shape_model import learn_shape_model, procrustes_mean
from lineament.shapes.sides import handedness, reflected
from lineament.shapes.similarity import as_complex, fit_poses
from lineament.stages.cascade.sites import SPARSE
from lineament.stages.examples import Examples, Scene
from lineament.training.augmentation import EXAMPLES, bent_copy, copy_count
from lineament.training.crops import Crop, completed, read_crops, signatures
from lineament.training.folds import FOLDS, find_groups, folds_of

SMALLEST_SOUGHT = 40.0
"""In pixels. Below it, an object has too few for the detector's cells."""
MOST_MIRRORED = 4_000
"""A larger set gains too little from mirror images to pay for their memory."""
FEW = 10
"""With fewer independent objects, their own shapes show too little, and the shape model learns from the copies too."""
ASYMMETRY = 0.5
"""Objects are symmetric if they differ from their mirror images by less than this share of what they differ anyway."""
ALIKE = 0.7
"""Objects that are too few to tell that by are symmetric if their signatures and their mirror images' correlate so."""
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
    """Read the images, bring all objects to one side, add copies of them, and learn the shape model."""
    shapes, mirrored = completed(data)
    crops, scenes = read_crops(data, shapes, jobs, progress, channels)
    crops = [crop.flipped() if flip else crop for crop, flip in zip(crops, mirrored, strict=True)]
    mean = procrustes_mean(reflected(shapes, mirrored))
    scenes = [_on_side(scene, mean) for scene in scenes]
    mirror = _symmetry(crops, mean)

    numbers, checked = find_groups(data, crops, mean, mirror, groups), np.array([sample.checked for sample in data])
    independent, folds = len(set(numbers[checked])), np.zeros(len(data), int)
    is_vouched = np.isin(numbers, numbers[checked])
    for chosen in (is_vouched, ~is_vouched):  # so that every fold has its share of both
        folds[chosen] = folds_of(numbers[chosen], min(FOLDS, max(independent, 2)))
    owners = np.arange(len(data))
    if mirror and len(data) <= MOST_MIRRORED:
        crops, owners = crops + [crop.flipped(*mirror) for crop in crops], np.tile(owners, 2)

    plain, distinct = crops, len(set(numbers))
    copied = np.tile(
        np.arange(len(plain)), copy_count(len(plain), effort) if copies and len(plain) <= EXAMPLES / 2 else 0
    )

    def copy(number: int) -> Crop:
        return bent_copy(plain[copied[number]], distinct, np.random.default_rng([seed, number]))

    crops, owners = plain + map_on_threads(copy, range(len(copied)), jobs), np.append(owners, owners[copied])
    folds, checked = folds[owners], checked[owners]
    if independent < 2:  # nothing can be held out, so the stages are tuned on copies, and no error is reported
        folds, checked = np.arange(len(crops)) % 2, checked | (not independent)

    points, known, visible, boxes = (
        np.array([getattr(crop, name) for crop in crops]) for name in ("points", "known", "visible", "box")
    )
    labels = np.where(known[..., None], points, np.nan)
    shape_model = learn_shape_model(labels if distinct < FEW else labels[: len(plain)])
    frames = np.array([crop.frame for crop in plain])
    corners = frames[:, :2]
    placement = learn_placement(
        shape_model.mean,
        points[: len(plain)] - corners[:, None],
        boxes[: len(plain)] - np.tile(corners, 2),
        frames[:, 2:] - corners,
    )
    placement = replace(placement, two_sided=bool(mirrored.any() and not mirror), symmetric=bool(mirror))
    least = float(abs(fit_poses(shape_model.mean, reflected(shapes, mirrored))[0]).min())
    smallest = max(least / 8, min(0.7 * least, SMALLEST_SOUGHT), 12.0)
    each = [crop.image for crop in crops], shape_model.complete(labels), known, visible, checked
    is_copy = np.arange(len(crops)) >= len(plain)
    return Examples(
        *each, is_copy, boxes, folds, shape_model, placement, scenes, smallest, independent, jobs, seed, effort
    )


def misplaced_mirror_images(data: Dataset, jobs: int) -> list[int]:
    """The objects whose shapes are of the other side, and whose images are not: their y is flipped, most likely."""
    shapes, mirrored = completed(data)
    if not mirrored.any() or mirrored.mean() >= BOTH_SIDES:
        return []
    suspects = np.flatnonzero(mirrored)
    chosen = np.append(suspects, np.flatnonzero(~mirrored)[:100])
    crops, _ = read_crops(data[chosen], shapes[chosen], jobs, silent)
    crops[: len(suspects)] = [crop.flipped() for crop in crops[: len(suspects)]]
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
    for mirror in find_mirrors(mean, tolerance, tilted=len(some) >= FOLDS or len(mean) <= SPARSE):
        flipped = signatures([crop.flipped(*mirror) for crop in some], mean)
        if len(some) < FOLDS:
            if (plain * flipped).sum(1).mean() > ALIKE:
                return mirror
            continue
        difference = plain - flipped
        asymmetry = (difference.mean(0) ** 2).sum() - difference.var(0, ddof=1).sum() / len(some)
        if asymmetry < ASYMMETRY * plain.var(0, ddof=1).sum():
            return mirror
    return None
