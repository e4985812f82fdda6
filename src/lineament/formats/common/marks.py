"""Objects from the single labelled points and the rectangles that drawing tools save."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lineament.errors import LineamentError
from lineament.formats.common.document import Document
from lineament.formats.common.format import Entry


class Mark(NamedTuple):
    label: str
    point: Sequence[float]
    hidden: bool = False


class RepeatedLabel(LineamentError):
    def __init__(self, label: str, index: int) -> None:
        super().__init__(f"a second point is labelled {label!r}; if there are several objects")
        self.index = index


def marked_object(document: Document, source: str, image: str, marks: Sequence[Mark]) -> Entry:
    """Points are matched by label, or if all have one label, by the order in which they were placed."""
    labels = [mark.label for mark in marks]
    entry = Entry(source, image, [mark.point for mark in marks], labels, False, [mark.hidden for mark in marks])
    if len(set(labels)) == 1 < len(labels):
        document.note(f"every point has the label {labels[0]!r}, so they are taken in the order of the file")
        entry.names = ()
    elif len(set(labels)) < len(labels):
        raise next(RepeatedLabel(label, index) for index, label in enumerate(labels) if label in labels[:index])
    return entry


def with_boxes(objects: list[Entry], boxes: list[Entry], is_group: bool) -> list[Entry]:
    """A box is an object's if they are a group of two, or if it is the one box that is around that object alone."""
    if is_group and len(objects) == len(boxes) == 1:
        pairs = [[0, 0]]
    else:
        is_around = np.array([[_is_around(box, entry) for box in boxes] for entry in objects], bool, ndmin=2)
        pairs = np.argwhere(is_around & (is_around.sum(0) == 1) & (is_around.sum(1, keepdims=True) == 1)).tolist()
    objects = list(objects)
    for row, column in pairs:
        objects[row] = replace(objects[row], box=boxes[column].box, box_label=boxes[column].box_label)
    return objects + [box for column, box in enumerate(boxes) if all(column != taken for _, taken in pairs)]


def _is_around(box: Entry, entry: Entry) -> bool:
    if not entry.has_points or box.box is None:
        return False
    centre = np.nanmean(np.array(entry.points, float), axis=0)
    return bool((centre >= box.box[:2]).all() and (centre <= box.box[2:]).all())
