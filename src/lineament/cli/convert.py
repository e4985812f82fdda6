"""`lineament convert`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from lineament.cli.choices import reads_labels
from lineament.cli.messages import counted, say
from lineament.cli.options import Boxes, Data, Force, ImageFolder

FORMAT_HELP = (
    "csv, pts, tps, asf, labelme, dlib, coco, cvat, deeplabcut, ljson or yolo. "
    "By default the extension decides: .json is COCO, and .xml is dlib."
)


@reads_labels
def convert(
    data: Data,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="A file, or a folder if each image gets its own.")
    ],
    to: Annotated[str | None, typer.Option(metavar="FORMAT", help=FORMAT_HELP)] = None,
    boxes: Boxes = None,
    images: ImageFolder = None,
    force: Force = False,
    *,
    choices: dict[str, Any],
) -> None:
    """Write labels in another format, and say what it cannot hold."""
    from lineament.formats import format_for, inspect_dataset, label_files, write_labels
    from lineament.storage.output import Outputs, labels_from

    target = format_for(output, to)
    reading = inspect_dataset(data, boxes=boxes, images=images, **choices)
    objects = len(reading.checked())
    with Outputs(reading.files, force=force) as outputs:
        files = label_files((str(sample.image) for sample in reading.everything), output, target.name)
        outputs.claim(output, kind := labels_from(data, output), files)
        losses = write_labels(outputs, reading.everything, output, target.name, replacing=kind)
    for line in [*reading.notes, *reading.unused, *losses]:
        say(f"note: {line}")
    say(f"Read {counted(objects, 'object')} ({', '.join(reading.formats)}), and wrote {output} ({target.title}).")
