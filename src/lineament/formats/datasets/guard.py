"""The check that every output passes before it is written."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from lineament.errors import LineamentError
from lineament.formats.common.document import Document
from lineament.formats.datasets.registry import LABEL_SUFFIXES, recognise
from lineament.formats.lineament_csv import holds_fits
from lineament.storage.paths import PathLike


class Guard:
    """Refuses to replace an input or a label file, unless forced. An earlier CSV of fits may be replaced."""

    def __init__(self, inputs: Iterable[PathLike | None] = (), force: bool = False) -> None:
        self._inputs = inputs
        self._force = force

    def check(self, path: PathLike | None) -> None:
        if path is None or self._force or not (key := _key(path)):
            return
        if key in self._input_keys:
            raise LineamentError(f"{path}: this is one of the inputs; choose another name, or replace it with --force")
        if _may_hold_labels(Path(path)):
            raise LineamentError(f"{path}: this may hold labels; choose another name, or replace it with --force")

    @cached_property
    def _input_keys(self) -> set[object]:
        return {_key(path) for path in self._inputs if path is not None}


def _key(path: PathLike) -> object:
    """What a file has in common with its links and other spellings. None if there is no such file."""
    if not os.path.isfile(path):  # noqa: PTH113
        return None
    status = Path(path).stat()
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(os.path.realpath(path))


def _may_hold_labels(path: Path) -> bool:
    if not path.stat().st_size:
        return False
    has_suffix = path.suffix.lower() in LABEL_SUFFIXES
    if has_suffix or path.suffix.lower() in ("", ".txt", ".tsv"):
        document = Document(path, head_only=True)
        with document.at():
            return not holds_fits(document) and (has_suffix or recognise(document) is not None)
    return has_suffix
