"""The group of each specimen: its folder, a part of its path, or a cell of the user's own table."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import cast

from lineament.dataset import Dataset, Sample
from lineament.errors import LineamentError
from lineament.formats.common.document import Document
from lineament.formats.common.table import Table, from_text
from lineament.measuring.specimens import Specimens
from lineament.storage.paths import PathLike
from lineament.training.groups import named_groups

KEYS = "image", "file", "filename", "specimen", "id"
"""The column that names the images is the first of these that the table has, or else its first."""


def grouping(how: PathLike | Sequence[object], column: str | None) -> Callable[[Specimens], Sequence[object]]:
    """What gives the specimens' groups. A table is read at once, so that its faults are told before any fitting."""
    text = os.fspath(how) if isinstance(how, str | os.PathLike) else None
    if text and text.lower().endswith((".csv", ".tsv", ".txt")):
        return GroupTable(text, column).groups
    if column:
        raise LineamentError("--by names a column of the CSV that --groups gives")
    if text == "folder":
        return lambda specimens: folders_of([row.image_name for row in specimens.rows])
    if text:
        return lambda specimens: named_groups(
            Dataset(Sample(row.image_name, row.points) for row in specimens.rows), text
        )
    return lambda _: cast(Sequence[object], how)


class GroupTable:
    """A CSV with a row for each image, named by its file, with or without the extension, or by the end of its path."""

    def __init__(self, path: PathLike, column: str | None = None) -> None:
        document, self._path = Document(Path(path)), path
        self._cells: dict[tuple[str, ...], set[str]] = defaultdict(set)
        with document.at():
            wanted = column and column.lower()
            table = Table.find(document, lambda cells: len(cells) > 1 and wanted in (None, *cells))
            if table is None:
                named = f"a column {column!r}" if column else "one of groups"
                raise LineamentError(
                    f"expected a column of images and {named}, not {document.text[:80].splitlines()[:1]}"
                )
            key = next((table.header.index(name) for name in KEYS if name in table.header and name != wanted), 0)
            choices = [name for index, name in enumerate(table.header) if name and index != key]
            if not wanted and len(choices) > 1:
                raise LineamentError(f"choose a column with --by: {', '.join(choices)}")
            chosen = table.header.index(wanted or choices[0])
            for _, cells in table.rows():
                self._cells[_parts(from_text(cells[key]))].add(from_text(cells[chosen]))
        if document.problems:
            raise LineamentError("\n".join(document.problems))

    def groups(self, specimens: Specimens) -> list[str]:
        """For each, the cell of the row that spells out most of its image's path, or has its name, or else nothing."""
        groups: list[str] = []
        folder = os.getcwd()  # noqa: PTH109
        for image, specimen in ((row.image_name, row.specimen) for row in specimens.rows):
            *folders, name = _parts(os.path.normpath(os.path.join(folder, image))) or [""]  # noqa: PTH118
            ends = [(*folders[i:], end) for i in range(len(folders) + 1) for end in (name, name.rpartition(".")[0])]
            cells = next((self._cells[key] for key in [*ends, _parts(specimen)] if key and key in self._cells), {""})
            if len(cells) > 1:
                raise LineamentError(f"{self._path}: {image} is in several groups: {', '.join(sorted(cells))}")
            groups += cells
        if not any(groups):
            raise LineamentError(f"{self._path}: no row names one of the images, such as {specimens.rows[0].title}")
        return groups


def folders_of(images: Sequence[str]) -> list[str]:
    """Each image's folder, without the folders that all of them share."""
    folders = [os.path.dirname(image) for image in images]  # noqa: PTH120
    parts = {folder: Path(folder).resolve().parts for folder in set(folders)}
    shared = len(os.path.commonprefix(list(parts.values())))  # noqa: RUF071
    names = {folder: "/".join(own[shared:] or own[-1:]) for folder, own in parts.items()}
    return [names[folder] for folder in folders]


def _parts(name: str) -> tuple[str, ...]:
    path = PurePosixPath(unicodedata.normalize("NFC", name).casefold().replace("\\", "/"))
    return tuple(part for part in path.parts if part != "..")
