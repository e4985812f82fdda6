"""Pictures of measurements: deformation grids, distributions, and courses in time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lineament.measuring.splines import Spline
from lineament.plotting.charts import COLOURS, chart, new_axes
from lineament.plotting.ellipses import Outlines
from lineament.plotting.sketch import BLUE, GREY, MOST_NAMES, Sketch
from lineament.shapes.similarity import as_complex, as_points

GRID_CELLS, STEPS_A_CELL = 16, 4
MOST_DOTS = 400
"""A larger group is shown by its box alone."""


def deformation_grids(mean: np.ndarray, steps: np.ndarray, outlines: Outlines) -> list[str]:
    """For each of (k, n, 2) steps, the shape at that step from the mean, on the grid that the spline to it bends."""
    cell = 1.12 * np.ptp(mean, axis=0).max() / GRID_CELLS
    cells = np.ceil(np.ptp(mean, axis=0) / cell + 1.5)
    x, y = ((np.arange(count * STEPS_A_CELL + 1) / STEPS_A_CELL - count / 2) * cell for count in cells)
    grid = x + 1j * y[:, None] + complex(*(mean.min(0) + mean.max(0)) / 2)
    bent = Spline(as_complex(mean)).warp(grid.ravel(), as_complex(mean + steps))
    grids, pictures = as_points(bent.reshape(-1, *grid.shape)), []
    for lines, shape in zip(grids, mean + steps, strict=True):
        sketch = Sketch(grids, tight=True)
        sketch.lines([*lines[::STEPS_A_CELL], *lines.swapaxes(0, 1)[::STEPS_A_CELL]], GREY, width=0.35)
        sketch.lines(np.stack([mean, shape], axis=1), BLUE, width=0.9)
        sketch.shape(shape, outlines, BLUE, dot=4)
        pictures.append(sketch.svg("A deformation grid", 420))
    return pictures


def distribution(values: np.ndarray, label: str, groups: np.ndarray, colours: Mapping[str, str]) -> str:
    """A histogram, or with several groups a box and dots for each."""
    known = np.isfinite(values)
    axes = new_axes(5.2, 2.6 if len(colours) < 2 else max(2.2, 0.9 + 0.3 * len(colours)))
    if len(colours) < 2:
        low, high = values[known].min(), values[known].max()
        room = 0.05 * (abs(high) or 1) * np.isclose(low, high)
        bins = int(np.clip(1.5 * known.sum() ** 0.5, 5, 50))
        axes.hist(
            values[known], bins, range=(low - room, high + room), color=COLOURS[0], edgecolor="white", linewidth=0.5
        )
        axes.set_ylabel("Objects")
        axes.locator_params("y", integer=True, nbins=5)
    else:
        line: Any = {"color": "#4b5866"}
        for row, (group, colour) in enumerate(colours.items()):
            own = values[known & (groups == group)]
            options = {"widths": 0.7, "showfliers": False, "showcaps": False, "orientation": "horizontal"}
            axes.boxplot(own, positions=[row], boxprops=line, medianprops=line, whiskerprops=line, **options)  # type: ignore[arg-type]
            if len(own) <= MOST_DOTS:
                jitter = np.random.default_rng(0).uniform(-0.22, 0.22, len(own))
                axes.scatter(own, row + jitter, 16, colour, alpha=0.75, linewidths=0, zorder=3)
        axes.set_yticks(range(len(colours)), [group[-24:] for group in colours], parse_math=False)
        axes.set_ylim(len(colours) - 0.4, -0.6)
        axes.grid(False, axis="y")
    axes.set_xlabel(label, parse_math=False)
    return chart(axes)


def course(
    times: np.ndarray, values: np.ndarray, ends: np.ndarray | None, label: str, objects: np.ndarray, inks: Sequence[str]
) -> str:
    """Each object's values against time, in the band of their intervals."""
    axes, moments = new_axes(11, 2.4), np.unique(times)
    rows = np.array([times, values, *([] if ends is None else ends)])
    for own in (np.flatnonzero(objects == number) for number in np.unique(objects[np.isfinite(values)])):
        # No line is drawn across frames in which the object has no row.
        gaps = np.flatnonzero(np.diff(np.searchsorted(moments, times[own])) > 1) + 1
        time, value, *band = np.insert(rows[:, own], gaps, np.nan, axis=1)
        axes.plot(time, value, color=inks[own[0]], linewidth=1.1)
        if band:
            axes.fill_between(time, band[0], band[1], color=inks[own[0]], alpha=0.2, linewidth=0, rasterized=True)
    axes.set_position((0.06, 0.2, 0.93, 0.68))  # the same for every measure, so that their times line up
    axes.set_xlabel("Time, in seconds")
    axes.set_title(label, loc="left", fontsize="medium", parse_math=False)
    axes.set_xlim(moments[0], max(moments[-1], moments[0] + 1e-3))
    return chart(axes)


def mean_shape(mean: np.ndarray, names: Sequence[str], outlines: Outlines) -> str:
    """With each point's name or, among many, its number."""
    sketch, numbers = Sketch(mean, tight=True), list(map(str, range(len(mean))))
    sketch.shape(mean, outlines, GREY, dot=1)
    for point, name in zip(mean, names or numbers, strict=True):
        sketch.dot(point, min(1.4, 8 / len(mean) ** 0.5), BLUE, name)
    sketch.labels(mean, names if 0 < len(names) <= MOST_NAMES else numbers, min(5, 28 / len(mean) ** 0.5))
    return sketch.svg("The mean shape and its points", 560)
