"""What a format is: how it is recognised, the entries that it reads, and the items that it writes."""

import enum
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

import numpy as np

from lineament.dataset import MAX_POINTS, Sample, Scheme, by_image
from lineament.errors import LineamentError
from lineament.formats.common.checksum import checksum
from lineament.formats.common.coordinates import OURS, Coordinates
from lineament.formats.common.document import Document
from lineament.storage.images import Picture

MISSING = (np.nan, np.nan)
NO_CATEGORY = "object"
"""What objects are called where a format needs a category and they have none."""


@dataclass
class Entry:
    """One object in a label file's own coordinates, before its image is found.

    With no points it is a bare box, or an image with no object.
    """

    source: str
    image: str
    """The image as the file names it. Empty if the file is named after it."""
    points: Sequence[Sequence[float]] | np.ndarray = ()
    names: Sequence[str] = ()
    ordered: bool = True
    """False if the names are whichever points this object has, in no order."""
    hidden: Sequence[bool] | None = None
    box: Sequence[float] | None = None
    box_label: str = ""
    """What a drawing tool calls the rectangle."""
    scale: float | None = None
    size: tuple[float, float] | None = None
    """The image's width and height, if the file states them."""
    checked: bool = True
    specimen: str = ""
    scheme: Scheme = field(default_factory=Scheme)
    alias: str = ""
    """The name that the image had before a tool renamed it."""
    coordinates: Coordinates | None = None
    """Where they are not the format's usual ones."""

    @property
    def has_points(self) -> bool:
        return not np.isnan(self.points).all()

    def validated(self) -> "Entry":
        """This entry with its points as an array, once the values that came from JSON prove to be of their types."""
        if len(self.points) > MAX_POINTS:
            raise LineamentError(f"{len(self.points):,} points are more than the limit of {MAX_POINTS:,}")
        if self.names and len(self.names) != len(self.points):
            raise LineamentError(f"{len(self.points)} points, where {len(self.names)} are named")
        if len(set(names := [*map(composed, self.names)])) < len(names):
            raise LineamentError(f"two points have the name {Counter(names).most_common(1)[0][0]!r}")
        points = np.array(self.points, float).reshape(len(self.points), 2)
        size = self.size and (float(self.size[0]), float(self.size[1]))
        box = None if self.box is None else np.array(self.box, float).reshape(4).tolist()
        return replace(self, image=str(self.image), points=points, names=names, size=size, box=box)

    def arranged(self, order: Sequence[str]) -> "Entry":
        """This entry with the named points in that order, and missing where it has none of the name."""
        if list(self.names) == list(order):
            return replace(self, ordered=True)
        if unknown := set(self.names).difference(order):
            raise LineamentError(f"the other objects have no point named {min(unknown)!r}")
        index = {name: place for place, name in enumerate(self.names)}
        picks = [index.get(name, -1) for name in order]
        points = np.vstack([self.points, MISSING])[picks]
        hidden = None if self.hidden is None else np.append(self.hidden, False)[picks].tolist()
        return replace(self, points=points, names=order, ordered=True, hidden=hidden, scheme=self.scheme.picked(picks))


@dataclass(frozen=True)
class Item:
    """One object to write, with the name that the file gives to its image. Its own points are the file's."""

    sample: Sample
    image: str
    picture: Picture
    scheme: Scheme
    coordinates: Coordinates

    @cached_property
    def points(self) -> np.ndarray:
        if not self.known.any():  # its image may be unreadable
            return self.sample.points
        points = self.coordinates.from_pixels(self.sample.points, self.picture)
        return points if self.coordinates.extent else points.round(3)

    @property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.sample.points[:, 0])

    @property
    def hidden(self) -> np.ndarray:
        return np.zeros_like(self.known) if self.sample.hidden is None else self.sample.hidden

    @property
    def bounds(self) -> list[float]:
        """The object's box, or for a format that must have one, the bounds of its points."""
        points = np.reshape(self.sample.box or self.sample.points[self.known], (-1, 2))
        corners = [points.min(axis=0), np.maximum(points.max(axis=0), points.min(axis=0) + (not self.sample.box))]
        return box_around(self.coordinates.from_pixels(corners, self.picture))

    @property
    def is_fit(self) -> bool:
        return not self.sample.checked and bool(self.known.any())

    @property
    def checksum(self) -> str:
        """What marks the object as an unchecked fit. Empty if it is not one."""
        return checksum(self.points) if self.is_fit else ""


class Holds(enum.Flag):
    """What a format can keep beside coordinates."""

    NAMES = enum.auto()
    MISSING = enum.auto()
    HIDDEN = enum.auto()
    SCALE = enum.auto()
    BOXES = enum.auto()
    FRACTIONS = enum.auto()
    UNCHECKED = enum.auto()
    SPECIMENS = enum.auto()
    CATEGORY = enum.auto()
    EDGES = enum.auto()
    CURVES = enum.auto()
    TWINS = enum.auto()


@dataclass(frozen=True)
class Format:
    name: str
    title: str
    suffix: str
    recognises: Callable[[Document], bool]
    read: Callable[[Document], Iterator[Entry]]
    write: Callable[[Sequence[Item], Sequence[str]], str] | None = None
    """The text of one file, from its items and the names of the points."""
    holds: Holds = Holds.FRACTIONS
    file_for_each: Literal["set", "image", "object"] = "set"
    coordinates: Coordinates = OURS
    states_size: bool = False
    caveats: Callable[[Sequence[Item]], Iterable[str]] = lambda items: ()
    """What the format's own tool will not take as it is meant."""
    holds_fits: Callable[[Document], bool] = lambda document: False
    """Whether a model wrote this file, as opposed to a person."""
    is_export: bool = False
    """Whether such files are mostly copies of other labels, if any lie in the same folder."""
    may_be_scaled: bool = False
    """Whether tools also write physical units in this format, with nothing to tell them by."""


def box_around(points: Sequence[Sequence[float]] | np.ndarray) -> list[float]:
    return [*np.min(points, axis=0).tolist(), *np.max(points, axis=0).tolist()]


def edges_among(pairs: Iterable[Sequence[int]] | None, count: int, first: int = 0) -> tuple[tuple[int, int], ...]:
    """The pairs that join two of `count` points, which the file numbers from `first`."""
    edges = ((int(pair[0]) - first, int(pair[-1]) - first) for pair in pairs or ())
    return tuple(edge for edge in edges if min(edge) >= 0 and max(edge) < count)


def image_groups(items: Sequence[Item]) -> list[list[Item]]:
    return [[items[index] for index in indices] for indices in by_image(item.image for item in items).values()]


def objects(items: Iterable[Item]) -> list[Item]:
    """Those that have points or a box."""
    return [item for item in items if item.known.any() or item.sample.box]


def common_folder(images: Iterable[Path]) -> Path:
    try:
        return Path(os.path.commonpath(list({image.parent for image in images})))
    except ValueError:
        raise LineamentError("the images are on several drives, so no one folder can mirror them") from None


def numbered(count: int) -> list[str]:
    """What points with no names are called where a format needs names."""
    return [str(index) for index in range(count)]


def plain(name: str) -> str:
    """One spelling of a name: a number without its leading zeros, and accents joined to their letters."""
    return name.lstrip("0") or "0" if name.isdecimal() else composed(name)


def composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def rounded(values: Iterable[float]) -> list[float]:
    """Coordinates to the thousandth of a pixel that every format is written with."""
    return [round(float(value), 3) for value in values]


def xml_text(root: ElementTree.Element) -> str:
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
