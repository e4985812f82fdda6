"""Where the files go of a format that has one for each image or object."""

import filecmp
import glob
import os
import re
from collections import Counter
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path

from lineament.errors import LineamentError
from lineament.formats import yolo
from lineament.formats.common.format import Format, common_folder
from lineament.storage.images import IMAGE_SUFFIXES
from lineament.storage.paths import PathLike, file_of, identity, suffix_of, walk

_LATER = re.compile(r"(.+)\.(?:[2-9]|[1-9]\d+)")


def first_object(stem: str) -> str | None:
    """`a` for `a.2`, which is the second object in `a.jpg`."""
    return match[1] if (match := _LATER.fullmatch(stem)) else None


def _image_stems(folder: Path) -> Counter[str]:
    images = (path for path in (folder.iterdir() if folder.is_dir() else ()) if suffix_of(path.name) in IMAGE_SUFFIXES)
    return Counter(image.stem.casefold() for image in images)


class Layout:
    """A folder of label files is laid out as the images are, so that equal names stay apart."""

    def __init__(self, images: Iterable[PathLike], path: Path, target: Format) -> None:
        """An image is listed once for each of its objects, if those are known."""
        self._path, self._target, self._is_yolo = path, target, target is yolo.FORMAT
        self._folder = path / yolo.LABELS if self._is_yolo else path
        places = list(map(identity, images))
        self._images = [Path(place) for place in dict.fromkeys(places)]
        is_alone = len(places if target.file_for_each == "object" else self._images) == 1
        is_named = is_alone and path.suffix.lower() == target.suffix and not path.is_dir()
        self._is_one_file = target.file_for_each == "set" or (is_named and not self._is_yolo)
        self._stems = cache(_image_stems)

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

    def file(self, image: PathLike, number: int = 1) -> Path:
        """The label file of an image, or of its object of this number."""
        return self._folder / f"{self._places[Path(image)]}{f'.{number}' * (number > 1)}{self._target.suffix}"

    @cached_property
    def claimed(self) -> list[Path] | None:
        """Each image's file, and those that an earlier writing left for it. None if there is one file for all."""
        if self._is_one_file:
            return None
        files = dict.fromkeys(map(self.file, self._images))
        owners = {}
        for image in self._images:
            is_alone = file_of(image) == image and self._stems(image.parent)[image.stem.casefold()] < 2
            for name in (image.name, self.file(image).stem, *[image.stem] * is_alone):
                owners[self.file(image).parent, name] = image
        for file in self.present:
            first = first_object(file.stem) if self._target.file_for_each == "object" else None
            owner = owners.get((file.parent, file.stem)) or owners.get((file.parent, first or ""))
            if owner and not (first and self._stems(owner.parent)[file.stem.casefold()]):  # it may be a.2.png's own
                files[file] = None
        self.links()  # whatever can be refused is, before the work
        return [*files, *[self._path / yolo.DESCRIPTION] * self._is_yolo]

    @cached_property
    def present(self) -> list[Path]:
        """The files with the format's extension that the folder holds already."""
        is_folder = not self._is_one_file and self._folder.is_dir()
        return list(walk(self._folder, {self._target.suffix})) if is_folder else []

    def links_of(self, file: Path) -> list[Path]:
        """The links to images that were made for a label file."""
        if not self._is_yolo:
            return []
        place = self._path / yolo.IMAGES / file.relative_to(self._folder)
        namesakes = place.parent.glob(f"{glob.escape(place.stem)}.*")
        return [link for link in namesakes if link.is_symlink() and link.stem == place.stem]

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
