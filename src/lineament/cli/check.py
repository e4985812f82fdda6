"""`lineament check`."""

import io
import sys
from typing import Any

import typer

from lineament.cli.choices import reads_labels
from lineament.cli.messages import counted, progress_bar
from lineament.cli.options import Boxes, Data, ImageFolder


@reads_labels
def check(data: Data, boxes: Boxes = None, images: ImageFolder = None, *, choices: dict[str, Any]) -> None:
    """List every problem in labelled data, and rank the odd shapes.

    The exit status is 1 if there is a problem that stops training.
    """
    from lineament.formats import inspect_dataset
    from lineament.formats.datasets.survey import survey

    reading = inspect_dataset(data, boxes=boxes, images=images, **choices)
    with progress_bar(shown=len(reading.everything) > 1000) as progress:
        found = survey(reading, data, progress)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows cannot spell every file name
        sys.stdout.reconfigure(errors="backslashreplace")
    for kind, lines in (("problem", found.problems), ("outlier", found.outliers), ("note", found.notes)):
        for line in lines:
            print(f"{kind}: {line}")
    summary = f"{counted(len(found.problems), 'problem')}, {counted(len(found.outliers), 'shape outlier')}"
    if dataset := reading.dataset:
        objects = f"{counted(len(dataset), 'object')} of {counted(len(dataset[0].points), 'point')}"
        pictures = counted(len({sample.image for sample in dataset}), "image")
        summary = f"{objects} in {pictures} ({', '.join(reading.formats)}): {summary}"
    print(summary)
    if found.problems:
        raise typer.Exit(1)
