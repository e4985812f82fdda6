"""`lineament fit`."""

import math
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from lineament.cli.choices import reads_labels
from lineament.cli.messages import counted, say, working, wrote
from lineament.cli.options import Boxes, Force, ImageFolder, Jobs, ModelFile, check_report
from lineament.errors import LineamentError


@reads_labels
def fit(
    paths: Annotated[list[Path] | None, Argument(metavar="IMAGES", help="Image files, or folders of them.")] = None,
    model_file: ModelFile = None,
    boxes: Boxes = None,
    all: Annotated[bool, Option("--all", help="A row for every object found, not only the best.")] = False,
    everywhere: Annotated[
        bool, Option("--everywhere", help="With --all, try every side and turn of the object. Slower.")
    ] = False,
    pins: Annotated[
        Path | None, Option(metavar="LABELS", help="Complete partly labelled objects, keeping their points.")
    ] = None,
    skip: Annotated[
        list[Path] | None, Option(metavar="LABELS", help="Pass over images that have checked labels here. Repeatable.")
    ] = None,
    image_folder: ImageFolder = None,
    scale: Annotated[
        float | None, Option(metavar="UNITS_A_PIXEL", help="The scale of every image, to write with its fits.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Its extension picks the format. [default: CSV, printed]"),
    ] = None,
    to: Annotated[str | None, Option(metavar="FORMAT", help="The format to write, as for convert.")] = None,
    covariance: Annotated[bool, Option("--covariance", help="Add each point's ellipse and hidden flag.")] = False,
    draw: Annotated[Path | None, Option(metavar="DIR", help="Save the images there with their fits drawn.")] = None,
    report: Annotated[Path | None, Option(metavar="HTML", help="Write a page with the least confident fits.")] = None,
    jobs: Jobs = None,
    resume: Annotated[bool, Option("--resume", help="Go on with an unfinished run to the same output.")] = False,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Fit on this Dask scheduler's workers.")] = None,
    force: Force = False,
    *,
    choices: dict[str, Any],
) -> None:
    """Find the landmarks in images.

    Gives a row for each image, for each box with --boxes, or for each object with --all. An image that cannot be read
    gets a row that says why, and makes the exit status 1.
    """
    if not paths and not pins:
        raise LineamentError("name the images to fit, or their folder")
    if all and (boxes or pins):
        raise LineamentError("--all searches for the objects, so it does not go with --boxes or --pins")
    if everywhere and not all:
        raise LineamentError("--everywhere widens the search of --all, so it needs --all")
    if not (pins or skip) and (given := [name for name, value in choices.items() if value]):
        raise LineamentError(f"--{given[0].replace('_', '-')} says how to read labels, so it needs --pins or --skip")
    if scale is not None and not 0 < scale < math.inf:
        raise LineamentError(f"--scale is a positive number, such as millimetres a pixel, not {scale:g}")
    check_report(report)

    from lineament.batch.job import DOUBTFUL, ERRORS, Output, fit_to_files
    from lineament.batch.planning import plan
    from lineament.formats.lineament_csv import NOT_FOUND, OK
    from lineament.model import load

    destination = Output.checked(output, to, covariance=covariance, resume=resume, force=force, report=report)
    model = load(model_file)
    work = plan(
        model,
        paths or [],
        boxes=boxes or [],
        pins=pins,
        skip=skip or [],
        image_folder=image_folder,
        all=all,
        everywhere=everywhere,
        scale=scale,
        draw=draw,
        **choices,
    )
    if not work.images:
        say("Every image has checked labels, so nothing was fitted or written")
        return
    work.inputs += [model_file] if model_file else []
    is_long, path = len(work.images) > 1, destination.path
    with working(shown=is_long and (bool(path) or not sys.stdout.isatty())) as progress:
        counts = fit_to_files(model, work, destination, jobs=jobs, scheduler=scheduler, progress=progress, notify=say)
    if path or report or is_long:
        others = "".join(f"; {counts[kind]:,} {kind}" for kind in (DOUBTFUL, NOT_FOUND, ERRORS) if counts[kind])
        fitted = f"Fitted {counted(counts[OK], 'object')} in {counted(len(work.images), 'image')}"
        say(fitted + others + wrote(path, report))
    if counts[ERRORS]:
        raise Exit(1)
