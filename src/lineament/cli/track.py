"""`lineament track`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lineament.cli.options import Force, ModelFile


def track(
    video: Annotated[Path, Argument(metavar="VIDEO", help="A video file.")],
    model_file: ModelFile = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="CSV", help="Where to write the rows. [default: printed]")
    ] = None,
    covariance: Annotated[bool, Option("--covariance", help="Add each point's ellipse and hidden flag.")] = False,
    draw: Annotated[
        Path | None, Option(metavar="VIDEO", help="Write a .mp4, .mov, .mkv or .webm with the fits drawn.")
    ] = None,
    box: Annotated[
        list[str] | None,
        Option(metavar="X0,Y0,X1,Y1", help="An object in the first frame that the detector misses. Repeatable."),
    ] = None,
    order: Annotated[
        int, Option(min=1, max=2, metavar="N", help="2 carries the uncertainty between frames, and 1 only the mean.")
    ] = 2,
    force: Force = False,
) -> None:
    """Follow every object through a video.

    Gives a row for each object in each frame, under an id that it keeps. If the file is damaged or the run is
    interrupted, the rows so far are kept.
    """
    from lineament.cli.track_run import check_outputs, run
    from lineament.model import load
    from lineament.storage.video import Video

    boxes = [text.split(",") for text in box or []]
    output = None if output == Path("-") else output
    check_outputs(output, draw, [video, model_file], force)
    run(load(model_file), Video(video), boxes, output, draw, covariance=covariance, order=order)
