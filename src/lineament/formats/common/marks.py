"""Objects from the single labelled points and the rectangles that drawing tools save."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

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


def with_boxes(objects: list[Entry], boxes: list[Entry]) -> list[Entry]:
    """The entries of one group. A box is an object's only if neither has a rival, and else stands alone."""
    return [replace(objects[0], box=boxes[0].box)] if len(objects) == len(boxes) == 1 else objects + boxes
