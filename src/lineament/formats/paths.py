"""Finding the images that are given, and those that a label file names."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeAlias

from lineament.errors import LineamentError
from lineament.formats.table import FORMULA_STARTS
from lineament.storage.images import IMAGE_SUFFIXES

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
    return os.path.join(os.path.realpath(folder), name)  # noqa: PTH118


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
            if not name.startswith(".") and _suffix(name) in suffixes:
                yield base / name


def list_images(paths: Paths) -> list[Path]:
    """The given image files and those in the given folders, each once. A named image need not exist."""
    images: dict[str, Path] = {}
    problems = []
    for path in as_paths(paths):
        if path.is_dir():
            if not (found := list(walk(path, IMAGE_SUFFIXES))):
                problems.append(f"{path}: there are no images in this folder")
        elif path.exists() or _suffix(path.name) in IMAGE_SUFFIXES:
            found = [path]
        else:
            found = []
            problems.append(f"{path}: no such file or folder")
        for image in found:
            images.setdefault(identity(image), image)
    if problems:
        raise LineamentError("\n".join(problems))
    return list(images.values())


def image_name(image: PathLike, label_file: PathLike | None = None) -> str:
    """What a label file calls an image so that it reads back: the way there from its folder. With no file, as given."""
    name = os.fspath(image)
    if label_file is not None:
        try:
            name = os.path.relpath(identity(image), Path(identity(label_file)).parent)
        except ValueError:  # on another drive
            name = identity(image)
    return as_path_text(Path(name).as_posix())


def as_path_text(name: str) -> str:
    """The same path, spelled so that no spreadsheet runs it as a formula and no reader trims it."""
    return f"./{name}" if name.startswith((*FORMULA_STARTS, " ", "#")) else name


class Mention(NamedTuple):
    """An image as a label or box file names it."""

    folder: Path
    name: str
    is_sidecar: bool = False
    """Whether the file is about this image alone."""


class _Match(NamedTuple):
    images: list[Path]
    strength: float
    """How many parts of the path agree."""


class _Index:
    """Images by name, with or without its extension, whatever its case and Unicode form."""

    def __init__(self, images: Iterable[Path]) -> None:
        self._named: dict[str, list[Path]] = defaultdict(list)
        self._endings: dict[str, dict[tuple[str, ...], list[Path]]] = {}
        for image in images:
            for name in {image.name, image.stem}:
                self._named[_folded(name)].append(image)

    def match(self, folders: Sequence[str], name: str) -> _Match:
        """The images of this name whose folders agree for longest with those given."""
        key = _folded(name)
        if key not in self._endings:
            endings = self._endings[key] = defaultdict(list)
            for place, image in {identity(image): image for image in self._named.get(key, ())}.items():
                parts = tuple(map(_folded, Path(place).parts[:-1]))
                for start in range(len(parts) + 1):
                    endings[parts[start:]].append(image)
        parts = tuple(map(_folded, folders))
        for start in range(len(parts) + 1):
            if images := self._endings[key].get(parts[start:]):
                exact = [image for image in images if name in (image.name, image.stem)]
                return _Match(exact or images, len(parts) - start)
        return _Match([], 0)


class ImageFinder:
    """Looks for a named image under the `images` folder or beside the file that names it, then among those given."""

    def __init__(self, images: PathLike | None = None, given: Iterable[Path] = ()) -> None:
        self._root = None if images is None else Path(images)
        if self._root and not self._root.is_dir():
            raise LineamentError(f"{self._root}: no such folder of images")
        self._given = given
        self._folders: dict[Path, _Index] = {}

    def find(self, mentions: Iterable[Mention]) -> dict[Mention, list[Path]]:
        """The candidates for each mention. An image goes only to the path that names it best."""
        matches = {mention: self._match(mention) for mention in dict.fromkeys(mentions)}
        best: dict[str, float] = defaultdict(float)
        for images, strength in matches.values():
            for place in map(identity, images):
                best[place] = max(best[place], strength)
        return {
            mention: [image for image in images if strength == best[identity(image)]]
            for mention, (images, strength) in matches.items()
        }

    def _match(self, mention: Mention) -> _Match:
        return next((match for match in self._attempts(mention) if match.images), _Match([], 0))

    def _attempts(self, mention: Mention) -> Iterator[_Match]:
        written = mention.name.replace("\\", "/")
        *folders, name = written.split("/")
        # Labels kept in a tree like the images' own tell equal names apart by their folders.
        hints = (*mention.folder.parts, *folders) if mention.is_sidecar and not folders else folders
        if self._root:
            if not mention.is_sidecar:
                yield self._exactly(self._root / written)
            yield self._under_root.match(hints, name)
        yield self._exactly(mention.folder / written)
        yield self._exactly(mention.folder / "images" / written)
        # A path from another computer, or from a project's root, still ends in the right name.
        endings = [
            self._exactly(mention.folder.joinpath(*folders[start:], name))._replace(strength=len(folders) - start)
            for start in range(1, len(folders) + 1)
        ]
        if folders:  # results that went to standard output name images from the working folder
            endings.append(self._exactly(Path(written))._replace(strength=len(folders) - 0.5))
        endings.append(self._among_given.match(hints, name))
        yield max(endings, key=lambda match: (bool(match.images), match.strength))

    def _exactly(self, path: Path) -> _Match:
        images = [path] if os.path.isfile(path) else self._in(path.parent).match((), path.name).images  # noqa: PTH113
        return _Match(images, float("inf"))

    def _in(self, folder: Path) -> _Index:
        if folder not in self._folders:
            try:
                self._folders[folder] = _Index(
                    path for path in folder.iterdir() if _suffix(path.name) in IMAGE_SUFFIXES
                )
            except (OSError, ValueError):
                self._folders[folder] = _Index(())
        return self._folders[folder]

    @cached_property
    def _under_root(self) -> _Index:
        return _Index(walk(self._root, IMAGE_SUFFIXES) if self._root else ())

    @cached_property
    def _among_given(self) -> _Index:
        return _Index(self._given)


def only(candidates: Sequence[Path], name: str) -> Path:
    """The one image that a name stands for."""
    if not candidates:
        raise LineamentError(f"there is no image {name!r}; if it is in another folder, name that with --images")
    if len(candidates) > 1:
        raise LineamentError(f"the image {name!r} could be {' or '.join(map(str, candidates[:5]))}")
    return candidates[0]


def _suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
