"""The names of a file's pages: the first is the file's own, and the others are `stack.tif#2` and so on."""

import os
from pathlib import Path


def split_page(path: str | os.PathLike[str]) -> tuple[str, int]:
    """The file, and the page's index from 0. A file that really has such a name is meant itself."""
    name = os.fspath(path)
    file, _, number = name.rpartition("#")
    if file and number.isdecimal() and int(number) and not os.path.lexists(name):
        return file, int(number) - 1
    return name, 0


def page_path(file: str | os.PathLike[str], index: int) -> Path:
    return Path(f"{os.fspath(file)}#{index + 1}" if index else file)
