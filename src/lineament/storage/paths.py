"""Listing files, and telling when two paths are one place."""

import itertools
import os
import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

from lineament.errors import LineamentError
from lineament.storage.decoders import DICOM_SUFFIXES, is_dicom
from lineament.storage.images import IMAGE_SUFFIXES, ONE_PAGE_SUFFIXES, UNREADABLE_SUFFIXES, page_count
from lineament.storage.pages import page_path, split_page

PathLike: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = PathLike | Iterable[PathLike]


def as_paths(paths: Paths | None) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths or ()]


def file_of(path: PathLike) -> Path:
    """The file that holds an image, which may be one of its pages."""
    return Path(split_page(path)[0])


def pages_of(path: Path) -> list[Path]:
    """Every page of a file. A page stands for itself, as does a file that cannot be read, which its reader reports."""
    if suffix_of(path.name) in ONE_PAGE_SUFFIXES or not path.is_file():
        return [path]
    try:
        return [path, *(page_path(path, index) for index in range(1, page_count(path)))]
    except LineamentError:
        return [path]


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
    seen, wants_dicom = set(), DICOM_SUFFIXES[0] in suffixes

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
            if not name.startswith(".") and (suffix_of(name) in suffixes or (wants_dicom and _is_scan(base / name))):
                yield base / name


def _is_scan(path: Path) -> bool:
    """Whether this is DICOM as scanners name it: with no extension, or with the numbers of its identifier."""
    is_unmarked = not path.suffix or path.suffix[1:].isdecimal()
    return is_unmarked and path.name.upper() != "DICOMDIR" and is_dicom(path)


def list_images(paths: Paths) -> list[Path]:
    """Every page of the given image files and of those in the given folders, once. A named image need not exist."""
    images: dict[str, Path] = {}
    problems = []
    for path in as_paths(paths):
        if path.is_dir():
            if not (found := list(walk(path, IMAGE_SUFFIXES | UNREADABLE_SUFFIXES))):
                problems.append(f"{path}: there are no images in this folder")
        elif (file := file_of(path)).exists() or suffix_of(file.name) in IMAGE_SUFFIXES:
            found = [path]
        else:
            found = []
            problems.append(f"{path}: no such file or folder")
        for image in itertools.chain.from_iterable(map(pages_of, found)):
            images.setdefault(identity(image), image)
    if problems:
        raise LineamentError("\n".join(problems))
    return list(images.values())


def suffix_of(name: str) -> str:
    return name[name.rfind(".") :].lower()
