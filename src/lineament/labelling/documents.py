"""What the page edits and the store keeps. These fields and their defaults are the stored format."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from lineament.dataset import MAX_POINTS, Sample
from lineament.shapes.boxes import MAX_COORDINATE, size_of

Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
Place = tuple[Coordinate, Coordinate]
Rectangle = tuple[Coordinate, Coordinate, Coordinate, Coordinate]
Scale = Annotated[float, Field(gt=0)]


class Document(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Point(Document):
    id: str
    """Marks refer to this, so that points can be added, renamed and removed with no change to any label."""
    name: str = ""


class Scheme(Document):
    """The points that every object has, in order, and the lines that join them."""

    points: list[Point] = Field(default=[], max_length=MAX_POINTS)
    joins: list[tuple[str, str]] = []

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len(set(self.ids)) < len(self.ids) or len(set(names := self.names(self.ids))) < len(names):
            raise ValueError("two points have the same name")
        return self

    @staticmethod
    def of(count: int, names: Sequence[str] = (), outlines: Sequence[Sequence[int]] = ()) -> "Scheme":
        points = [Point(id=str(index), name=names[index] if names else "") for index in range(count)]
        return Scheme(points=points, joins=[(str(a), str(b)) for line in outlines for a, b in pairwise(line)])

    @property
    def ids(self) -> list[str]:
        return [point.id for point in self.points]

    def ids_for(self, count: int, names: Sequence[str]) -> list[str] | None:
        """The points that those of a model or a label file are: by name, or else in order. None if they are others."""
        by_name = dict(zip(self.names(self.ids), self.ids, strict=False))
        if names and by_name.keys() >= set(names):
            return [by_name[name] for name in names]
        if set(own := Scheme.of(count).ids) <= set(self.ids):
            return own
        return self.ids if count == len(self.ids) else None

    def edges(self, ids: Sequence[str]) -> tuple[tuple[int, int], ...]:
        index = {id: number for number, id in enumerate(ids)}
        return tuple((index[a], index[b]) for a, b in self.joins if a in index and b in index)

    def names(self, ids: Sequence[str]) -> tuple[str, ...]:
        """Those of some points, with its number for a point that has none. Empty if no point has one."""
        names = {point.id: point.name or str(index) for index, point in enumerate(self.points)}
        return tuple(names[id] for id in ids) if any(point.name for point in self.points) else ()


class Mark(Document):
    """One point of one object."""

    at: Place | None = None
    placed: bool = False
    """Put there, or accepted, by a person. It then holds still, and the others follow it."""
    hidden: bool = False
    missing: bool = False
    """The object has no such point. It keeps its place, in case that is taken back."""
    covariance: tuple[float, float, float] | None = None
    """xx, xy and yy, of a proposed point."""
    doubt: float = 0.0
    """The probability that it is further off than the tolerance."""
    suggestion: Place | None = None
    """Where the model would put a label that it disputes."""


class Object(Document):
    marks: dict[str, Mark] = {}
    """By point id. A point with no mark is still to be placed."""
    checked: bool = False
    """Its placed points are then a label, even while one that the scheme has gained is only proposed."""
    mirrored: bool = False
    confidence: float = 1.0
    """The model's, when it last placed the points."""
    box: Rectangle | None = None
    specimen: str = ""
    """This and the box are those of the label file from which it came."""

    @staticmethod
    def of(sample: Sample, ids: Sequence[str]) -> "Object":
        if np.isnan(sample.points).all():
            return Object(box=sample.box, specimen=sample.specimen)
        hidden = [False] * len(sample.points) if sample.hidden is None else sample.hidden.tolist()
        marks = [
            Mark(missing=True) if math.isnan(x) else Mark(at=(x, y), placed=sample.checked, hidden=is_hidden)
            for (x, y), is_hidden in zip(sample.points.tolist(), hidden, strict=True)
        ]
        by_id = dict(zip(ids, marks, strict=True))
        return Object(marks=by_id, checked=sample.checked, box=sample.box, specimen=sample.specimen)

    @property
    def settled(self) -> dict[str, Mark]:
        """The marks, without those of a checked object that are only proposed."""
        return {id: mark for id, mark in self.marks.items() if mark.placed or mark.missing or not self.checked}

    def points(self, ids: Sequence[str], *, held: bool = False) -> np.ndarray:
        """(n, 2), with NaN for what is missing or not yet placed and, with `held`, for what may still move."""
        points = np.full((len(ids), 2), np.nan)
        for index, mark in enumerate(map(self.marks.get, ids)):
            if mark and mark.at and not mark.missing and (mark.placed or not held):
                points[index] = mark.at
        return points


class Shown(Document):
    """What the model proposed for an image, against which its forecasts are judged."""

    risk: float
    """The probability that it gave to a correction."""
    objects: list[dict[str, Place]]


class Annotation(Document):
    """All that is known of one image."""

    objects: list[Object] = []
    verdict: Literal["open", "accepted", "skipped"] = "open"
    scale: Scale | None = None
    """Physical units a pixel."""
    shown: Shown | None = None

    @property
    def correction(self) -> float:
        """The furthest that a point is from where it was shown, in object sizes. 1 if an object came or went."""
        if not self.shown or len(self.shown.objects) != len(self.objects):
            return 1.0
        furthest = 0.0
        for shown, each in zip(self.shown.objects, self.objects, strict=True):
            if shown and (size := size_of(points := each.points(list(shown)))) > 0:
                furthest = max(furthest, np.nanmax(np.linalg.norm(points - [*shown.values()], axis=1)) / size)
        return float(furthest)


class Settings(Document):
    tolerance: float = Field(default=0.02, gt=0, le=1)
    """How far off a point may be, in object sizes."""
    scale: Scale | None = None
    """For the images that have none of their own."""


class Origin(Document):
    """What the label files from which the work began say of their points, to be written with them again."""

    ids: list[str] = []
    category: str = ""
    curves: tuple[int, ...] = ()
    twins: tuple[int, ...] = ()
    scaled: bool = False
    """Whether they have scales, whose unit they do not name. A ruler then measures in that unit too."""


class Trained(Document):
    """The work's latest model."""

    file: str
    ids: list[str]
    labels: dict[int, int]
    """A checksum of the labels that it learned from each image."""
    draft: bool
    beats: str = ""
    """The model that the user gave, if this one is better on their labels."""


class Saved(Document):
    """What was last written for the user."""

    format: str
    with_fits: bool
    edits: int


class Identity(Document):
    """What tells this work's outputs from those of another that had the same name."""

    token: str
