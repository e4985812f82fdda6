"""A trained model, and the public way to use it."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import resources
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lineament.core.records import Record
from lineament.dataset import checked_shape, point_index
from lineament.detection.detector import Detector
from lineament.errors import LineamentError
from lineament.fit import Fit
from lineament.imaging.channels import mixed
from lineament.imaging.workspace import Workspace
from lineament.inference.fitter import Fitter, Hypothesis
from lineament.inference.search import Searcher
from lineament.methods import METHODS
from lineament.plotting.notebook import model_html
from lineament.shapes.boxes import FAILURE, MAX_COORDINATE, checked_box, size_of
from lineament.shapes.placement import Placement
from lineament.shapes.shape_model import ShapeModel
from lineament.shapes.sides import UNCLEAR, handedness, reflected
from lineament.stages.stage import Stage
from lineament.storage.images import ImageSource, Picture
from lineament.storage.model_file import read_record, write_record


@dataclass(frozen=True, eq=False)
class TrainingRecord(Record):
    objects: int
    mirrored: bool
    held_out_median: float | None
    """Of the error, in object sizes, of fits from boxes on images that the stages had not seen. None with too few."""
    held_out_mean: float | None
    held_out_failed: float | None
    outliers: tuple[str, ...]
    """The objects whose labels look wrong: whether each was left out of training, and why."""
    settings: tuple[tuple[str, str], ...]
    fingerprints: tuple[str, ...] = ()
    """Of the training images, by which `evaluate` knows them."""
    unchecked: int = 0
    """How many of the objects were a model's fits that nobody had checked."""

    @property
    def held_out(self) -> str:
        if self.held_out_mean is None:
            return "unknown: there are too few different images with checked labels to measure it"
        errors = f"median {self.held_out_median:.4f}, mean {self.held_out_mean:.4f} of the object's size"
        return f"{errors}; {self.held_out_failed:.1%} above {FAILURE}"


@dataclass(frozen=True, eq=False, repr=False)
class Model(Record):
    """Finds and fits one kind of object. It never changes, and threads may share it."""

    method: str
    fitter: Fitter
    placement: Placement
    detector: Detector
    record: TrainingRecord
    names: tuple[str, ...] = ()
    """A name for each point, or empty."""
    terms: str = ""
    """The terms of use."""
    outlines: tuple[tuple[int, ...], ...] = ()
    """Runs of points that drawings join."""

    def check(self) -> None:
        count, modes = self.point_count, len(self.shape_model.modes)
        self.require(len(self.names) in (0, count), "a name for each point")
        self.require(all(0 <= point < count for line in self.outlines for point in line), "outlines of its own points")
        for record in self.descendants():
            record.check_points(count, modes)

    @property
    def shape_model(self) -> ShapeModel:
        return self.fitter.shape_model

    @property
    def point_count(self) -> int:
        return len(self.shape_model.mean)

    @property
    def stages(self) -> tuple[Stage, ...]:
        return *self.fitter.stages, self.fitter.appearance

    def fit(
        self,
        image: ImageSource | Picture,
        box: ArrayLike | None = None,
        *,
        start: ArrayLike | None = None,
        pins: Mapping[Any, ArrayLike] | None = None,
        path: bool = False,
    ) -> Fit:
        """Fit the object in a box (x0, y0, x1, y1), or from (n, 2) `start` points, or else the image's best object.

        `pins` maps points, by number or name, to the (x, y) at which they are held. With `path`, the result has the
        shape and cost at each iteration. Where no object is found, its points are NaN and its confidence is 0.
        """
        picture, searcher = Picture.of(image), self.searcher
        held, read = self._pins(pins) if pins else None, partial(self.workspace, picture, path=path)
        if box is not None:
            if start is not None:
                raise LineamentError("a fit starts from a box or from points, not from both")
            try:
                x0, y0, x1, y1 = box = checked_box(box, picture.size)
            except LineamentError as error:
                raise LineamentError(str(error) if picture.name in str(error) else f"{picture.name}: {error}") from None
            found: Hypothesis | None = searcher.in_box(read((x1 - x0 + y1 - y0) / 2 / searcher.detail), box, held)
        elif start is not None:
            shape = checked_shape(start, self.point_count, "a start has")
            found = searcher.from_points(read(float(size_of(shape)) / searcher.detail), shape[None], held)
        elif held is not None:
            starts = self._starts_at_pins(picture, held)
            found = (
                searcher.from_points(read(float(size_of(starts[0])) / searcher.detail), starts, held)
                if len(starts)
                else None
            )
        else:
            found = searcher.best(read, min(picture.size))
        return self.fitter.finish(found, held, self.names) if found else Fit.missing(self.point_count, self.names)

    def find(self, image: ImageSource | Picture, *, everywhere: bool = False) -> list[Fit]:
        """Every object in the image, the most confident first and, among equals, the largest.

        Objects are sought as training showed them or, `everywhere`, of either side, at any turn, and as negatives.
        """
        workspace = self.workspace(Picture.of(image), self.detector.smallest / self.searcher.detail)
        found = self.searcher.every(workspace, self.detector.smallest, everywhere=everywhere)
        fits = [self.fitter.finish(hypothesis, None, self.names) for hypothesis in found]
        return sorted(fits, key=lambda fit: (-fit.confidence, -size_of(fit.points)))

    def workspace(self, picture: Picture, shrink: float = 1.0, path: bool = False) -> Workspace:
        """The pixels as the stages read them, reduced by a factor of at most `shrink`."""
        pixels, factor = picture.pixels(shrink, colour=bool(self.fitter.channels))
        return Workspace(mixed(pixels, self.fitter.channels), keep_path=path, factor=factor)

    @cached_property
    def searcher(self) -> Searcher:
        return Searcher(self.fitter, self.detector, self.placement)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one file, which appears whole or not at all."""
        write_record(self, path)

    def describe(self) -> list[tuple[str, str]]:
        """What there is to know about the model, as labels and texts."""
        record = self.record
        settings = ", ".join(f"{name}={value}" for name, value in record.settings)
        sides = " and their mirror images" * record.mirrored + " of both sides" * self.placement.two_sided
        unchecked = f"; {record.unchecked} were fits that nobody had checked" * bool(record.unchecked)
        rows = [
            ("Method", f"{self.method}: {METHODS[self.method].summary}" if self.method in METHODS else self.method),
            ("Settings", settings),
            ("Points", str(self.point_count)),
            ("Point names", ", ".join(self.names)),
            ("Trained on", f"{record.objects} object{'s' * (record.objects > 1)}{sides}{unchecked}"),
            ("Held-out error", record.held_out),
            (
                "Colour",
                "reads {:+.2f} red {:+.2f} green {:+.2f} blue".format(*self.fitter.channels)
                if self.fitter.channels
                else "",
            ),
            ("Shape modes", str(len(self.shape_model.modes))),
            *((f"Stage {number}", stage.summary) for number, stage in enumerate(self.stages, 1)),
            ("Detector", self.detector.summary),
            ("Terms of use", self.terms or "none stated"),
        ]
        return [(label, text) for label, text in rows if text]

    def __repr__(self) -> str:
        return f"Model({self.method!r}, {self.point_count} points, trained on {self.record.objects} objects)"

    def _repr_html_(self) -> str:
        return model_html(self.describe(), self.shape_model, self.outlines, self.names)

    def _starts_at_pins(self, picture: Picture, pins: np.ndarray) -> np.ndarray:
        """The object that is found nearest the pins, and the shape that the pins alone suggest on each side."""
        found = [fit.points for fit in self.find(picture)]
        misses = [np.nanmean(np.linalg.norm(points - pins, axis=1)) / size_of(points) for points in found]
        starts = [found[int(np.argmin(misses))]] if min(misses, default=math.inf) < 0.5 else []
        if size_of(pins) > 0:
            sign = 0.0 if self.placement.symmetric else float(handedness(pins, self.shape_model.mean))
            sides = np.array(self.placement.sides if abs(sign) < UNCLEAR else [sign < 0])
            starts += [*reflected(self.shape_model.complete(reflected(pins, sides)), sides)]
        return np.array(starts)

    def _pins(self, pins: Mapping[Any, ArrayLike]) -> np.ndarray:
        """(n, 2), with NaN for the points that are free."""
        held = np.full((self.point_count, 2), np.nan)
        for point, place in pins.items():
            index = point_index(point, self.names, self.point_count)
            try:
                x, y = map(float, place)  # type: ignore[arg-type]
            except (TypeError, ValueError):
                x = y = math.nan
            if not abs(x) + abs(y) < MAX_COORDINATE:
                raise LineamentError(f"a pin is an x and a y in pixels, not {place!r}")
            held[index] = x, y
        return held


def load(path: str | os.PathLike[str] | None = None) -> Model:
    """Open a model file or, with no path, the bundled model of 68 face points."""
    if path is not None:
        return read_record(path, Model)
    with resources.as_file(resources.files("lineament") / "models" / "face.lineament") as bundled:
        return read_record(bundled, Model)
