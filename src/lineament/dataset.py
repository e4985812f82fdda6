"""Labelled objects, and sets of them."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from lineament.errors import LineamentError
from lineament.shapes.boxes import MAX_COORDINATE, Box, checked_box
from lineament.storage.images import ImageSource, Picture

MAX_POINTS = 5_000


@dataclass(frozen=True)
class Scheme:
    """What label files say of a set's points beside their names. Points are numbered from 0."""

    category: str = ""
    """What the objects are."""
    edges: tuple[tuple[int, int], ...] = ()
    """The skeleton: the pairs of points that are joined."""
    curves: tuple[int, ...] = ()
    """The lengths of the curves that the last points lie on, as in a .tps file."""
    twins: tuple[int, ...] = ()
    """The point that each becomes in a mirror image."""

    def picked(self, picks: Sequence[int]) -> "Scheme":
        """This scheme for the points of these numbers, in this order. -1 is a new point."""
        place = {old: new for new, old in enumerate(picks) if old >= 0}
        edges = tuple((place[a], place[b]) for a, b in self.edges if a in place and b in place)
        is_whole = sorted(picks) == sorted(self.twins) == list(range(len(picks)))
        return Scheme(self.category, edges, twins=tuple(place[self.twins[old]] for old in picks) if is_whole else ())


@dataclass(frozen=True, eq=False, init=False)
class Sample:
    """One labelled object. Several samples may share an image."""

    image: ImageSource
    points: np.ndarray
    """(n, 2) x and y in pixels from the centre of the top left pixel. A missing point is NaN."""
    box: Box | None
    """Where a detector put the object."""
    hidden: np.ndarray | None
    """(n,) booleans: points that are labelled though covered. None if there are none."""
    scale: float | None
    """Physical units a pixel. It is carried along, and never applied."""
    source: str
    """The label file and the place in it, for messages."""
    checked: bool
    """Whether a person placed or accepted the points. False for a model's fit that is still as it was written."""
    specimen: str
    """What the labels call the object, if that is not its image's name."""

    def __init__(
        self,
        image: ImageSource,
        points: ArrayLike,
        box: ArrayLike | None = None,
        hidden: ArrayLike | None = None,
        scale: float | None = None,
        source: str = "",
        checked: bool = True,
        specimen: str = "",
    ) -> None:
        try:
            Picture(image)  # checks an array, and opens no file
            points = _checked_points(points)
            if scale is not None and not 0 < scale < math.inf:
                raise LineamentError(f"a scale is a positive number, not {scale}")
            vars(self).update(
                image=Path(image) if isinstance(image, str | os.PathLike) else image,
                points=points,
                box=None if box is None else checked_box(box),
                hidden=None if hidden is None else _checked_hidden(hidden, points),
                scale=None if scale is None else float(scale),
                source=source,
                checked=bool(checked),
                specimen=str(specimen),
            )
        except LineamentError as error:
            raise LineamentError(f"{source}: {error}" if source else str(error)) from None

    def __repr__(self) -> str:
        return f"Sample({Picture(self.image).name}, {len(self.points)} points)"


def _checked_points(points: ArrayLike) -> np.ndarray:
    try:
        array = np.array(points, dtype=np.float64, order="C")
    except (TypeError, ValueError):
        raise LineamentError("points are an (n, 2) array of numbers") from None
    if array.shape[1:] != (2,) or not array.size:
        raise LineamentError(f"points are an (n, 2) array, not {array.shape}")
    if len(array) > MAX_POINTS:
        raise LineamentError(f"{len(array):,} points are more than the limit of {MAX_POINTS:,}")
    if len(wild := np.argwhere(np.abs(array) > MAX_COORDINATE)):
        value = array[tuple(wild[0])]
        raise LineamentError(
            f"point {wild[0, 0]} (counted from 0) has the coordinate {value:g}, which is not in pixels"
        )
    array[np.isnan(array).any(axis=1)] = np.nan
    array.flags.writeable = False
    return array


def _checked_hidden(hidden: ArrayLike, points: np.ndarray) -> np.ndarray | None:
    flags = np.array(hidden, dtype=bool)
    if flags.shape != (len(points),):
        raise LineamentError(f"hidden has one flag for each of the {len(points)} points, not the shape {flags.shape}")
    flags &= ~np.isnan(points[:, 0])
    flags.flags.writeable = False
    return flags if flags.any() else None


@dataclass(frozen=True, eq=False, init=False)
class Dataset(Sequence[Sample]):
    """Samples that have the same points. Slices, lists of indices and `+` give new sets."""

    samples: tuple[Sample, ...]
    names: tuple[str, ...]
    """A name for each point, or empty."""
    scheme: Scheme

    def __init__(self, samples: Iterable[Sample], names: Iterable[str] = (), scheme: Scheme | None = None) -> None:
        samples, names, scheme = tuple(samples), tuple(map(str, names)), scheme or Scheme()
        for sample in samples:
            if not isinstance(sample, Sample):
                raise LineamentError(f"a data set holds Sample(image, points) values, not {type(sample).__name__}")
        if repeated := [name for name, times in Counter(names).items() if times > 1]:
            raise LineamentError(f"two points have the name {repeated[0]!r}")
        counts = Counter(len(sample.points) for sample in samples)
        count = max(counts, key=counts.__getitem__, default=len(names))
        if len(counts) > 1:
            odd = ((sample.source or f"sample {index}", len(sample.points)) for index, sample in enumerate(samples))
            lines = (
                f"{where}: {length} points, where the others have {count}" for where, length in odd if length != count
            )
            raise LineamentError("\n".join(lines))
        if names and len(names) != count:
            raise LineamentError(f"there are {len(names)} names for {count} points")
        if samples and not all(0 <= point < count for pair in (*scheme.edges, scheme.twins) for point in pair):
            raise LineamentError(f"the scheme joins a point that is not among 0 to {count - 1}")
        vars(self).update(samples=samples, names=names, scheme=scheme)

    @property
    def points(self) -> np.ndarray:
        """(samples, n, 2): every sample's points, in a new array."""
        return np.stack([sample.points for sample in self]) if self else np.empty((0, len(self.names), 2))

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[Sample]:
        return iter(self.samples)

    @overload
    def __getitem__(self, index: int) -> Sample: ...
    @overload
    def __getitem__(self, index: slice | list[int] | np.ndarray) -> "Dataset": ...
    def __getitem__(self, index: int | slice | list[int] | np.ndarray) -> "Sample | Dataset":
        if isinstance(index, slice | list | np.ndarray):
            return Dataset((self.samples[i] for i in np.arange(len(self))[index]), self.names, self.scheme)
        return self.samples[index]

    def __add__(self, other: "Dataset") -> "Dataset":
        if not isinstance(other, Dataset):
            return NotImplemented
        if self.names and other.names and self.names != other.names:
            raise LineamentError(f"the two sets name their points differently: {self.names} and {other.names}")
        scheme = other.scheme if self.scheme == Scheme() else self.scheme
        return Dataset(self.samples + other.samples, self.names or other.names, scheme)

    def __repr__(self) -> str:
        return f"Dataset({len(self)} objects, {len(self[0].points) if self else 0} points)"


def by_image(images: Iterable[ImageSource]) -> dict[Any, list[int]]:
    """The positions at which each image occurs, in order of first appearance. An array is itself alone."""
    positions = defaultdict(list)
    for position, image in enumerate(images):
        positions[image if isinstance(image, str | os.PathLike) else id(image)].append(position)
    return positions


def checked_shape(points: ArrayLike, count: int, what: str) -> np.ndarray:
    """All `count` points of an object, in a new array."""
    with suppress(LineamentError):
        if len(shape := _checked_points(points)) == count and not np.isnan(shape).any():
            return shape.copy()
    raise LineamentError(f"{what} all {count} points, as a ({count}, 2) array of finite numbers of pixels")


def point_index(point: int | str, names: Sequence[str], count: int) -> int:
    """The number of a point that is given by its name, or by its number from 0."""
    if point in names:
        return names.index(point)
    if isinstance(point, int | np.integer) and 0 <= point < count:
        return int(point)
    raise LineamentError(f"there is no point {point!r}: the points are {', '.join(names) or f'0 to {count - 1}'}")
