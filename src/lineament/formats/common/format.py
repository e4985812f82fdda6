"""What a format is: how it is recognised, the entries that it reads, and the items that it writes."""

import enum
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal
from xml.etree import ElementTree

import numpy as np

from lineament.dataset import MAX_POINTS, Sample, by_image
from lineament.errors import LineamentError
from lineament.formats.common.document import Document
from lineament.storage.images import Picture

MISSING = (np.nan, np.nan)


@dataclass
class Entry:
    """One object as a label file states it, before its image is found. With no points, an image with no object."""

    source: str
    image: str
    """The image as the file names it. Empty if it does not."""
    points: Sequence[Sequence[float]] | np.ndarray = ()
    names: Sequence[str] = ()
    ordered: bool = True
    """False if the names are whichever points this object has, in no order."""
    hidden: Sequence[bool] | None = None
    box: Sequence[float] | None = None
    scale: float | None = None
    size: tuple[float, float] | None = None
    """The image's width and height, if the file states them."""
    to_pixels: Callable[[np.ndarray, tuple[int, int]], np.ndarray] | None = None
    """For a format whose coordinates depend on the image's width and height."""

    def checked(self) -> "Entry":
        """This entry with its points as an array, once the values that came from JSON prove to be of their types."""
        if len(self.points) > MAX_POINTS:
            raise LineamentError(f"{len(self.points):,} points are more than the limit of {MAX_POINTS:,}")
        if self.names and len(self.names) != len(self.points):
            raise LineamentError(f"{len(self.points)} points, where {len(self.names)} are named")
        if len(set(self.names)) < len(self.names):
            raise LineamentError(f"two points have the name {Counter(self.names).most_common(1)[0][0]!r}")
        points = np.array(self.points, float).reshape(len(self.points), 2)
        size = self.size and (float(self.size[0]), float(self.size[1]))
        return replace(self, image=str(self.image), points=points, size=size)

    def arranged(self, order: Sequence[str]) -> "Entry":
        """This entry with the named points in that order, and missing where it has none of the name."""
        if unknown := set(self.names).difference(order):
            raise LineamentError(f"the other objects have no point named {min(unknown)!r}")
        index = {name: place for place, name in enumerate(self.names)}
        picks = [index.get(name, -1) for name in order]
        points = np.vstack([self.points, MISSING])[picks]
        hidden = None if self.hidden is None else np.append(self.hidden, False)[picks].tolist()
        return replace(self, points=points, names=order, ordered=True, hidden=hidden)


@dataclass(frozen=True)
class Item:
    """One object to write, with the name that the file gives to its image."""

    sample: Sample
    image: str
    picture: Picture

    @property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.sample.points[:, 0])

    @property
    def hidden(self) -> np.ndarray:
        return np.zeros_like(self.known) if self.sample.hidden is None else self.sample.hidden

    @property
    def bounds(self) -> Sequence[float]:
        """The object's box, or for a format that must have one, the bounds of its points."""
        if self.sample.box:
            return self.sample.box
        points = self.sample.points[self.known]
        return [*points.min(axis=0), *np.maximum(points.max(axis=0), points.min(axis=0) + 1)]


class Holds(enum.Flag):
    """What a format can keep beside coordinates."""

    NAMES = enum.auto()
    MISSING = enum.auto()
    HIDDEN = enum.auto()
    SCALE = enum.auto()
    BOXES = enum.auto()
    FRACTIONS = enum.auto()


@dataclass(frozen=True)
class Format:
    name: str
    title: str
    suffix: str
    recognises: Callable[[Document], bool]
    read: Callable[[Document], Iterator[Entry]]
    write: Callable[[Sequence[Item], Sequence[str]], str]
    """The text of one file, from its items and the names of the points."""
    holds: Holds
    file_for_each: Literal["set", "image", "object"] = "set"
    states_size: bool = False


def image_groups(items: Sequence[Item]) -> list[list[Item]]:
    return [[items[index] for index in indices] for indices in by_image(item.image for item in items).values()]


def labelled(items: Iterable[Item]) -> list[Item]:
    return [item for item in items if item.known.any()]


def numbered(count: int) -> list[str]:
    """What points with no names are called where a format needs names."""
    return [str(index) for index in range(count)]


def plain(name: str) -> str:
    """A name that is a number, without its leading zeros."""
    return name.lstrip("0") or "0" if name.isdecimal() else name


def rounded(values: Iterable[float]) -> list[float]:
    """Coordinates to the thousandth of a pixel that every format is written with."""
    return [round(float(value), 3) for value in values]


def xml_text(root: ElementTree.Element) -> str:
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
