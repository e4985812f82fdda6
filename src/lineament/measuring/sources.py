"""From what a user names to specimens: labels are read, images fitted, and a video tracked."""

import itertools
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from lineament.batch.running import run
from lineament.batch.tasks import Hint, Result, Task
from lineament.core.progress import Progress
from lineament.dataset import Dataset, Sample, Scheme, by_image
from lineament.errors import LineamentError
from lineament.evaluation.evaluating import for_model
from lineament.formats import inspect_dataset, names_from
from lineament.measuring.own_csv import read_table
from lineament.measuring.specimens import Specimen, Specimens, labelled, specimens_of
from lineament.model import Model, load
from lineament.plotting.ellipses import Outlines
from lineament.shapes.boxes import bounds
from lineament.shapes.mirror import find_mirror
from lineament.storage.images import IMAGE_SUFFIXES, ImageSource
from lineament.storage.paths import PathLike, as_paths, file_of, identity, list_images, suffix_of, walk
from lineament.tracking import Frame, track

VIDEO_SUFFIXES = ".avi", ".flv", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ogv", ".webm", ".wmv"


@dataclass
class Source:
    """What is known before any image is fitted, so that a wrong name or output is refused first."""

    names: tuple[str, ...]
    count: int
    load: Callable[[int | None, Progress], list[Specimen]]
    scheme: Scheme = field(default_factory=Scheme)
    files: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    model: Model | None = None

    @property
    def outlines(self) -> Outlines:
        return (self.model and self.model.outlines) or self.scheme.edges

    @property
    def twins(self) -> Sequence[int]:
        """Each point's mirror image, if the labels state it, or if the model's mean shape shows it."""
        mirror = find_mirror(self.model.shape_model.mean) if self.model and not self.scheme.twins else None
        return mirror.twins.tolist() if mirror else self.scheme.twins

    @staticmethod
    def ready(specimens: Specimens, scheme: Scheme | None = None) -> "Source":
        return Source(specimens.names, len(specimens.rows[0].points), lambda *_: specimens.rows, scheme or Scheme())


def open_source(
    data: Any, model: Model | None = None, *, all: bool = False, images: PathLike | None = None, **choices: Any
) -> Source:
    """Paths, or whatever `specimens_of` takes. `choices` are keywords of `read_dataset`."""
    items = [data] if isinstance(data, str | os.PathLike) else data
    if isinstance(data, Source):
        source = data
    elif isinstance(items, list | tuple) and items and isinstance(items[0], str | os.PathLike):
        source = _files(as_paths(items), model, all, None if images is None else Path(images), choices)
    elif unknown := choices.keys() - {"point_names"}:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    elif model is None:
        source = Source.ready(specimens_of(data), data.scheme if isinstance(data, Dataset) else None)
    elif isinstance(data, Dataset):
        source = _fitting(model, data, [], all)
    else:
        raise LineamentError(f"a model fits files or a data set, not {type(data).__name__}; or measure its fits alone")
    if names := tuple(names_from(choices.get("point_names"))):
        if len(names) != source.count or not set(source.names) <= set(names):
            has = f"are named {', '.join(source.names)}" if source.names else f"number {source.count}"
            raise LineamentError(f"{len(names)} point names are given, and the points {has}")
        source.names = source.names or names
    return source


def _files(paths: list[Path], model: Model | None, all: bool, folder: Path | None, choices: dict[str, Any]) -> Source:
    if any(suffix_of(path.name) in VIDEO_SUFFIXES and not path.is_dir() for path in paths):
        if len(paths) > 1:
            raise LineamentError("a video is measured by itself, as its rows are frames")
        return _tracking(model or load(), paths[0])
    named: list[Path] = []
    holders: list[Path] = []
    for path in paths:
        (named if not path.is_dir() and suffix_of(file_of(path).name) in IMAGE_SUFFIXES else holders).append(path)
    is_plain = not any(value for name, value in choices.items() if name != "point_names")
    table = _tables(paths, folder) if is_plain else None
    if table and (model is None or table.are_frames):
        if model and model.point_count != len(table.rows[0].points):
            raise LineamentError(
                f"{paths[0]}: {len(table.rows[0].points)} points, and the model has {model.point_count}"
            )
        table.names = model.names if model else table.names
        return replace(Source.ready(table), files=paths, model=model)
    wanted: dict[str, Any] = {"names": model.names or model.point_count} if model else {"need_images": False}
    reading = inspect_dataset(holders, images=folder, given=named, **choices | wanted)
    if has_labels := bool(reading.formats) or any(not path.is_dir() for path in holders):
        reading.checked()
    if has_labels and model is None:
        source = Source.ready(labelled(reading.everything), reading.everything.scheme)
    else:
        folders = [path for path in holders if path.is_dir() and (not has_labels or any(walk(path, IMAGE_SUFFIXES)))]
        source = _fitting(model or load(), reading.everything, list_images(folders + named), all)
        source.notes += ["there are no labels, so the bundled face model fits the images"] * (model is None)
    return replace(source, files=reading.files, notes=source.notes + reading.notes + reading.problems[:-1])


def _tables(paths: list[Path], folder: Path | None) -> Specimens | None:
    """The objects of these files, if all are our own CSV, of the same points in different images."""
    tables = []
    for path in paths:
        if path.is_dir() or suffix_of(path.name) != ".csv" or not (table := read_table(path, folder)):
            return None
        if table.are_frames and len(paths) > 1:
            raise LineamentError(f"{path}: the tracks of a video are measured by themselves, as their rows are frames")
        tables.append(table)
    if len(tables) == 1:
        return tables[0]
    images = [image for table in tables for image in {os.path.abspath(row.image_name) for row in table.rows}]  # noqa: PTH100
    if len({(table.names, len(table.rows[0].points)) for table in tables}) > 1 or len(set(images)) < len(images):
        return None
    return Specimens([row for table in tables for row in table.rows], tables[0].names)


def _tracking(model: Model, video: Path) -> Source:
    def tracked(jobs: int | None, progress: Progress) -> list[Specimen]:
        frames: list[Frame] = []
        try:
            frames.extend(track(model, video, progress=progress))
        except LineamentError as error:  # damaged frames cost the others nothing
            if not frames:
                raise
            source.notes.append(str(error))
        return specimens_of(frames).rows

    return (source := Source(model.names, model.point_count, tracked, files=[video], model=model))


def _fitting(model: Model, labels: Dataset, others: Sequence[Path], all: bool) -> Source:
    """Fit the labelled objects, and search the images that have none."""
    labels = for_model(labels, model)
    objects: list[tuple[ImageSource, list[Sample]]] = [
        (labels[indices[0]].image, [labels[index] for index in indices])
        for indices in by_image(sample.image for sample in labels).values()
    ]
    listed = {identity(image) for image, _ in objects if isinstance(image, Path)}
    objects += [(image, []) for image in others if identity(image) not in listed]
    placed = [[one for one in samples if one.box or np.isfinite(one.points).any()] for _, samples in objects]

    def fitted(jobs: int | None, progress: Progress) -> list[Specimen]:
        tasks = (Task(image, list(map(_hint, own)), all) for (image, _), own in zip(objects, placed, strict=True))
        rows: list[Specimen] = []
        for index, results in enumerate(run(model, tasks, jobs=jobs)):
            # The label of an image with no object may still have its scale.
            own = placed[index] or itertools.repeat(next(iter(objects[index][1]), None))
            rows += map(_completed, results, own)
            progress("Fitting", index + 1, len(objects))
        return rows

    return Source(model.names or labels.names, model.point_count, fitted, labels.scheme, model=model)


def _hint(label: Sample) -> Hint:
    """A model's own earlier fit says where the object is, and holds no point."""
    if label.checked:
        return Hint(label.box, {index: (x, y) for index, (x, y) in enumerate(label.points.tolist()) if x == x})
    x0, y0, x1, y1 = bounds(label.points).tolist()
    return Hint(label.box or (x0 - 0.5, y0 - 0.5, x1 + 0.5, y1 + 0.5))


def _completed(result: Result, label: Sample | None) -> Specimen:
    """What a person placed stands, even where nothing is found."""
    row = Specimen.of_result(result)
    if label is None:
        return row
    points = np.where(np.isfinite(label.points) & label.checked, label.points, row.points)
    return row._replace(points=points, scale=label.scale or result.scale or math.nan, specimen=label.specimen)
