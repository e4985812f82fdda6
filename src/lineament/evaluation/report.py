"""The report on labelled images: how accurate each model is, and whether its uncertainty can be trusted."""

import os
from collections.abc import Mapping

import numpy as np
from matplotlib import colormaps, colors
from matplotlib.axes import Axes

from lineament.errors import LineamentError
from lineament.evaluation.curves import plot_curves
from lineament.evaluation.errors import figure_table, known_mean
from lineament.evaluation.evaluating import Evaluation
from lineament.plotting.charts import chart, line_style, new_axes
from lineament.plotting.notebook import modes_html, point_name
from lineament.plotting.pages import Card, gallery, namer, write_page
from lineament.plotting.sketch import GREY, Sketch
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
            "worst_points": _worst_points(evaluation, point_errors[name]),
            "worst_fits": gallery(_worst_fits(evaluation), name_of, evaluation.model.outlines, jobs),
            "modes": modes_html(evaluation.model.shape_model, evaluation.model.outlines, MODES),
        }
        for index, (name, evaluation) in enumerate(named.items())
    ]
    write_page(
        path,
        "evaluation.html",
        table=figure_table({name: evaluation.figures() for name, evaluation in named.items()}),
        faces=any(evaluation.nme is not None for evaluation in named.values()),
        curves=chart(curves),
        coverage=_coverage_chart(named),
        reliability=_reliability_chart(named),
        models=models,
    )


def _point_errors(evaluation: Evaluation) -> np.ndarray:
    return known_mean(evaluation.point_errors[[fit.found for fit in evaluation.fits]], axis=0)


def _landmarks(evaluation: Evaluation, errors: np.ndarray, largest: float) -> str:
    model, mean = evaluation.model, evaluation.model.shape_model.mean
    sketch = Sketch(mean)
    sketch.lines((mean[list(outline)] for outline in model.outlines), GREY, width=0.4)
    widest = min(7, 40 / len(mean) ** 0.5)
    for index in np.argsort(-errors):
        title = f"point {point_name(model.names, index)}: {errors[index]:.4f}"
        if np.isnan(share := errors[index] / largest):
            sketch.dot(mean[index], 1, GREY, f"point {point_name(model.names, index)}: not measured")
        else:
            colour = colors.to_hex(colormaps["YlOrRd"](0.2 + 0.8 * share))
            sketch.dot(mean[index], max(widest * share, 0.8), colour, title)
    for index in range(len(mean)) if len(mean) <= 30 else np.argsort(-errors)[:WORST_POINTS]:
        sketch.label(mean[index], str(index), max(widest * 1.1, 5))
    return sketch.svg("The mean shape, with each point as large as its error", 360)


def _worst_points(evaluation: Evaluation, errors: np.ndarray) -> list[tuple[str, float]]:
    worst = np.argsort(-errors)[:WORST_POINTS]
    return [(point_name(evaluation.model.names, index), errors[index]) for index in worst if np.isfinite(errors[index])]


def _worst_fits(evaluation: Evaluation) -> list[Card]:
    cards = []
    for index in np.argsort(-evaluation.errors)[: min(WORST_FITS, evaluation.objects)]:
        sample, fit = evaluation.data[int(index)], evaluation.fits[index]
        caption = f"error {evaluation.errors[index]:.4f}, confidence {fit.confidence:.2f}" if fit.found else "not found"
        cards.append(Card(sample.image, fit, caption, sample.points))
    return cards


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
