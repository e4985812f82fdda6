"""A trained model, and the public way to use it."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lineament.core.records import Record
from lineament.dataset import checked_shape, point_index
from lineament.detection.detector import Detector
from lineament.errors import LineamentError
from lineament.fit import Fit
from lineament.imaging.workspace import Workspace
from lineament.inference.fitter import TRUSTED, Fitter, Hypothesis
from lineament.inference.search import distinct, find_objects, find_standard
from lineament.methods import METHODS
from lineament.plotting.notebook import model_html
from lineament.shapes.boxes import FAILURE, MAX_COORDINATE, checked_box, rescale, size_of
from lineament.shapes.placement import Placement
from lineament.shapes.shape_model import ShapeModel
from lineament.stages.stage import Stage
from lineament.storage.images import ImageSource, Picture
from lineament.storage.model_file import read_record, write_record

FIRST_SHORT_SIDE, PROMINENT = 600, 1 / 8
"""The best object is first sought at this many pixels to the image's short side, among those of this share of it."""


@dataclass(frozen=True, eq=False)
class TrainingRecord(Record):
    objects: int
    mirrored: bool
    held_out_median: float
    """Of the error, in object sizes, of fits from boxes on images that the stages had not seen."""
    held_out_mean: float
    held_out_failed: float
    outliers: tuple[str, ...]
    """The objects that were left out of training, and why."""
    settings: tuple[tuple[str, str], ...]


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
        picture = Picture.of(image)
        held = self._pins(pins) if pins else None
        if box is not None:
            if start is not None:
                raise LineamentError("a fit starts from a box or from points, not from both")
            try:
                x0, y0, x1, y1 = box = checked_box(box, picture.size)
            except LineamentError as error:
                raise LineamentError(str(error) if picture.name in str(error) else f"{picture.name}: {error}") from None
            return self._fit_from(picture, self.placement.starts(box), (x1 - x0 + y1 - y0) / 2, held, path)
        if start is not None:
            starts = checked_shape(start, self.point_count, "a start has")[None]
        elif held is not None:
            starts = self._starts_at_pins(picture, held)
        else:
            return self._best(picture, path)
        if not len(starts):
            return Fit.missing(self.point_count)
        return self._fit_from(picture, starts, float(size_of(starts[0])), held, path)

    def find(self, image: ImageSource | Picture) -> list[Fit]:
        """Every object in the image, the most confident first and, among equals, the largest."""
        picture = Picture.of(image)
        pixels, factor = picture.pixels(self.detector.smallest / self._detail)
        workspace = Workspace(pixels)
        hypotheses = find_standard(self.fitter, self.detector, self.placement, workspace)
        known = [hypothesis.points for hypothesis in hypotheses if hypothesis.log_odds > TRUSTED]
        hypotheses += find_objects(self.fitter, self.detector, workspace, self.detector.smallest / factor, known=known)
        return self._ranked(hypotheses, factor)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one file, which appears whole or not at all."""
        write_record(self, path)

    def describe(self) -> list[tuple[str, str]]:
        """What there is to know about the model, as labels and texts."""
        record = self.record
        settings = ", ".join(f"{name}={value}" for name, value in record.settings)
        held_out = f"median {record.held_out_median:.4f}, mean {record.held_out_mean:.4f} of the object's size"
        rows = [
            ("Method", f"{self.method}: {METHODS[self.method].summary}" if self.method in METHODS else self.method),
            ("Settings", settings),
            ("Points", str(self.point_count)),
            ("Point names", ", ".join(self.names)),
            ("Trained on", f"{record.objects} objects" + (" and their mirror images" if record.mirrored else "")),
            ("Held-out error", f"{held_out}; {record.held_out_failed:.1%} above {FAILURE}"),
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

    @property
    def _detail(self) -> float:
        """A file is decoded finely enough for the object to be this many pixels across."""
        return max(150, 3 * self.fitter.appearance.across)

    def _fit_from(self, picture: Picture, starts: np.ndarray, size: float, pins: np.ndarray | None, path: bool) -> Fit:
        pixels, factor = picture.pixels(size / self._detail)
        if factor > 1:
            starts, pins = rescale(starts, 1 / factor), None if pins is None else rescale(pins, 1 / factor)
        hypothesis = self.fitter.search(Workspace(pixels, keep_path=path), starts, pins)
        return self.fitter.finish(hypothesis, pins).enlarged(factor)

    def _best(self, picture: Picture, path: bool) -> Fit:
        """Look at the standard position, then for prominent objects, and at every pixel only if those give nothing."""
        short_side, smallest = min(picture.size), self.detector.smallest
        pixels, factor = picture.pixels(short_side / FIRST_SHORT_SIDE)
        workspace, prominent = Workspace(pixels, keep_path=path), max(short_side * PROMINENT, smallest)
        hypotheses = find_standard(self.fitter, self.detector, self.placement, workspace)
        if not any(hypothesis.log_odds > TRUSTED for hypothesis in hypotheses):
            hypotheses += find_objects(self.fitter, self.detector, workspace, prominent / factor)
        fits = self._ranked(hypotheses, factor)
        if fits and factor > 1 and (size := float(size_of(fits[0].points))) < self._detail * factor:
            fits[0] = self._fit_from(picture, fits[0].points[None], size, None, path)
        if prominent > smallest and not any(hypothesis.log_odds > 0 for hypothesis in hypotheses):
            pixels, factor = picture.pixels(smallest / self._detail)
            workspace, sizes = Workspace(pixels, keep_path=path), (smallest / factor, prominent / factor)
            fits += self._ranked([*find_objects(self.fitter, self.detector, workspace, *sizes)], factor)
        return max(fits, key=lambda fit: fit.confidence, default=Fit.missing(self.point_count))

    def _ranked(self, hypotheses: list[Hypothesis], factor: int) -> list[Fit]:
        fits = [
            self.fitter.finish(hypothesis).enlarged(factor)
            for hypothesis in distinct(self.shape_model.mean, hypotheses)
        ]
        return sorted(fits, key=lambda fit: (-fit.confidence, -size_of(fit.points)))

    def _starts_at_pins(self, picture: Picture, pins: np.ndarray) -> np.ndarray:
        """The object that is found nearest the pins, and the shape that the pins alone suggest."""
        found = [fit.points for fit in self.find(picture)]
        misses = [np.nanmean(np.linalg.norm(points - pins, axis=1)) / size_of(points) for points in found]
        starts = [found[int(np.argmin(misses))]] if min(misses, default=math.inf) < 0.5 else []
        if size_of(pins) > 0:
            starts.append(self.shape_model.complete(pins[None])[0])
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
