"""Finding the images that a label or box file names."""

import itertools
import math
import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from lineament.errors import LineamentError
from lineament.storage.drawings import is_drawing
from lineament.storage.images import IMAGE_SUFFIXES
from lineament.storage.pages import page_path, split_page
from lineament.storage.paths import PathLike, file_of, identity, suffix_of, walk

_SLASH = re.compile(r"[/\\]")


class Mention(NamedTuple):
    """An image as a label or box file names it."""

    folder: Path
    name: str
    is_sidecar: bool = False
    """Whether the file is about this image alone."""
    file: Path | None = None

    @property
    def claims(self) -> list[tuple[object, object]]:
        """Each group of names that it competes with for an image, and the folder that it seems to mean there.

        The paths of one file compete, and so do all that give no folder, each for the folder of its own file.
        """
        folder = posixpath.dirname(self.name.replace("\\", "/")).casefold()
        if self.is_sidecar:
            return [(None, self.folder)]
        return [(self.file or self.folder, folder), *[(None, self.folder)] * (not folder)]


class Match(NamedTuple):
    """The images that a name could stand for."""

    images: Sequence[Path] = ()
    strength: float = 0
    """How many of the path's folders agree."""
    is_contested: bool = False
    """Whether a path with other folders fits as well."""

    @property
    def is_sure(self) -> bool:
        return len(self.images) == 1 and not self.is_contested

    def only(self, name: str) -> Path:
        if not name and not self.images:
            raise LineamentError("the object names no image")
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
    """Images by name, with or without its extension, whatever its case and Unicode form.

    Our drawings have their images' names, and are no candidates for those.
    """

    def __init__(self, images: Iterable[Path], with_drawings: bool = False) -> None:
        self._with_drawings = with_drawings
        self._named: dict[str, list[Path]] = defaultdict(list)
        self._endings: dict[str, dict[tuple[str, ...], list[Path]]] = {}
        self._parents: set[Path] = set()
        for image in dict.fromkeys(map(file_of, images)):
            self._parents.add(image.parent)
            for name in {image.name, image.stem}:
                self._named[_folded(name)].append(image)

    @cached_property
    def _folders(self) -> set[tuple[str, ...]]:
        """Every ending of the path of a folder that holds images."""
        return {ending for parent in self._parents for ending in _endings(parent.resolve().parts)}

    @cached_property
    def homes(self) -> set[Path]:
        return {parent.resolve() for parent in self._parents}

    def match(self, folders: Sequence[str], name: str) -> Match:
        """The images of this name whose folders agree for longest with those given.

        If the folders given end as one here does, only that one is meant, whether it has the image or not.
        """
        key = _folded(name)
        if key not in self._endings:
            endings = self._endings[key] = defaultdict(list)
            named = (image for image in self._named.get(key, ()) if self._with_drawings or not is_drawing(image))
            for place, image in {identity(image): image for image in named}.items():
                for ending in _endings(Path(place).parts[:-1]):
                    endings[ending].append(image)
        for ending in _endings(tuple(folders)):
            if images := self._endings[key].get(ending):
                exact = [image for image in images if name in (image.name, image.stem)]
                return Match(exact or images, len(ending))
            if ending in self._folders:
                break
        return Match()


class ImageFinder:
    """Looks for a named image under the `images` folder or beside the file that names it, then among those given."""

    def __init__(self, images: PathLike | None = None, given: Iterable[Path] = ()) -> None:
        self._root = None if images is None else Path(images)
        if self._root and not self._root.is_dir():
            raise LineamentError(f"{self._root}: no such folder of images")
        self._given = given
        self._folders: dict[Path, _Index] = {}
        self._resolved = cache(Path.resolve)

    def find(self, mentions: Iterable[Mention]) -> dict[Mention, Match]:
        """The match for each mention. An image goes only to the path that names it best."""
        pages = {mention: split_page(mention.name) for mention in mentions}
        files = {mention: mention._replace(name=file) for mention, (file, _) in pages.items()}
        # A file whose other images lie beside it means its own folder by a bare name.
        bare = (file for file in files.values() if not _SLASH.search(file.name))
        homes = {file.folder for file in bare if self._exactly(file.folder / file.name).images}
        matches = _settled({file: self._first(file, file.folder in homes) for file in files.values()})
        found = {}
        for mention, (_, page) in pages.items():
            match = matches[files[mention]]
            found[mention] = match._replace(images=[page_path(image, page) for image in match.images])
        return found

    def _first(self, mention: Mention, is_home: bool) -> Match:
        return next((match for match in self._attempts(mention, is_home) if match.images), Match())

    def _attempts(self, mention: Mention, is_home: bool) -> Iterator[Match]:
        written = mention.name.replace("\\", "/")
        *folders, name = written.split("/")
        if name in ("", ".", ".."):
            return
        # Labels kept in a tree like the images' own tell equal names apart by their folders.
        hints = (*mention.folder.parts, *folders) if mention.is_sidecar and not folders else folders
        if self._root:
            if folders or not mention.is_sidecar:
                yield self._exactly(self._root / written)
            if not _lies_in(self._root, folders):
                yield _undisputed(self._under_root.match(hints, name), folders, self._root)
        yield self._exactly(mention.folder / written)
        yield self._exactly(mention.folder / "images" / written)
        # A path whose folder exists here means that folder alone.
        if folders == [""] or (folders and not os.path.isdir(mention.folder / "/".join(folders))):  # noqa: PTH112
            yield self._by_ending(mention.folder, folders, name)
        elif not folders and not (is_home and self._resolved(mention.folder) in self._among_given.homes):
            yield self._among_given.match(hints, name)

    def _by_ending(self, base: Path, folders: list[str], name: str) -> Match:
        """A path from another computer, or from a project's root, still ends in the right name."""
        tails = [folders[start:] for start in range(1, len(folders) + 1)]
        found = [self._exactly(base.joinpath(*tail, name))._replace(strength=len(tail)) for tail in tails]
        # Results that went to standard output name images from the working folder.
        found.append(self._exactly(Path(f"{'/'.join(folders)}/{name}"))._replace(strength=len(folders) - 0.5))
        found.append(_undisputed(self._among_given.match(folders, name), folders))
        least = max([0.5 * _lies_in(Path(), folders), *(len(tail) for tail in tails if _lies_in(base, tail))])
        found = [match for match in found if match.images and match.strength >= least]
        return max(found, key=lambda match: match.strength, default=Match())

    def _exactly(self, path: Path) -> Match:
        images = [path] if os.path.isfile(path) else self._in(path.parent).match((), path.name).images  # noqa: PTH113
        return Match(images, math.inf)

    def _in(self, folder: Path) -> _Index:
        if folder not in self._folders:
            try:
                images = (path for path in folder.iterdir() if suffix_of(path.name) in IMAGE_SUFFIXES)
                self._folders[folder] = _Index(images, with_drawings=True)
            except (OSError, ValueError):
                self._folders[folder] = _Index(())
        return self._folders[folder]

    @cached_property
    def _under_root(self) -> _Index:
        return _Index(walk(self._root, IMAGE_SUFFIXES) if self._root else ())

    @cached_property
    def _among_given(self) -> _Index:
        return _Index(self._given)


def _settled(matches: dict[Mention, Match]) -> dict[Mention, Match]:
    """Take each image from the folders that a rival names better, and mark those that it names as well."""
    place = cache(identity)
    strengths: dict[tuple[str, object], dict[object, float]] = defaultdict(dict)
    for mention, match in matches.items():
        for image, (group, folder) in itertools.product(match.images, mention.claims):
            rivals = strengths[place(image), group]
            rivals[folder] = max(rivals.get(folder, 0), match.strength)
    best = {key: (top := max(rivals.values()), [*rivals.values()].count(top)) for key, rivals in strengths.items()}
    settled = {}
    for mention, match in matches.items():
        images, is_contested = [], False
        for image in match.images:
            keys = {(place(image), group): folder for group, folder in mention.claims}
            if all(strengths[key][folder] == best[key][0] for key, folder in keys.items()):
                images.append(image)
                is_contested |= any(best[key][0] < math.inf and best[key][1] > 1 for key in keys)
        settled[mention] = Match(images, match.strength, is_contested)
    return settled


def _undisputed(match: Match, folders: Sequence[str], root: Path | None = None) -> Match:
    """Without `day1/a.png` for `day2/a.png`, if there is a `day2` beside `day1`, and under the root if there is one."""

    def is_disputed(image: Path) -> bool:
        above = Path(identity(image)).parents[int(match.strength) + 1 :][:1]
        is_in_reach = bool(above) and (root is None or above[0].is_relative_to(root.resolve()))
        return is_in_reach and _lies_in(above[0], folders[-int(match.strength) - 1 :])

    is_whole = match.strength >= len(folders)
    return match._replace(images=[image for image in match.images if is_whole or not is_disputed(image)])


def _lies_in(root: Path, folders: Sequence[str]) -> bool:
    """Whether this is the way down to a folder under the root."""
    return bool(folders) and not {"", ".", ".."} & set(folders) and os.path.isdir(root.joinpath(*folders))  # noqa: PTH112


@lru_cache(maxsize=1024)
def _endings(parts: tuple[str, ...]) -> list[tuple[str, ...]]:
    """From the whole path to none of it."""
    return [tuple(map(_folded, parts[start:])) for start in range(len(parts) + 1)]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
