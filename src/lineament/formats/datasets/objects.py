"""Telling which labels, fits and boxes are of one object."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lineament.dataset import Sample, by_image
from lineament.errors import LineamentError
from lineament.formats.boxes import read_boxes
from lineament.formats.datasets.collecting import Findings, Label
from lineament.shapes.boxes import checked_box, size_of
from lineament.storage.images import Picture
from lineament.storage.paths import PathLike, identity

_SAME_OBJECT = 0.1  # two labels this close, in object sizes, are of one object
_SAME_PLACE = 0.3  # a fit may be far worse than that, and is still of the object whose bounds it overlaps this much


def has_points(sample: Sample) -> bool:
    return not np.isnan(sample.points[:, 0]).all()


def _of_images(samples: Sequence[Sample]) -> dict[str, list[int]]:
    return by_image(identity(str(sample.image)) for sample in samples)


def without_repeats(samples: Sequence[Sample], labels: Sequence[Label], findings: Findings) -> list[Sample]:
    """A checked label takes the place of the fits of its object. Any other repeat is reported."""
    dropped: set[int] = set()
    origins = [label.origin for label in labels]
    for indices in (indices for indices in _of_images(samples).values() if len(indices) > 1):
        found = [index for index in indices if has_points(samples[index])]
        # That one file lists an image as empty means nothing, if it or another has an object there.
        blank = [index for index in indices if index not in found and not samples[index].box]
        dropped.update(blank[len(blank) == len(indices) :])
        dropped.update(_superseded(samples, origins, found))
        kept = [index for index in found if index not in dropped]
        shapes = np.array([samples[index].points for index in kept])
        for later in range(1, len(kept)):
            distances = _distances(shapes[:later], shapes[later])
            if distances.min() <= _SAME_OBJECT * size_of(shapes[later]):
                this, first = kept[later], kept[distances.argmin()]
                # A file may hold a specimen twice on purpose: that is how measurement error is found.
                is_meant = distances.min() >= 1 and labels[this].file == labels[first].file
                messages = findings.notes if is_meant else findings.problems
                messages.append(f"{samples[this].source}: a duplicate label of the object at {samples[first].source}")
    return [sample for index, sample in enumerate(samples) if index not in dropped]


def _distances(shapes: np.ndarray, shape: np.ndarray) -> np.ndarray:
    return np.ma.masked_invalid(np.linalg.norm(shapes - shape, axis=2)).mean(axis=1).filled(np.inf)


def _superseded(samples: Sequence[Sample], origins: Sequence[object], indices: list[int]) -> set[int]:
    fits = np.array([index for index in indices if not samples[index].checked], int)
    shapes, beaten = np.array([samples[index].points for index in fits]), set()
    for index in (index for index in indices if samples[index].checked and len(fits)):
        points = samples[index].points
        distances = _distances(shapes, points)
        beaten.update(fits[distances <= _SAME_OBJECT * size_of(shapes)].tolist())
        for origin in {origins[fit] for fit in fits} - {origins[index]}:  # what was written with it is a neighbour
            nearest = min((row for row, fit in enumerate(fits) if origins[fit] == origin), key=distances.__getitem__)
            if _overlap(points, _bounds(shapes[nearest])) >= _SAME_PLACE:
                beaten.add(int(fits[nearest]))
    return beaten


def with_boxes(samples: list[Sample], files: list[Path], images: PathLike | None, findings: Findings) -> list[Sample]:
    """Give each object the box that overlaps it most."""
    indices, sources = _of_images(samples), ", ".join(map(str, files))
    try:
        boxes = read_boxes(files, map(Path, indices), images=images) if indices else {}
    except LineamentError as error:
        findings.problems += str(error).splitlines()
        return samples
    samples, spare = list(samples), Counter[Path]()
    for image, choices in boxes.items():
        objects = [index for index in indices[str(image)] if has_points(samples[index])]
        overlaps = np.array([[_overlap(samples[index].points, box) for box in choices] for index in objects])
        if overlaps.size == 1:  # a detector's box can be far off, and still be meant for this object
            overlaps[:] = 1
        spare[image] = len(choices)
        while overlaps.size and overlaps.max() > 0:
            row, column = np.unravel_index(overlaps.argmax(), overlaps.shape)
            overlaps[row], overlaps[:, column] = 0, 0
            sample, spare[image] = samples[objects[row]], spare[image] - 1
            try:
                samples[objects[row]] = replace(sample, box=checked_box(choices[column], Picture(image).size))
            except LineamentError as error:
                findings.problems.append(f"{sources}: {sample.image}: {error}")
    if lacking := [sample for sample in samples if sample.box is None and has_points(sample)]:
        findings.notes.append(f"{len(lacking)} of the objects have no box, such as {lacking[0].source}")
    if spare := +spare:
        findings.unused.append(
            f"boxes of no labelled object are not read: {spare.total():,}, as in {next(iter(spare))}"
        )
    return samples


def _bounds(points: np.ndarray) -> list[float]:
    return [*np.nanmin(points, axis=0) - 0.5, *np.nanmax(points, axis=0) + 0.5]


def _overlap(points: np.ndarray, box: Sequence[float]) -> float:
    """Intersection over union, of a box and the bounds of the points."""
    low, high = np.reshape(_bounds(points), (2, 2))
    shared = np.prod(np.maximum(np.minimum(high, box[2:]) - np.maximum(low, box[:2]), 0))
    return float(shared / (np.prod(high - low) + np.prod(np.subtract(box[2:], box[:2])) - shared))
