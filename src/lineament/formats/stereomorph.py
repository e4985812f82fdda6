"""StereoMorph's shape files: one image a file, named after it. They look like XML, and are not."""

import re
from collections.abc import Iterator

from lineament.errors import LineamentError
from lineament.formats.common.document import Document, NotLabels, number
from lineament.formats.common.format import Entry, Format

_LANDMARKS = "landmarks.pixel"


def _read(document: Document) -> Iterator[Entry]:
    starts = [index for index, (_, text) in enumerate(document.lines) if text.startswith(f"<{_LANDMARKS} ")]
    if len(starts) > 1 or (not starts and "<landmarks " in document.text):
        raise NotLabels("these are StereoMorph's points from several cameras, and 3-D points cannot be used")
    if "<curves." in document.text:  # their points do not correspond between specimens
        document.pass_over("curves")
    entry = Entry(document.place(), "")
    if match := re.search(r"<scaling\s[^>]*>([^<]*)<", document.text):
        entry.scale = scale if (scale := number(match[1])) > 0 else None
    if starts:
        entry.names, entry.points = _landmarks(document, document.lines[starts[0] :])
    yield entry


def _landmarks(document: Document, lines: list[tuple[int, str]]) -> tuple[list[str], list[list[float]]]:
    tag, names, points = lines[0][1], list[str](), list[list[float]]()
    for line, text in lines[1 + ("colnames=TRUE" in tag) :]:
        if text.startswith(f"</{_LANDMARKS}"):
            return names, points
        if "rownames=FALSE" not in tag:
            name, *cells = text.rsplit(maxsplit=2)
            names.append(name)
            text = " ".join(cells)
        points.append(document.point(text, line))
    raise LineamentError(f"its {_LANDMARKS} have no end")


FORMAT = Format(
    "stereomorph",
    "StereoMorph",
    ".txt",
    lambda document: bool(re.match(r"\s*<shapes\s+type=", document.text)),
    _read,
    file_for_each="image",
)
