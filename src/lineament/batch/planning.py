"""From the files that a user names to the tasks of a run."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from lineament.batch.tasks import Hint, Task
from lineament.dataset import Sample, Scheme
from lineament.errors import LineamentError
from lineament.formats import inspect_dataset, read_boxes
from lineament.formats.datasets.reading import Reading
from lineament.model import Model
from lineament.shapes.boxes import Box
from lineament.storage.drawings import is_drawing
from lineament.storage.paths import file_of, identity, list_images


@dataclass
class Plan:
    images: list[Path]
    all: bool = False
    everywhere: bool = False
    hints: dict[Path, list[Hint]] = field(default_factory=dict)
    labels: dict[tuple[Path, int], Sample] = field(default_factory=dict)
    """By image and object, the label that is being completed."""
    names: tuple[str, ...] = ()
    """Of the points: the model's, or else the labels'."""
    scheme: Scheme = field(default_factory=Scheme)
    scale: float | None = None
    """That of every image, whatever its label or its file says."""
    scales: dict[Path, float] = field(default_factory=dict)
    """What the labels say of each image, for its objects that have no label."""
    pins: Path | None = None
    draw: Path | None = None
    drawings: dict[Path, Path] = field(default_factory=dict)
    inputs: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def tasks(self) -> Iterator[Task]:
        for image in self.images:
            yield Task(image, self.hints.get(image, ()), self.all, self.drawings.get(image), self.everywhere)

    def leave_out(self, images: list[Path], cause: str) -> None:
        if gone := set(images):
            self.notes.append(f"{len(gone):,} of the images {cause}, such as {images[0]}")
            self.images = [image for image in self.images if image not in gone]


def plan(
    model: Model,
    paths: Sequence[Path],
    *,
    boxes: Sequence[Path] = (),
    pins: Path | None = None,
    skip: Sequence[Path] = (),
    image_folder: Path | None = None,
    all: bool = False,
    everywhere: bool = False,
    scale: float | None = None,
    draw: Path | None = None,
    **choices: Any,
) -> Plan:
    """Plan to fit the images at `paths`, or with none, those that `pins` names. `skip` may leave none to fit.

    `choices` are those of `read_dataset`.
    """
    work = Plan(list_images(paths), all, everywhere, names=model.names, scale=scale, pins=pins, draw=draw)
    work.leave_out([image for image in work.images if is_drawing(image)], "are our own drawings, and are passed over")
    if paths and not work.images:
        raise LineamentError(f"{', '.join(map(str, paths))}: there are only drawings of fits; name the photos")
    work.inputs += [*map(file_of, work.images), *boxes]
    names = model.names or model.point_count
    options: dict[str, Any] = {"images": image_folder, "given": work.images, "names": names} | choices
    labels = _take_pins(work, model, inspect_dataset(pins, boxes=boxes, **options)) if pins else {}
    boxes_of = read_boxes(boxes, work.images, images=image_folder) if boxes else {}
    for image in boxes_of.keys() | labels.keys():
        _add_objects(work, image, boxes_of.get(image, []), labels.get(image, []))
    if boxes:
        work.leave_out([image for image in work.images if image not in work.hints], "have no box, and so no row")
    if draw:  # before any are skipped, so that an image is drawn at one place in every run
        work.drawings = _drawings(work.images, draw)
    for path in skip:
        reading = inspect_dataset(path, **options)
        done = {identity(str(sample.image)) for sample in reading.checked() if sample.checked}
        work.inputs += reading.files
        work.leave_out([image for image in work.images if identity(image) in done], f"are labelled in {path}")
    return work


def _take_pins(work: Plan, model: Model, reading: Reading) -> dict[Path, list[Sample]]:
    first = reading.checked()[0]
    if len(first.points) != model.point_count:
        raise LineamentError(f"{first.source}: {len(first.points)} points, where the model has {model.point_count}")
    work.inputs += reading.files
    work.notes += [*reading.notes, *reading.unused]
    work.names, work.scheme = work.names or reading.everything.names, reading.everything.scheme
    work.images = work.images or list(dict.fromkeys(Path(str(sample.image)) for sample in reading.everything))
    places = {identity(image): image for image in work.images}
    labels: dict[Path, list[Sample]] = {}
    others: list[Sample] = []
    for sample in reading.everything:
        (labels.setdefault(image, []) if (image := places.get(identity(str(sample.image)))) else others).append(sample)
    if not labels:
        raise LineamentError(f"{work.pins}: none of its labels is for one of the images")
    if others:
        work.notes.append(f"{len(others):,} of the labels are for other images, and left out: {others[0].source}")
    work.images = list(places.values())
    work.scales = {image: sample.scale for image, samples in labels.items() for sample in samples if sample.scale}
    if work.scale and set(work.scales.values()) - {work.scale}:
        work.notes.append(f"--scale takes the place of the scales in {work.pins}")
    return labels


def _add_objects(work: Plan, image: Path, boxes: list[Box], labels: list[Sample]) -> None:
    """An object for each label that has points or a box, and for each box that no label has taken."""
    placed = [label for label in labels if label.box or np.isfinite(label.points).any()]
    free = Counter(boxes) - Counter(label.box for label in placed if label.box)
    hints = [Hint(label.box, _pins(label.points) or None) for label in placed]
    for box in boxes:
        if free[box]:
            free[box] -= 1
            hints.append(Hint(box))
    if hints:
        work.hints[image] = hints
    work.labels.update(((image, number), label) for number, label in enumerate(placed))


def _pins(points: np.ndarray) -> dict[int, tuple[float, float]]:
    return {index: (x, y) for index, (x, y) in enumerate(points.tolist()) if not np.isnan(x)}


def _drawings(images: list[Path], folder: Path) -> dict[Path, Path]:
    """Where each image is drawn. The folder is laid out as the images are, so that equal names stay apart."""
    places = [identity(image) for image in images]
    try:
        root = os.path.commonpath(list({os.path.dirname(place) for place in places}))  # noqa: PTH120
    except ValueError:
        raise LineamentError(f"{folder}: the images are on several drives, so no one folder can mirror them") from None
    drawings, taken = {}, set()
    for image, place in zip(images, places, strict=True):
        name = place[len(root) :].lstrip(os.sep)
        while name.casefold() in taken or not name.lower().endswith((".jpg", ".jpeg", ".png")):
            name += ".jpg"
        taken.add(name.casefold())
        drawings[image] = folder / name
    return drawings
