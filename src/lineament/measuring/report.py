"""The report on measurements: shape space, what its axes mean, each measure, and the specimens to check."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from lineament.errors import LineamentError
from lineament.measuring import pictures
from lineament.measuring.charts import course, deformation_grids, distribution, mean_shape
from lineament.measuring.checks import to_check
from lineament.measuring.groups import folders_of
from lineament.measuring.measures import Measure
from lineament.measuring.shape import ShapeAnalysis, analyse_shapes
from lineament.measuring.specimens import Specimens
from lineament.measuring.table import Table
from lineament.plotting.charts import COLOURS
from lineament.plotting.morphospace import morphospace
from lineament.plotting.pages import write_page
from lineament.plotting.sketch import GREY
from lineament.storage.paths import natural_key

SHOWN, LISTED, AXES = 12, 500, 4
VISIBLE = 0.1
"""Grids are magnified until a point moves by about this share of the shape's length."""
GROUP_COLOURS = (*COLOURS, "#882255", "#999933", "#332288", "#44aa99", "#aa4499")
"""Okabe and Ito's, then Tol's. Groups beyond these share grey."""

Columns = Mapping[str, np.ndarray]


def write_report(
    path: str | os.PathLike[str],
    specimens: Specimens,
    measures: Sequence[Measure],
    table: Table,
    shape: ShapeAnalysis | None,
    notes: Sequence[str],
    jobs: int | None,
) -> None:
    if shape is None:
        with suppress(LineamentError):  # such as with two points, which have no shape
            shape = analyse_shapes(specimens.points, specimens.mirrored == 1)
    columns, space = table.wide(), None
    groups, colours = _groups(specimens, columns)
    units = {measure.name: _unit(measure, np.isfinite(columns["scale"]).any()) for measure in measures}
    doubts = to_check(specimens, measures, columns, shape)
    shown = [index for index in doubts if specimens.rows[index].image is not None][:SHOWN]

    def caption(index: int) -> str:
        values = (f"{name} {columns[name][index]:,.5g}" for name in units if np.isfinite(columns[name][index]))
        return ", ".join(
            [*[groups[index]] * (len(colours) > 1), *["mirrored"] * int(columns["mirrored"][index]), *values]
        )

    if shape and (shape.variances > 1e-16).sum() >= 2:
        dots = pictures.dots(specimens, shape, [colours.get(group, GREY) for group in groups], caption, jobs)
        shares = shape.variances[:AXES] / shape.variances.sum()
        space = {"plot": morphospace(dots, shares), "plotted": len(dots), "all": np.isfinite(shape.distances).sum()}
        space |= _axes(shape, shares, specimens)
    write_page(
        path,
        "measurements.html",
        counts={"measured": specimens.found.sum(), "points": specimens.points.shape[1], "to check": len(doubts)},
        notes=notes,
        is_video=specimens.are_frames,
        legend=[(group, colour, (specimens.found & (groups == group)).sum()) for group, colour in colours.items()],
        space=space,
        key=shape and mean_shape(shape.mean, specimens.names, specimens.outlines),
        names=specimens.names,
        table=_summary(units, columns),
        charts=_charts(table, units, groups, colours),
        shown=pictures.cards(specimens, {index: doubts[index] for index in shown}, shape, jobs),
        listed=[(specimens.rows[index].title, doubts[index]) for index in list(doubts)[:LISTED] if index not in shown],
    )


def _groups(specimens: Specimens, columns: Columns) -> tuple[np.ndarray, dict[str, str]]:
    """Each row's group, and each group's colour. The smallest of many groups become one."""
    if "group" in columns:
        groups = [group or "no group" for group in columns["group"]]
    elif specimens.are_frames:
        groups = [f"object {number}" for number in columns["object"]]
    else:
        groups = folders_of(columns["image"].tolist())
    sizes = Counter(group for group, found in zip(groups, specimens.found, strict=True) if found)
    largest = sorted((group for group, _ in sizes.most_common(len(GROUP_COLOURS))), key=natural_key)
    colours = dict(zip(largest, GROUP_COLOURS, strict=False))
    if len(sizes) > len(colours):
        groups = [group if group in colours else "all others" for group in groups]
        colours["all others"] = GREY
    return np.array(groups, object), colours


def _axes(shape: ShapeAnalysis, shares: np.ndarray, specimens: Specimens) -> dict[str, Any]:
    """Each component at its lowest and its highest score."""
    scores = shape.scores[:, : len(shares)]
    ends = np.column_stack([np.nanmin(scores, axis=0), np.nanmax(scores, axis=0)])
    steps = ends[..., None, None] * shape.axes[: len(shares), None]
    times = int(np.clip(VISIBLE * np.ptp(shape.mean, axis=0).max() / abs(steps).max(), 1, 10))
    grids = iter(deformation_grids(shape.mean, times * np.concatenate(steps), specimens.outlines))
    axes = [(share, [(score, next(grids)) for score in pair]) for share, pair in zip(shares, ends, strict=True)]
    return {"times": times, "axes": axes}


def _unit(measure: Measure, is_scaled: np.bool) -> str:
    length = "units" if is_scaled else "px"
    powers = {0: "", 1: length, 2: f"{length}²"}
    return "degrees" if measure.in_degrees else powers.get(measure.power, f"{length}^{measure.power}")


def _summary(units: Mapping[str, str], columns: Columns) -> list[list[str]]:
    has_intervals = "centroid_size_low" in columns
    rows = [["Measure", "Unit", "Objects", "Mean", "Std", "Least", "Median", "Most"]]
    rows[0] += ["Median 90% interval"] * has_intervals
    for name, unit in units.items():
        values = columns[name][known := np.isfinite(columns[name])]
        rows.append([name, unit, f"{len(values):,}"])
        if len(values):
            figures = values.mean(), values.std(ddof=len(values) > 1), *np.quantile(values, [0, 0.5, 1])
            decimals = 1 if unit == "degrees" else int(np.clip(3 - np.floor(np.log10(abs(values).max() or 1)), 0, 12))
            rows[-1] += [f"{figure:,.{decimals}f}" for figure in figures]
            if has_intervals:
                widths = (columns[f"{name}_high"] - columns[f"{name}_low"])[known]
                rows[-1].append(f"± {np.median(widths) / 2:,.{decimals}f}")
    return rows


def _charts(table: Table, units: Mapping[str, str], groups: np.ndarray, colours: Mapping[str, str]) -> dict[str, str]:
    charts, times = {}, table.first.get("time")
    for name, values, _, ends in table.variables:
        is_shown = name in units or name == "asymmetry" or (name.startswith("pc_") and times is not None)
        if is_shown and np.isfinite(values).any():
            label = f"{name}, in {units[name]}" if units.get(name) else name
            if times is None:
                charts[name] = distribution(values, label, groups, colours)
            else:
                inks = [colours.get(group, GREY) for group in groups]
                charts[name] = course(times, values, ends, label, table.first["object"], inks)
    return charts
