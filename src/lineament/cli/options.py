"""Options that several commands share, and the check on where a command is to write."""

import tempfile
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
Force = Annotated[bool, Option("--force", help="Let an output replace an input or a label file.")]


def check_writable(path: Path | None, *, is_folder: bool = False) -> None:
    """Fail now, and leave no trace, if writing to `path` would fail after the work is done."""
    if path is None:
        return
    if path.is_dir() and not is_folder:
        raise LineamentError(f"{path}: cannot be written: it is a folder")
    if not is_stream(path):
        place = path.resolve()
        nearest = next(folder for folder in [*[place] * is_folder, *place.parents] if folder.exists())
        if not nearest.is_dir():
            raise LineamentError(f"{path}: cannot be written: {nearest} is not a folder")
        try:
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise LineamentError(f"{path}: cannot be written: {error.strerror}") from error


def check_report(path: Path | None) -> None:
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise LineamentError(f"{path}: a report is a web page, so its name ends in .html")
    check_writable(path)


def is_stream(path: Path) -> bool:
    """Whether this is a device or a pipe."""
    return path.exists() and not path.is_file() and not path.is_dir()
