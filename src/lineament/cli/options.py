"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lineament.errors import LineamentError

Data = Annotated[list[Path], Argument(metavar="DATA", help="Label files, or folders of them, in any format.")]
ModelFile = Annotated[
    Path | None, Option("--model", "-m", metavar="MODEL", help="A model file. [default: the bundled face model]")
]
Boxes = Annotated[
    list[Path] | None, Option("--boxes", metavar="CSV", help="Where the objects are: image,x0,y0,x1,y1. Repeatable.")
]
ImageFolder = Annotated[
    Path | None, Option("--images", metavar="DIR", help="Where to look for the images that label and box files name.")
]
Jobs = Annotated[int | None, Option("--jobs", "-j", metavar="N", min=1, help="Threads to use. [default: one a core]")]
Force = Annotated[bool, Option("--force", help="Replace files that are not Lineament's own untouched output.")]


def check_report(path: Path | None) -> None:
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise LineamentError(f"{path}: a report is a web page, so its name ends in .html")
