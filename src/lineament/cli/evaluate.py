"""`lineament evaluate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from lineament.cli.choices import reads_labels
from lineament.cli.messages import print_table, say, working
from lineament.cli.options import Boxes, Data, Force, ImageFolder, Jobs, check_report
from lineament.errors import LineamentError
from lineament.storage.output import REPORT, Outputs

if TYPE_CHECKING:
    from lineament.evaluation.result import Evaluation

BUNDLED = "bundled"
Scale = Annotated[
    float | None,
    Option(metavar="UNITS_A_PIXEL", help="The scale of every image. [default: the labels' or the image's]"),
]


@reads_labels
def evaluate(
    data: Data,
    model_files: Annotated[
        list[Path] | None,
        Option("--model", "-m", metavar="MODEL", help="Repeat it to compare models. [default: the bundled face model]"),
    ] = None,
    folds: Annotated[
        int | None,
        Option(
            min=2, metavar="K", help="With no test set: train K models, by the method of -m, and test each on the rest."
        ),
    ] = None,
    groups: Annotated[
        str | None, Option(metavar="HOW", help="Images that share a fold: folder, a CSV of image,group, or a pattern.")
    ] = None,
    tolerance: Annotated[
        float | None,
        Option(metavar="DISTANCE", help="Give the share of points this near: in the scale's units, or else in pixels."),
    ] = None,
    scale: Scale = None,
    boxes: Boxes = None,
    all: Annotated[bool, Option("--all", help="Search for every object, whatever boxes the labels have.")] = False,
    image_folder: ImageFolder = None,
    as_json: Annotated[bool, Option("--json", help="Print a line of JSON for each model.")] = False,
    report: Annotated[Path | None, Option(metavar="HTML", help="Write a page with curves and the worst fits.")] = None,
    jobs: Jobs = None,
    force: Force = False,
    *,
    choices: dict[str, Any],
) -> None:
    """Measure a model's error on labelled images.

    An object's error is the mean distance of its points from their labels, over its size. Above 0.05 the fit has
    failed. Use images that the model was not trained on, or else --folds.
    """
    if all and boxes:
        raise LineamentError("--all searches for the objects, so it does not go with --boxes")
    if groups and not folds:
        raise LineamentError("--groups keeps images in one fold, so it goes with --folds")
    check_report(report)

    from lineament.evaluation import evaluating
    from lineament.formats import inspect_dataset
    from lineament.model import load
    from lineament.training.groups import named_groups

    models = {str(path): load(path) for path in model_files or ()} or ({} if folds else {BUNDLED: load()})
    schemes = {name: model.names or model.point_count for name, model in models.items()} or {"fast": ()}
    readings = {
        names: inspect_dataset(data, boxes=boxes, images=image_folder, names=names, **choices)
        for names in set(schemes.values())
    }
    datasets = {name: readings[names].checked() for name, names in schemes.items()}
    notes = [note for reading in readings.values() for note in reading.notes]
    if empty := max(len(reading.everything) - len(reading.dataset) for reading in readings.values()):
        notes.append(f"{empty:,} of the images or boxes have no labelled point, so they are in no figure")
    evaluations = {}
    options: dict[str, Any] = {"all": all, "tolerance": tolerance, "scale": scale, "jobs": jobs}
    inputs = [*(file for reading in readings.values() for file in reading.files), *(model_files or ())]
    with Outputs(inputs, force=force) as outputs:
        outputs.claim(report, REPORT)
        with working() as progress:
            for name, dataset in datasets.items():
                if folds:
                    recipe = evaluating.recipe_of(models[name]) if models else {}
                    recipe["groups"] = named_groups(dataset, groups) if groups else None
                    evaluation = evaluating.cross_validate(dataset, folds, progress=progress, **options, **recipe)
                else:
                    evaluation = evaluating.evaluate(models[name], dataset, progress=progress, **options)
                evaluations[f"{name}, {folds} folds" if folds else name] = evaluation
                notes += [f"{name}: {note}" if len(datasets) > 1 else note for note in evaluation.notes]
        try:
            _print(evaluations, as_json)
        finally:  # a reader such as `head` may close the output early
            for note in dict.fromkeys(notes):
                say(f"note: {note}")
            if report:
                from lineament.evaluation.report import write_report

                with outputs.writing(report) as temporary:
                    write_report(evaluations, temporary, jobs=jobs)
                say(f"Wrote {report}")


def _print(evaluations: "dict[str, Evaluation]", as_json: bool) -> None:
    from lineament.evaluation.tables import figure_table, landmark_table

    if as_json:
        for name, evaluation in evaluations.items():
            unit = {"unit": "pixel" if evaluation.scales is None else "scale", "landmarks": evaluation.landmarks()}
            print(json.dumps({"model": name} | evaluation.figures() | unit))
        return
    print_table(figure_table(evaluations))
    for name, evaluation in evaluations.items():
        print(f"\n{name}" if len(evaluations) > 1 else "")
        print_table(landmark_table(evaluation))
