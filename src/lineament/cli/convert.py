"""`lineament convert`."""

from pathlib import Path
from typing import Annotated

import typer

from lineament.cli.messages import counted, say
from lineament.cli.options import Boxes, Data, Force, ImageFolder

FORMAT_HELP = (
    "csv, pts, tps, asf, labelme, dlib, coco, cvat, deeplabcut or ljson. "
    "By default the extension decides: .json is COCO, and .xml is dlib."
)


def convert(
    data: Data,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="A file, or a folder if each image gets its own.")
    ],
    to: Annotated[str | None, typer.Option(metavar="FORMAT", help=FORMAT_HELP)] = None,
    boxes: Boxes = None,
    images: ImageFolder = None,
    force: Force = False,
) -> None:
    """Write labels in another format, and say what it cannot hold."""
    from lineament.formats import format_for, inspect_dataset, write_dataset
    from lineament.formats.datasets.guard import Guard

    target = format_for(output, to)
    reading = inspect_dataset(data, boxes=boxes, images=images)
    objects = len(reading.checked())
    Guard(reading.files, force).check(output)
    losses = write_dataset(reading.everything, output, format=target.name, force=force)
    for line in [*reading.notes, *losses]:
        say(f"note: {line}")
    say(f"Read {counted(objects, 'object')} ({', '.join(reading.formats)}), and wrote {output} ({target.title}).")
