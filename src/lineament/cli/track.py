"""`lineament track`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lineament.cli.messages import counted, say, working, wrote
from lineament.cli.options import Force, ModelFile
from lineament.errors import LineamentError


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
    from lineament.model import load
    from lineament.storage.drawings import SIGNATURE
    from lineament.storage.output import Outputs
    from lineament.storage.video import Video, comment_of
    from lineament.tracking.writing import claim_outputs, track_to_files

    boxes = [text.split(",") for text in box or []]
    output = None if output == Path("-") else output
    with Outputs([video, model_file], force=force) as outputs:
        claim_outputs(outputs, output, draw)
        if not force and video.is_file() and comment_of(video) == SIGNATURE:
            raise LineamentError(f"{video}: this has fits drawn on it; track the original, or this with --force")
        model, shots = load(model_file), Video(video)
        with working(shown=bool(output) or not sys.stdout.isatty()) as progress:
            objects, frames, empty = track_to_files(
                model, shots, boxes, outputs, output, draw, covariance=covariance, order=order, progress=progress
            )
    summary = f"Tracked {counted(objects, 'object')} in {counted(frames, 'frame')}"
    say(summary + (f"; {empty:,} with no object" if empty else "") + wrote(output, draw))
