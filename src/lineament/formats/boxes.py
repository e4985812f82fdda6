"""Box files: `image,x0,y0,x1,y1`."""

from collections.abc import Iterable
from pathlib import Path

from lineament.errors import LineamentError
from lineament.formats.common.document import Document
from lineament.formats.common.table import BOX_COLUMNS, Table
from lineament.shapes.boxes import Box, checked_box
from lineament.storage.finder import ImageFinder, Mention
from lineament.storage.paths import PathLike, Paths, as_paths, identity

_COLUMNS = ("image", *BOX_COLUMNS)


def read_boxes(files: Paths, given: Iterable[Path], *, images: PathLike | None = None) -> dict[Path, list[Box]]:
    """The boxes of each given image that has any. Rows about other images are passed over."""
    places = {identity(image): image for image in given}
    finder = ImageFinder(images, places.values())
    boxes: dict[Path, list[Box]] = {}
    problems = []
    for path in as_paths(files):
        document = Document(path)
        with document.at():
            for image, box in _read(document, finder, places):
                boxes.setdefault(image, []).append(box)
        problems += document.problems
    if problems:
        raise LineamentError("\n".join(problems))
    return boxes


def _read(document: Document, finder: ImageFinder, places: dict[str, Path]) -> list[tuple[Path, Box]]:
    table = Table.find(document, set(_COLUMNS).issubset)
    if table is None:
        raise LineamentError(f"a box file is CSV with the columns {','.join(_COLUMNS)}")
    columns = [table.header.index(name) for name in _COLUMNS]
    rows = [(line, [cells[index] for index in columns]) for line, cells in table.rows()]
    folder = document.path.parent
    candidates = finder.find(Mention(folder, cells[0]) for _, cells in rows)
    boxes = []
    for line, (name, *cells) in rows:
        with document.at(line):
            found = candidates[Mention(folder, name)]
            if any(cells) and any(identity(image) in places for image in found.images):
                boxes.append((places[identity(found.only(name))], checked_box(table.numbers(cells, line))))
    if not boxes and not document.problems:
        raise LineamentError("none of its boxes is for one of the images")
    return boxes
