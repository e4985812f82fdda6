"""Listing files, and telling when two paths are one place."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

from lineament.errors import LineamentError
from lineament.storage.images import IMAGE_SUFFIXES, UNREADABLE_SUFFIXES

PathLike: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = PathLike | Iterable[PathLike]


def as_paths(paths: Paths | None) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths or ()]


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts l2 before l10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name.casefold()))], name


def identity(path: PathLike) -> str:
    """One spelling for each place. A linked file keeps its own name, as data stores link equal files to one copy."""
    folder, name = os.path.split(path)
    try:
        status = os.stat(folder or ".")  # noqa: PTH116
        real = _real_folder(folder, status.st_dev, status.st_ino, status.st_ctime_ns)
    except (OSError, ValueError):
        real = os.path.realpath(folder)
    return os.path.join(real, name)  # noqa: PTH118


@lru_cache(maxsize=1024)
def _real_folder(folder: str, *version: int) -> str:
    """Resolving links is slow, and a folder holds thousands of images. `version` keeps the answer from going stale."""
    return os.path.realpath(folder)


def walk(folder: Path, suffixes: Collection[str]) -> Iterator[Path]:
    """The files of these kinds in a folder and those below it, in natural order, without hidden ones."""
    seen = set()

    def refuse(error: OSError) -> None:
        raise LineamentError(f"{error.filename}: {error.strerror}")

    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted((name for name in folders if not name.startswith(".")), key=natural_key)
        base = Path(parent)
        for name in sorted(files, key=natural_key):
            if not name.startswith(".") and suffix_of(name) in suffixes:
                yield base / name


def list_images(paths: Paths) -> list[Path]:
    """The given image files and those in the given folders, each once. A named image need not exist."""
    images: dict[str, Path] = {}
    problems = []
    for path in as_paths(paths):
        if path.is_dir():
            if not (found := list(walk(path, IMAGE_SUFFIXES | UNREADABLE_SUFFIXES))):
                problems.append(f"{path}: there are no images in this folder")
        elif path.exists() or suffix_of(path.name) in IMAGE_SUFFIXES:
            found = [path]
        else:
            found = []
            problems.append(f"{path}: no such file or folder")
        for image in found:
            images.setdefault(identity(image), image)
    if problems:
        raise LineamentError("\n".join(problems))
    return list(images.values())


def suffix_of(name: str) -> str:
    return name[name.rfind(".") :].lower()
