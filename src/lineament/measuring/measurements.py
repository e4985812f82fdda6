"""`measure`, and what it gives."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from lineament.core.progress import Progress, silent
from lineament.errors import LineamentError
from lineament.evaluation.units import check_positive, scales_of
from lineament.measuring.checks import notes_on, to_check
from lineament.measuring.frames import dataframe
from lineament.measuring.groups import grouping
from lineament.measuring.measures import Measure, check_order, intervals
from lineament.measuring.protocol import Points, Protocol
from lineament.measuring.report import write_report
from lineament.measuring.shape import ShapeAnalysis, analyse_shapes
from lineament.measuring.sources import open_source
from lineament.measuring.specimens import Specimens
from lineament.measuring.table import Table, Variable
from lineament.model import Model
from lineament.storage.output import Outputs
from lineament.storage.paths import PathLike

MEASUREMENTS = "table of measurements"
"""The kind of output."""

Named = Mapping[str, Points] | None


@dataclass(frozen=True, eq=False, repr=False)
class Measurements:
    """A table with a row for each object. `table["name"]` is a column, in which an empty cell is NaN."""

    specimens: Specimens
    measures: Sequence[Measure]
    table: Table
    shape: ShapeAnalysis | None
    """If Procrustes coordinates, principal components, sliding or symmetry were asked for."""
    notes: Sequence[str]
    """What the numbers do not show: objects without a scale, estimated points, and the like."""

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        return self.table.wide()

    def __getitem__(self, column: str) -> np.ndarray:
        if column not in self.columns:
            raise LineamentError(f"there is no column {column!r}: the columns are {', '.join(self.columns)}")
        return self.columns[column]

    def __len__(self) -> int:
        return len(self.specimens.rows)

    def __repr__(self) -> str:
        return f"Measurements({len(self)} objects: {', '.join(measure.name for measure in self.measures)})"

    def to_check(self) -> dict[int, str]:
        """By row, why a person should look at an object: the most doubtful first."""
        return to_check(self.specimens, self.measures, self.columns, self.shape)

    def to_dataframe(self, *, long: bool = False) -> Any:
        """The table for pandas, with a row for each object or, if `long`, for each value."""
        return dataframe(self.table.long() if long else self.columns)

    def write_csv(self, path: PathLike, *, long: bool = False, force: bool = False) -> None:
        """Without `force`, it replaces only an untouched table of measurements."""
        with Outputs(force=force) as outputs:
            outputs.claim(path := Path(path), MEASUREMENTS)
            with outputs.table(path) as file:
                self.table.write(file, path, long=long)

    def write_report(self, path: PathLike, *, jobs: int | None = None) -> None:
        """Write one self-contained HTML page. Its colours are the groups, or else the folders, or a video's objects."""
        write_report(path, self.specimens, self.measures, self.table, self.shape, self.notes, jobs)


def measure(
    data: Any,
    model: Model | None = None,
    *,
    distances: Named = None,
    angles: Named = None,
    areas: Named = None,
    lengths: Named = None,
    differences: Named = None,
    ratios: Named = None,
    measures: PathLike | None = None,
    procrustes: bool = False,
    pca: int = 0,
    slide: Iterable[Points] = (),
    slide_by: Literal["bending", "distance"] = "bending",
    symmetry: bool = False,
    pairs: Iterable[Points] = (),
    scale: float | None = None,
    groups: PathLike | Sequence[object] | None = None,
    by: str | None = None,
    all: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
    **reading: Any,
) -> Measurements:
    """Measure files or folders, a `Dataset`, an (N, n, 2) array, or any fits, results or tracked frames.

    A `model` fits the images first, and holds the points that are labelled. Fits give 90% intervals. Each measure
    maps its name to points, as in `angles={"SNA": ("sella", "nasion", "A")}`, and `measures` is a TOML file of more.
    `groups` has one for each object, or is a CSV with the column `by`, or a pattern to find in the images' paths.
    Other keywords are those of `read_dataset`.
    """
    check_positive(scale, "a scale")
    if slide_by not in ("bending", "distance"):
        raise LineamentError(f"points slide by 'bending' or by 'distance', not {slide_by!r}")
    protocol = Protocol() if measures is None else Protocol.read(measures)
    protocol.extend([distances, angles, areas, lengths, differences, ratios], slide, pairs)
    groups_of = grouping(() if groups is None else groups, by)
    source = open_source(data, model, all=all, **reading)
    protocol.adopt(source.scheme.curves, source.twins if symmetry else (), source.count)
    wanted, sliders = protocol.measures(source.names, source.count), protocol.sliders(source.names, source.count)
    twins = protocol.twins(source.names, source.count) if protocol.pairs else symmetry
    shows_shape = bool(procrustes or symmetry or protocol.pairs or protocol.slide)

    specimens = Specimens(source.load(jobs, progress), source.names, source.outlines or sliders.tolist())
    if not specimens.found.any():
        causes = dict.fromkeys(f"{row.image_name}: {row.status}" for row in specimens.rows[:5] if row.status)
        raise LineamentError("\n".join([*source.notes, "there is no object to measure", *causes]))
    for each in wanted:
        check_order(each, specimens.points)
    scales, notes = scales_of([row.image for row in specimens.rows], specimens.column("scale"), scale)
    first = specimens.places() | {"mirrored": specimens.mirrored, "scale": scales}
    variables, shape = _measured(wanted, specimens, scales), None
    if shows_shape or pca:
        by_bending, mirrored = slide_by == "bending", specimens.mirrored == 1
        shape = analyse_shapes(
            specimens.points, mirrored, specimens.names, sliders=sliders, by_bending=by_bending, symmetry=twins
        )
        variables += _of_shape(shape, shows_shape, pca)
    table = Table(
        first, variables, _last_columns(specimens, None if groups is None else groups_of(specimens)), specimens.names
    )
    notes = [*source.notes, *notes, *notes_on(specimens, table.wide(), shape)]
    return Measurements(specimens, wanted, table, shape, notes)


def _measured(measures: Sequence[Measure], specimens: Specimens, scales: np.ndarray) -> list[Variable]:
    """Among objects that have a scale, one that has none has no lengths: pixels would pass for units."""
    factors = scales if np.isfinite(scales[specimens.found]).any() else np.ones(len(scales))
    fits = [row.fit for row in specimens.rows if row.fit]
    ends = intervals(measures, specimens.points, fits) if fits else [None] * len(measures)
    units = (factors**measure.power for measure in measures)
    return [
        Variable(measure.name, measure.of(specimens.points)[0] * unit, None, None if end is None else end * unit)
        for measure, end, unit in zip(measures, ends, units, strict=True)
    ]


def _of_shape(shape: ShapeAnalysis, coordinates: bool, components: int) -> list[Variable]:
    def each_point(prefix: str, points: np.ndarray) -> list[Variable]:
        return [Variable(prefix + "uv"[j], points[:, i, j], i) for i, j in np.ndindex(shape.mean.shape)]

    if components and not 0 < components <= len(shape.variances):
        raise LineamentError(f"these shapes have {len(shape.variances)} principal components, not {components}")
    variables = each_point("", shape.coordinates) if coordinates else []
    variables += [Variable(f"pc_{index + 1}", shape.scores[:, index]) for index in range(components)]
    variables += [Variable("procrustes_distance", shape.distances)]
    if shape.symmetric is not None and shape.asymmetric is not None:
        variables += [Variable("asymmetry", np.linalg.norm(shape.asymmetric, axis=(1, 2)))]
        variables += each_point("symmetric_", shape.symmetric) + each_point("asymmetric_", shape.asymmetric)
    if shape.estimated.any():
        flags = np.where(np.isnan(shape.distances)[:, None], np.nan, shape.estimated)
        variables += [Variable("estimated", column, point) for point, column in enumerate(flags.T)]
    return variables


def _last_columns(specimens: Specimens, groups: Sequence[object] | None) -> dict[str, np.ndarray]:
    columns = {}
    if any(row.status for row in specimens.rows):
        columns = {"status": specimens.column("status", object), "confidence": specimens.column("confidence").round(4)}
    if any(row.specimen for row in specimens.rows):
        columns["specimen"] = specimens.column("specimen", object)
    if groups is not None:
        if len(groups) != len(specimens.rows):
            raise LineamentError(f"there are {len(groups):,} groups for {len(specimens.rows):,} objects")
        columns["group"] = np.array(list(map(str, groups)), object)
    return columns
