"""The objects to measure, whether they come as labels, as fits or as the frames of a video."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lineament.batch.tasks import Result
from lineament.dataset import Dataset, Sample, by_image
from lineament.errors import LineamentError
from lineament.fit import Fit
from lineament.formats.lineament_csv import LOST, NOT_FOUND, OK
from lineament.plotting.ellipses import Outlines
from lineament.shapes.sides import find_sides
from lineament.storage.images import ImageSource, Picture
from lineament.tracking.tracker import Frame


class Specimen(NamedTuple):
    """What is not known of it is NaN."""

    image: ImageSource | None
    object: int
    points: np.ndarray
    scale: float = math.nan
    mirrored: float = math.nan
    confidence: float = math.nan
    status: str = ""
    specimen: str = ""
    """What the labels call it, if that is not its image's name."""
    frame: int | None = None
    time: float = math.nan
    fit: Fit | None = None

    @staticmethod
    def fitted(fit: Fit, image: ImageSource | None = None, number: int = 0, **known: Any) -> "Specimen":
        known = {"status": OK if fit.found else NOT_FOUND, "mirrored": fit.mirrored if fit.found else math.nan} | known
        return Specimen(image, number, fit.points, confidence=fit.confidence, fit=fit, **known)

    @staticmethod
    def of_result(result: Result) -> "Specimen":
        scale = result.scale or math.nan
        return Specimen.fitted(result.fit, result.image, result.object, status=result.status, scale=scale)

    @property
    def image_name(self) -> str:
        return "" if self.image is None else self.image if isinstance(self.image, str) else Picture(self.image).name

    @property
    def has_error(self) -> bool:
        """Whether its image could not be read, or its box not used."""
        return self.status not in ("", OK, NOT_FOUND, LOST)

    @property
    def title(self) -> str:
        """What messages call it."""
        place = self.image_name if self.frame is None else f"frame {self.frame}"
        return place if place and not self.object else f"object {self.object}{place and ' of '}{place}"


@dataclass(eq=False)
class Specimens:
    rows: list[Specimen]
    names: tuple[str, ...] = ()
    outlines: Outlines = ()

    def __post_init__(self) -> None:
        if not self.rows:
            raise LineamentError("there are no objects")
        if len(counts := {len(row.points) for row in self.rows}) > 1:
            raise LineamentError(f"the objects have different numbers of points: {min(counts)} and {max(counts)}")

    @cached_property
    def points(self) -> np.ndarray:
        """(N, n, 2)"""
        return self.column("points")

    @property
    def are_frames(self) -> bool:
        return self.rows[0].frame is not None

    @cached_property
    def found(self) -> np.ndarray:
        """(N,): whether a row has any point."""
        return np.isfinite(self.points).any(axis=(1, 2))

    @cached_property
    def mirrored(self) -> np.ndarray:
        """(N,): 1 or 0, and NaN for a row without points. Fits know their side; of labels, the fewer are mirrored."""
        stated = self.column("mirrored", float)
        return np.where(self.found, find_sides(self.points) if np.isnan(stated[self.found]).any() else stated, np.nan)

    def column(self, name: str, kind: type | None = None) -> np.ndarray:
        return np.array([getattr(row, name) for row in self.rows], kind)

    def places(self) -> dict[str, np.ndarray]:
        """The columns that say which object each row is."""
        if self.are_frames:
            return {name: self.column(name) for name in ("frame", "time", "object")}
        return {"image": self.column("image_name", object), "object": self.column("object")}


def labelled(data: Dataset) -> Specimens:
    groups = by_image(sample.image for sample in data).values()
    numbers = {index: number for indices in groups for number, index in enumerate(indices)}
    rows = [
        Specimen(one.image, numbers[index], one.points, one.scale or math.nan, specimen=one.specimen)
        for index, one in enumerate(data)
    ]
    return Specimens(rows, data.names)


def specimens_of(data: object) -> Specimens:
    """From a data set, an array of shapes, or one or many fits, results of `fit_images` or frames of `track`."""
    items = [data] if isinstance(data, Fit | Result | Frame | Sample) else data
    if isinstance(items, Dataset):
        return labelled(items)
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise LineamentError(f"expected labels, fits, frames or an array of shapes, not {type(data).__name__}")
    items = items if isinstance(items, np.ndarray) else list(items)
    if all(isinstance(item, Sample) for item in items):
        return labelled(Dataset(items))
    if all(isinstance(item, Frame) for item in items):
        rows = list(_tracked(items))
    elif all(isinstance(item, Result) for item in items):
        rows = list(map(Specimen.of_result, items))
    elif all(isinstance(item, Fit) for item in items):
        rows = [Specimen.fitted(fit, None, number) for number, fit in enumerate(items)]
    else:
        rows = [Specimen(None, number, points) for number, points in enumerate(_shapes(items))]
    return Specimens(rows, next((row.fit.names for row in rows if row.fit and row.fit.names), ()))


def _shapes(items: Any) -> np.ndarray:
    try:
        shapes = np.array(items, float, ndmin=3)
    except (TypeError, ValueError):
        shapes = np.empty(0)
    if shapes.shape[2:] != (2,) or np.isinf(shapes).any():
        raise LineamentError("shapes are an array of (objects, points, 2) finite numbers, with NaN for a missing point")
    shapes[np.isnan(shapes).any(axis=2)] = np.nan
    return shapes


def _tracked(frames: Iterable[Frame]) -> Iterator[Specimen]:
    """One at least for each frame, as in the CSV of `track`."""
    nothing = Fit.missing(next((len(fit.points) for frame in frames for fit in frame.fits.values()), 0))
    if not len(nothing.points):
        raise LineamentError("no frame has an object")
    for frame in frames:
        statuses = dict.fromkeys(frame.fits, OK) | dict.fromkeys(frame.lost, LOST) or {0: NOT_FOUND}
        for number, status in sorted(statuses.items()):
            fit = frame.fits.get(number, nothing)
            yield Specimen.fitted(fit, None, number, status=status, frame=frame.index, time=frame.time)
