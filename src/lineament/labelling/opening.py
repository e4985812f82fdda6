"""From what the user names, a folder, a video or labels, to work that is ready for the page."""

import glob
import secrets
import warnings
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lineament.core.progress import Progress, silent
from lineament.dataset import Dataset, by_image
from lineament.errors import LineamentError
from lineament.formats import Reading, inspect_dataset
from lineament.formats.datasets.objects import has_points
from lineament.formats.datasets.registry import BINARY_FORMATS, LABEL_SUFFIXES
from lineament.labelling.documents import Annotation, Identity, Object, Origin, Scheme
from lineament.labelling.jobs import model_in
from lineament.labelling.learner import Given
from lineament.labelling.places import Places
from lineament.labelling.work import IMPORTED, Work, key_of
from lineament.shapes.boxes import size_of
from lineament.storage.drawings import is_drawing
from lineament.storage.images import IMAGE_SUFFIXES
from lineament.storage.paths import identity, list_images, suffix_of, walk

FRAMES = 100
"""Of a video, by default: about what its model needs."""


class Found(NamedTuple):
    """What the source holds."""

    images: list[Path]
    reading: Reading


def inspect_source(places: Places, *, frames: int | None = None, progress: Progress = silent, **reading: Any) -> Found:
    """`reading` is passed to `inspect_dataset`. A video's frames are picked once, or again if a number is given."""
    source, suffix, is_resumed = places.source, suffix_of(places.source.name), places.work.exists()
    if suffix in IMAGE_SUFFIXES and not source.is_dir():
        return Found(list_images(source), Reading())
    if source.is_dir() or suffix in {*LABEL_SUFFIXES, *BINARY_FORMATS, ".yaml", ".yml"}:
        # What we saved among the sources must not come back as someone's labels.
        holds_ours = is_resumed and places.output.resolve().is_relative_to(source.resolve())
        labels = Reading() if holds_ours else inspect_dataset(source, **reading)
        if not source.is_dir() or (labels.formats and labels.problems != [f"{source}: there are no labelled objects"]):
            labels.checked()
        has_images = source.is_dir() and (not (labels.dataset or holds_ours) or any(walk(source, IMAGE_SUFFIXES)))
        images = list_images(source) if has_images else []
        return Found([image for image in images if not is_drawing(image)], labels)
    if frames is None and is_resumed and (picked := sorted(places.frames.glob(f"{glob.escape(source.stem)}-*.png"))):
        return Found(picked, Reading())

    from lineament.labelling.frames import pick_frames

    return Found(pick_frames(source, places.frames, frames or FRAMES, progress), Reading())


def take_in(work: Work, found: Found, model_file: Path | None = None, point_names: Sequence[str] = ()) -> Given | None:
    """Add a source's images to the work, and its labels to the images that the user has not touched.

    New work takes its points from the labels, or else from the names that are given, or else from the model.
    """
    data = found.reading.everything
    work.add_images(map(identity, found.images))
    if not work.images and not data:
        raise LineamentError("there are no images to label")
    if not work.recall("identity", Identity):
        work.write({"identity": Identity(token=secrets.token_hex(8))})
    model = model_in(model_file.resolve()) if model_file else None
    if not work.scheme.points and (
        count := len(data[0].points) if data else len(point_names) or (model and model.point_count)
    ):
        like = model if model and model.point_count == count else None
        names, lines = (like.names, like.outlines) if like else ((), ())
        category, edges, curves, twins = astuple(data.scheme)
        scheme = Scheme.of(count, data.names or point_names or names, edges or lines)
        scaled = any(sample.scale for sample in data)
        origin = Origin(ids=scheme.ids, category=category, curves=curves, twins=twins, scaled=scaled)
        work.write({"scheme": scheme, "origin": origin})
    if data:
        _import(work, data)
    if not (model and model_file):
        return None
    if not (ids := work.scheme.ids_for(model.point_count, model.names)):
        counts = f"{model.point_count} points, and the labels have {len(work.scheme.points)}"
        raise LineamentError(f"{model_file}: the model has {counts}")
    return Given(model_file.resolve(), tuple(ids))


def oddness(work: Work, data: Dataset) -> dict[int, float]:
    """How far each image's strangest point is from the mean shape. It orders a review until there is a model."""
    data = data[np.flatnonzero(size_of(data.points) > 0)] if data else data
    if len(data) < 3:
        return {}
    from lineament.shapes.shape_model import procrustes_mean
    from lineament.shapes.sides import find_sides, reflected
    from lineament.shapes.similarity import align

    shapes = reflected(data.points, find_sides(data.points))
    mean = np.nan_to_num(procrustes_mean(shapes))
    offsets = np.nan_to_num(np.linalg.norm(align(shapes, mean) - mean, axis=2))
    worst = (offsets / (np.median(offsets, axis=0) + offsets.mean() + 1e-9)).max(1)
    images = work.add_images(identity(str(sample.image)) for sample in data)
    return {images[index]: float(worst[index]) for index in np.argsort(worst)}


def _import(work: Work, data: Dataset) -> None:
    if not (ids := work.scheme.ids_for(len(data[0].points), data.names)):
        cause = f"these labels have other points than the work in {work.folder}, so they are passed over"
        return warnings.warn(f"{data[0].source}: {cause}", stacklevel=1)
    groups = by_image(identity(str(sample.image)) for sample in data)
    annotations = {}
    for image, positions in zip(work.add_images(groups), groups.values(), strict=True):
        samples = [data[position] for position in positions]
        objects = [Object.of(sample, ids) for sample in samples if sample.box or has_points(sample)]
        annotation = Annotation(objects=objects, scale=next((each.scale for each in samples if each.scale), None))
        if work.store.read(key_of(image)).writer in ("", IMPORTED) and annotation != work.annotation(image):
            annotations[key_of(image)] = annotation
    work.write(annotations, IMPORTED)
