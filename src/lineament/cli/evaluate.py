"""`lineament evaluate`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from lineament.cli.messages import print_table, say, working
from lineament.cli.options import Boxes, Data, ImageFolder, Jobs, check_report
from lineament.errors import LineamentError

BUNDLED = "bundled"


def evaluate(
    data: Data,
    model_files: Annotated[
        list[Path] | None,
        Option("--model", "-m", metavar="MODEL", help="Repeat it to compare models. [default: the bundled face model]"),
    ] = None,
    boxes: Boxes = None,
    all: Annotated[bool, Option("--all", help="Search for every object, whatever boxes the labels have.")] = False,
    image_folder: ImageFolder = None,
    as_json: Annotated[bool, Option("--json", help="Print a line of JSON for each model.")] = False,
    report: Annotated[Path | None, Option(metavar="HTML", help="Write a page with curves and the worst fits.")] = None,
    jobs: Jobs = None,
) -> None:
    """Measure a model's error on labelled images.

    An object's error is the mean distance of its points from their labels, over its size. Above 0.05 the fit has
    failed. Use images that the model was not trained on.
    """
    if all and boxes:
        raise LineamentError("--all searches for the objects, so it does not go with --boxes")
    check_report(report)

    from lineament.evaluation import evaluating
    from lineament.evaluation.errors import figure_table
    from lineament.formats import inspect_dataset
    from lineament.model import load

    models = {str(path): load(path) for path in model_files} if model_files else {BUNDLED: load()}
    datasets = {}
    for names in dict.fromkeys(model.names or model.point_count for model in models.values()):
        reading = inspect_dataset(data, boxes=boxes, images=image_folder, names=names)
        datasets[names] = reading.checked()
    for note in reading.notes:
        say(f"note: {note}")
    with working() as progress:
        evaluations = {
            name: evaluating.evaluate(
                model, datasets[model.names or model.point_count], all=all, jobs=jobs, progress=progress
            )
            for name, model in models.items()
        }
    figures = {name: evaluation.figures() for name, evaluation in evaluations.items()}
    if as_json:
        for name, row in figures.items():
            print(json.dumps({"model": name} | row))
    else:
        print_table(figure_table(figures))
    if report:
        from lineament.evaluation.report import write_report

        write_report(evaluations, report, jobs=jobs)
        say(f"Wrote {report}")
