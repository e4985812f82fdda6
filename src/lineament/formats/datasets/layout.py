"""Where the files go of a format that has one for each image or object."""

import filecmp
import os
import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from lineament.errors import LineamentError
from lineament.formats import yolo
from lineament.formats.common.format import Format, common_folder
from lineament.storage.images import IMAGE_SUFFIXES
from lineament.storage.paths import PathLike, file_of, identity, suffix_of

_LATER = re.compile(r"(.+)\.(?:[2-9]|[1-9]\d+)")


def first_object(stem: str) -> str | None:
    """`a` for `a.2`, which is the second object in `a.jpg`."""
    return match[1] if (match := _LATER.fullmatch(stem)) else None


class Layout:
    """A folder of label files is laid out as the images are, so that equal names stay apart."""

    def __init__(self, images: Iterable[PathLike], path: Path, target: Format) -> None:
        self._path, self._target = path, target
        self._images = [Path(place) for place in dict.fromkeys(map(identity, images))]
        self._is_yolo = target is yolo.FORMAT
        is_named = len(self._images) == 1 and path.suffix.lower() == target.suffix and not path.is_dir()
        self._is_one_file = target.file_for_each == "set" or (is_named and not self._is_yolo)

    @cached_property
    def _places(self) -> dict[Path, Path]:
        """Each image's label file, without its extension, from the folder of labels."""
        home = (self._path / yolo.IMAGES if self._is_yolo else self._path).resolve()
        is_home = all(image.is_relative_to(home) for image in self._images)
        root = home if is_home else common_folder(self._images)
        places = {}
        stems = Counter(str(image.with_suffix("")).casefold() for image in self._images)
        for image in self._images:
            is_page = file_of(image) != image
            if self._is_yolo and is_page:
                raise LineamentError(f"{image}: YOLO reads no pages, so save each one as a file")
            # A namesake that has no label would make the stem as doubtful as one that has.
            is_plain = stems[str(image.with_suffix("")).casefold()] == 1 and not is_page
            is_plain &= self._is_yolo or self._stems(image.parent)[image.stem.casefold()] < 2
            places[image] = image.parent.relative_to(root) / (image.stem if is_plain else image.name)
        return places

    @cached_property
    def _listings(self) -> dict[Path, list[str]]:
        return {}

    def _names(self, folder: Path) -> list[str]:
        if folder not in self._listings:
            self._listings[folder] = sorted(os.listdir(folder)) if folder.is_dir() else []  # noqa: PTH208
        return self._listings[folder]

    @cached_property
    def _stem_counts(self) -> dict[Path, Counter[str]]:
        return {}

    def _stems(self, folder: Path) -> Counter[str]:
        if folder not in self._stem_counts:
            images = (name for name in self._names(folder) if suffix_of(name) in IMAGE_SUFFIXES)
            self._stem_counts[folder] = Counter(name.rpartition(".")[0].casefold() for name in images)
        return self._stem_counts[folder]

    def file(self, image: PathLike, number: int = 1) -> Path:
        """The label file of an image, or of its object of this number."""
        folder = self._path / yolo.LABELS if self._is_yolo else self._path
        return folder / f"{self._places[Path(image)]}{f'.{number}' * (number > 1)}{self._target.suffix}"

    @cached_property
    def claimed(self) -> list[Path] | None:
        """Each image's file, and those that an earlier writing left for it. None if there is one file for all."""
        if self._is_one_file:
            return None
        files = dict.fromkeys(map(self.file, self._images))
        owners = {
            (self.file(image).parent, name): image
            for image in self._images
            for name in (image.name, self.file(image).stem)
        }
        for file in self._present:
            first = first_object(file.stem) if self._target.file_for_each == "object" else None
            image = owners.get((file.parent, file.stem)) or owners.get((file.parent, first or ""))
            if image and not (first and self._stems(image.parent)[file.stem.casefold()]):  # it may be a.2.png's own
                files[file] = None
        self.links  # noqa: B018  # whatever can be refused is, before the work
        return [*files, *[self._path / yolo.DESCRIPTION] * self._is_yolo]

    @cached_property
    def _present(self) -> list[Path]:
        folders = dict.fromkeys(self.file(image).parent for image in self._images)
        files = (folder / name for folder in folders for name in self._names(folder) if not name.startswith("."))
        return [file for file in files if file.suffix.lower() == self._target.suffix]

    def others(self) -> list[Path]:
        """The files of this kind that lay among ours, and are not about our images."""
        return [] if self.claimed is None else sorted(set(self._present).difference(self.claimed))

    @cached_property
    def links(self) -> dict[Path, Path]:
        """YOLO finds images only in a folder beside the labels: the places there that lack theirs."""
        links: dict[Path, Path] = {}
        for image in self._images if self._is_yolo else ():
            link = self._path / yolo.IMAGES / f"{self._places[image]}{image.suffix}"
            if not os.path.lexists(link):
                links |= {link: image} if image.is_file() else {}
            elif not (link.is_file() and image.is_file() and filecmp.cmp(link, image)):
                raise LineamentError(f"{link}: this is not the image {image}; remove it, or choose another folder")
        return links
