"""`lineament convert`."""

from pathlib import Path
from typing import Annotated

import typer

from lineament.cli.messages import counted, say

FORMAT_HELP = (
    "csv, pts, tps, asf, labelme, dlib, coco, cvat, deeplabcut or ljson. "
    "By default the extension decides: .json is COCO, and .xml is dlib."
)


def convert(
    data: Annotated[list[Path], typer.Argument(metavar="DATA...", help="Label files, or folders that hold them.")],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="A file, or a folder if each image gets its own.")
    ],
    to: Annotated[str | None, typer.Option(metavar="FORMAT", help=FORMAT_HELP)] = None,
    boxes: Annotated[list[Path] | None, typer.Option(metavar="CSV", help="Detector boxes: image,x0,y0,x1,y1.")] = None,
    images: Annotated[Path | None, typer.Option(metavar="DIR", help="Where the images are, if elsewhere.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an input or a label file.")] = False,
) -> None:
    """Write labels in another format, and say what it cannot hold."""
    from lineament.formats import Guard, format_for, inspect_dataset, write_dataset

    target = format_for(output, to)
    reading = inspect_dataset(data, boxes=boxes, images=images)
    objects = len(reading.checked())
    Guard(reading.files, force).check(output)
    losses = write_dataset(reading.everything, output, format=target.name, force=force)
    for line in [*reading.notes, *losses]:
        say(f"note: {line}")
    say(f"Read {counted(objects, 'object')} ({', '.join(reading.formats)}), and wrote {output} ({target.title}).")
