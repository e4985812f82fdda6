"""From the files that a user names to the tasks of a run."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lineament.batch.tasks import Hint, Task
from lineament.dataset import Sample
from lineament.errors import LineamentError
from lineament.formats import inspect_dataset, read_boxes
from lineament.model import Model
from lineament.plotting.drawing import is_drawing
from lineament.shapes.boxes import Box
from lineament.storage.paths import identity, list_images


@dataclass
class Plan:
    images: list[Path]
    all: bool = False
    hints: dict[Path, list[Hint]] = field(default_factory=dict)
    labels: dict[tuple[Path, int], Sample] = field(default_factory=dict)
    """By image and object, the label that is being completed."""
    drawings: dict[Path, Path] = field(default_factory=dict)
    inputs: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def tasks(self) -> Iterator[Task]:
        return (Task(image, self.hints.get(image, ()), self.all, self.drawings.get(image)) for image in self.images)


def plan(
    model: Model,
    paths: Sequence[Path],
    *,
    boxes: Sequence[Path] = (),
    pins: Path | None = None,
    image_folder: Path | None = None,
    all: bool = False,
    draw: Path | None = None,
) -> Plan:
    """Plan to fit the images at `paths`, or with none, those that `pins` names."""
    images = list_images(paths)
    if draw:  # an earlier run's drawings may lie among the images
        inside, named = os.path.join(draw.resolve(), ""), set(paths)  # noqa: PTH118
        images = [p for p in images if p in named or not (identity(p).startswith(inside) and is_drawing(p))] or images
    work = Plan(images, all, inputs=[*images, *boxes])
    labels = _read_pins(work, model, pins, boxes, image_folder) if pins else {}
    boxes_of = read_boxes(boxes, work.images, images=image_folder) if boxes else {}
    for image in boxes_of.keys() | labels.keys():
        _add_objects(work, image, boxes_of.get(image, []), labels.get(image, []))
    if boxes and (bare := [image for image in work.images if image not in work.hints]):
        work.notes.append(f"{len(bare):,} of the images have no box, and so no row, such as {bare[0]}")
        work.images = [image for image in work.images if image in work.hints]
    if draw:
        work.drawings = _drawings(work.images, draw)
    return work


def _read_pins(
    work: Plan, model: Model, path: Path, boxes: Sequence[Path], image_folder: Path | None
) -> dict[Path, list[Sample]]:
    names = model.names or model.point_count
    reading = inspect_dataset(path, boxes=boxes, images=image_folder, given=work.images, names=names)
    first = reading.checked()[0]
    if len(first.points) != model.point_count:
        raise LineamentError(f"{first.source}: {len(first.points)} points, where the model has {model.point_count}")
    work.inputs += reading.files
    work.images = work.images or list_images(str(sample.image) for sample in reading.everything)
    places = {identity(image): image for image in work.images}
    labels: dict[Path, list[Sample]] = {}
    for sample in reading.everything:
        if image := places.get(identity(str(sample.image))):
            labels.setdefault(image, []).append(sample)
    if not labels:
        raise LineamentError(f"{path}: none of its labels is for one of the images")
    return labels


def _add_objects(work: Plan, image: Path, boxes: list[Box], labels: list[Sample]) -> None:
    """An object for each label that has points, and for each box that no label has taken."""
    pinned = [label for label in labels if np.isfinite(label.points).any()]
    free = Counter(boxes) - Counter(label.box for label in pinned if label.box)
    hints = [Hint(label.box, _pins(label.points)) for label in pinned]
    for box in boxes:
        if free[box]:
            free[box] -= 1
            hints.append(Hint(box))
    if hints:
        work.hints[image] = hints
    work.labels.update(((image, number), label) for number, label in enumerate(pinned or labels[:1]))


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
