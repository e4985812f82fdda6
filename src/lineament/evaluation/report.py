"""The report on labelled images: how accurate each model is, and whether its uncertainty can be trusted."""

import os
from collections.abc import Mapping

import numpy as np
from matplotlib import colormaps, colors
from matplotlib.axes import Axes

from lineament.errors import LineamentError
from lineament.evaluation.curves import cumulative_curve, plot_curves
from lineament.evaluation.errors import known_mean
from lineament.evaluation.result import Evaluation
from lineament.evaluation.tables import figure_table, landmark_table, unit_of
from lineament.plotting.charts import chart, line_style, new_axes
from lineament.plotting.notebook import modes_html, point_name
from lineament.plotting.pages import Card, gallery, namer, write_page
from lineament.plotting.sketch import GREY, MOST_NAMES, Sketch
from lineament.shapes.boxes import FAILURE

WORST_FITS = 12
WORST_POINTS = 8
MODES = 6
CONFIDENCE_EDGES = (0.2, 0.5, 0.8, 0.95)


def write_report(
    evaluations: Evaluation | Mapping[str, Evaluation], path: str | os.PathLike[str], *, jobs: int | None = None
) -> None:
    """Write one self-contained HTML page. Several evaluations, each under its name, are compared."""
    named = {evaluations.model.method: evaluations} if isinstance(evaluations, Evaluation) else evaluations
    if not named:
        raise LineamentError("a report needs at least one evaluation")
    point_errors = {name: _point_errors(evaluation) for name, evaluation in named.items()}
    largest = np.nanmax([1e-6, *np.concatenate(list(point_errors.values()))])
    curves = new_axes()
    errors = {name: evaluation.errors for name, evaluation in named.items()}
    plot_curves(errors, limit=np.clip(1.1 * max(map(np.nanmax, errors.values())), 1e-3, FAILURE), axes=curves)
    name_of = namer(sample.image for evaluation in named.values() for sample in evaluation.data)
    models = [
        {
            "name": name,
            "colour": line_style(index)["color"],
            "facts": evaluation.model.describe(),
            "landmarks": _landmarks(evaluation, point_errors[name], largest),
            "points": landmark_table(evaluation),
            "notes": evaluation.notes,
            "worst_fits": gallery(_worst_fits(evaluation), name_of, evaluation.model.outlines, jobs),
            "modes": modes_html(evaluation.model.shape_model, evaluation.model.outlines, MODES),
        }
        for index, (name, evaluation) in enumerate(named.items())
    ]
    write_page(
        path,
        "evaluation.html",
        table=figure_table(named),
        faces=any(evaluation.nme is not None for evaluation in named.values()),
        curves=chart(curves),
        distances=_distance_chart(named),
        coverage=_coverage_chart(named),
        reliability=_reliability_chart(named),
        models=models,
    )


def _point_errors(evaluation: Evaluation) -> np.ndarray:
    return known_mean(evaluation.point_errors[[fit.found for fit in evaluation.fits]], axis=0)


def _landmarks(evaluation: Evaluation, errors: np.ndarray, largest: float) -> str:
    model, mean, names = evaluation.model, evaluation.model.shape_model.mean, evaluation.names
    sketch = Sketch(mean, tight=True)
    sketch.lines((mean[list(outline)] for outline in model.outlines), GREY, width=0.4)
    widest = min(5, 28 / len(mean) ** 0.5)
    for index in np.argsort(-errors):
        title = f"point {point_name(names, index)}: {errors[index]:.4f}"
        if np.isnan(share := errors[index] / largest):
            sketch.dot(mean[index], 1, GREY, f"point {point_name(names, index)}: not measured")
        else:
            colour = colors.to_hex(colormaps["YlOrRd"](0.2 + 0.8 * share))
            sketch.dot(mean[index], max(widest * share, 0.8), colour, title)
    labelled = range(len(mean)) if len(mean) <= MOST_NAMES else np.argsort(-errors)[:WORST_POINTS]
    texts = [(names[index] if names else str(index)) * (index in labelled) for index in range(len(mean))]
    sketch.labels(mean, texts, 5, np.fmax(widest * errors / largest, 1))
    return sketch.svg("The mean shape, with each point as large as its error", 480)


def _worst_fits(evaluation: Evaluation) -> list[Card]:
    cards, worst_errors = [], np.fmax.reduce(evaluation.point_errors, axis=1) + 0 * evaluation.errors
    for index in np.argsort(-worst_errors)[: min(WORST_FITS, evaluation.objects)].tolist():
        sample, fit, caption = evaluation.data[index], evaluation.fits[index], "not found"
        if fit.found:
            point = int(np.nanargmax(evaluation.point_errors[index]))
            distance = evaluation.distances[index, point]
            off = f"{distance:.3g} {unit_of(evaluation)} off" if np.isfinite(distance) else "worst"
            caption = f"point {evaluation.names[point] if evaluation.names else point} is {off}; "
            caption += f"error {evaluation.errors[index]:.4f}, confidence {fit.confidence:.2f}"
        cards.append(Card(sample.image, fit, caption, sample.points))
    return cards


def _distance_chart(named: Mapping[str, Evaluation]) -> str:
    """Empty unless the models' distances have one unit."""
    first, found = next(iter(named.values())), [each.distances[np.isfinite(each.distances)] for each in named.values()]
    if len(set(map(unit_of, named.values()))) > 1 or not sum(map(len, found)):
        return ""
    axes = new_axes()
    limit = max(1.1 * np.quantile(np.concatenate(found), 0.98), 1.5 * (first.tolerance or 1e-3))
    for index, evaluation in enumerate(named.values()):
        thresholds = np.linspace(0, limit, 300)
        axes.plot(thresholds, cumulative_curve(evaluation.distances, thresholds), **line_style(index))
    if first.tolerance:
        axes.axvline(first.tolerance, color=GREY, linewidth=1, linestyle="--")
    axes.set(
        xlim=(0, limit), ylim=(0, 1.005), xlabel=f"Distance, in {unit_of(first)}", ylabel="Points within that distance"
    )
    axes.yaxis.set_major_formatter("{x:.0%}")
    return chart(axes)


def _coverage_chart(named: Mapping[str, Evaluation]) -> str:
    axes = _calibration_axes("Share that an ellipse should hold", "True points inside it")
    levels = np.linspace(0, 0.99, 100)
    for index, evaluation in enumerate(named.values()):
        axes.plot(levels, evaluation.coverage(levels), **line_style(index))
    return chart(axes)


def _reliability_chart(named: Mapping[str, Evaluation]) -> str:
    axes = _calibration_axes("Confidence", f"Fits with an error of at most {FAILURE}")
    for index, evaluation in enumerate(named.values()):
        measured = np.isfinite(evaluation.errors)
        confidences, right = evaluation.confidences[measured], evaluation.errors[measured] <= FAILURE
        bins = np.digitize(confidences, CONFIDENCE_EDGES)
        for chosen in (bins == number for number in np.unique(bins)):
            place, colour = (confidences[chosen].mean(), right[chosen].mean()), line_style(index)["color"]
            axes.scatter(*place, s=20 + 300 * chosen.mean(), color=colour, alpha=0.75, linewidths=0, clip_on=False)
            offset = (-13, -4 - 10 * index) if place[0] > 0.1 else (28, 4 + 10 * index)
            axes.annotate(str(chosen.sum()), place, offset, textcoords="offset points", color=colour, ha="right")
    return chart(axes)


def _calibration_axes(promised: str, delivered: str) -> Axes:
    axes = new_axes(4.6, 4)
    axes.plot((0, 1), (0, 1), color=GREY, linewidth=1, linestyle="--")
    axes.set(xlim=(0, 1.06), ylim=(0, 1.06), xlabel=promised, ylabel=delivered)
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.yaxis.set_major_formatter("{x:.0%}")
    return axes
