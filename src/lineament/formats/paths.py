"""Finding the images that are given, and those that a label file names."""

import math
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path, PureWindowsPath
from typing import NamedTuple, TypeAlias

from lineament.errors import LineamentError
from lineament.formats.table import FORMULA_STARTS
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
            if not name.startswith(".") and _suffix(name) in suffixes:
                yield base / name


def list_images(paths: Paths) -> list[Path]:
    """The given image files and those in the given folders, each once. A named image need not exist."""
    images: dict[str, Path] = {}
    problems = []
    for path in as_paths(paths):
        if path.is_dir():
            if not (found := list(walk(path, IMAGE_SUFFIXES | UNREADABLE_SUFFIXES))):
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


class Match(NamedTuple):
    """The images that a name could stand for."""

    images: Sequence[Path] = ()
    strength: float = 0
    """How many of the path's folders agree."""
    is_contested: bool = False
    """Whether a path with other folders fits as well."""

    def only(self, name: str) -> Path:
        if not self.images:
            raise LineamentError(f"there is no image {name!r}; if it is in another folder, name that with --images")
        if len(self.images) > 1:
            raise LineamentError(f"the image {name!r} could be {' or '.join(map(str, self.images[:5]))}")
        if self.is_contested:
            raise LineamentError(
                f"images named like {name!r} are listed for several folders, and only {self.images[0]} is found"
            )
        return self.images[0]


class _Index:
    """Images by name, with or without its extension, whatever its case and Unicode form."""

    def __init__(self, images: Iterable[Path]) -> None:
        self._named: dict[str, list[Path]] = defaultdict(list)
        self._endings: dict[str, dict[tuple[str, ...], list[Path]]] = {}
        for image in images:
            for name in {image.name, image.stem}:
                self._named[_folded(name)].append(image)

    def match(self, folders: Sequence[str], name: str) -> Match:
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
                return Match(exact or images, len(parts) - start)
        return Match()


class ImageFinder:
    """Looks for a named image under the `images` folder or beside the file that names it, then among those given."""

    def __init__(self, images: PathLike | None = None, given: Iterable[Path] = ()) -> None:
        self._root = None if images is None else Path(images)
        if self._root and not self._root.is_dir():
            raise LineamentError(f"{self._root}: no such folder of images")
        self._given = given
        self._folders: dict[Path, _Index] = {}

    def find(self, mentions: Iterable[Mention]) -> dict[Mention, Match]:
        """The match for each mention. An image goes only to the path that names it best."""
        matches = {
            mention: next((match for match in self._attempts(mention) if match.images), Match())
            for mention in dict.fromkeys(mentions)
        }
        place = cache(identity)
        claims: dict[str, dict[float, set[object]]] = defaultdict(lambda: defaultdict(set))
        for mention, match in matches.items():
            folder = mention.folder if mention.is_sidecar else PureWindowsPath(mention.name).parent
            for image in match.images:
                claims[place(image)][match.strength].add(folder)
        for mention, (images, strength, _) in matches.items():
            images = [image for image in images if strength == max(claims[place(image)])]
            is_contested = strength < math.inf and any(len(claims[place(image)][strength]) > 1 for image in images)
            matches[mention] = Match(images, strength, is_contested)
        return matches

    def _attempts(self, mention: Mention) -> Iterator[Match]:
        written = mention.name.replace("\\", "/")
        *folders, name = written.split("/")
        if name in ("", ".", ".."):
            return
        # Labels kept in a tree like the images' own tell equal names apart by their folders.
        hints = (*mention.folder.parts, *folders) if mention.is_sidecar and not folders else folders
        if self._root:
            if not mention.is_sidecar:
                yield self._exactly(self._root / written)
            yield self._under_root.match(hints, name)
        yield self._exactly(mention.folder / written)
        yield self._exactly(mention.folder / "images" / written)
        # A path from another computer, or from a project's root, still ends in the right name.
        is_foreign = not os.path.isdir(mention.folder / "/".join(folders))  # noqa: PTH112
        endings = [
            self._exactly(mention.folder.joinpath(*folders[start:], name))._replace(strength=len(folders) - start)
            for start in range(1, len(folders) + 1)
            if is_foreign
        ]
        if folders:  # results that went to standard output name images from the working folder
            endings.append(self._exactly(Path(written))._replace(strength=len(folders) - 0.5))
        endings.append(self._among_given.match(hints, name))
        yield max(endings, key=lambda match: (bool(match.images), match.strength))

    def _exactly(self, path: Path) -> Match:
        images = [path] if os.path.isfile(path) else self._in(path.parent).match((), path.name).images  # noqa: PTH113
        return Match(images, math.inf)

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


def _suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
