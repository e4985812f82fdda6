"""From a data set to label files."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from lineament.dataset import Dataset
from lineament.errors import LineamentError
from lineament.formats.common.format import Format, Holds, Item, image_groups, labelled, numbered
from lineament.formats.common.table import image_name
from lineament.formats.datasets.guard import Guard
from lineament.formats.datasets.registry import format_for
from lineament.storage.images import Picture
from lineament.storage.output import atomic_write
from lineament.storage.paths import PathLike, identity


def write_dataset(dataset: Dataset, path: PathLike, *, format: str | None = None, force: bool = False) -> list[str]:
    """Write labels in the named format, or in that of the path's extension. Return what the format could not hold.

    For a format with a file for each image, `path` is the folder to put them in. An image with no object is a
    sample whose points are all NaN. Label files that exist already are replaced only with `force`.
    """
    path, target = Path(path), format_for(path, format)
    if not dataset:
        raise LineamentError(f"{path}: there are no objects to write")
    if not all(isinstance(sample.image, Path) for sample in dataset):
        raise LineamentError(f"{path}: a label file names its images, so save those that are arrays as files first")
    if odd := [sample.image for sample in dataset if re.search(r"[\x00-\x1f]", str(sample.image))]:
        raise LineamentError(f"{path}: cannot name an image with a control character in its path: {str(odd[0])!r}")
    items = [Item(sample, identity(str(sample.image)), Picture(sample.image)) for sample in dataset]
    items, omissions = _writable(items, target)
    if not items:
        raise LineamentError(f"{path}: nothing is left to write: {'; '.join(omissions)}")
    files = _files(items, path, target)
    guard = Guard((item.image for item in items), force)
    names = dataset.names or numbered(len(dataset[0].points))
    texts = {}
    for file, group in files.items():  # all that can be refused is, before anything is written
        guard.check(file)
        texts[file] = target.write([replace(item, image=image_name(item.image, file)) for item in group], names)
    for file, text in texts.items():
        with atomic_write(file) as temporary:
            temporary.write_text(text, encoding="utf-8", errors="surrogateescape", newline="")
    return omissions + _losses(items, dataset.names, target, files)


def _writable(items: list[Item], target: Format) -> tuple[list[Item], list[str]]:
    """The items that the format can hold, and a line on those that it cannot."""
    if Holds.MISSING not in target.holds:
        fits, cause = [bool(item.known.all()) for item in items], "cannot hold missing points"
    else:
        fits = [not target.states_size or bool(item.known.any()) or _has_size(item) for item in items]
        cause = "needs the size of an image that cannot be read"
    kept = list(itertools.compress(items, fits))
    if len(kept) == len(items):
        return kept, []
    example = items[fits.index(False)].sample.image
    return kept, [f"{target.title} {cause}: {len(items) - len(kept):,} left out, such as {example}"]


def _has_size(item: Item) -> bool:
    with suppress(LineamentError):
        return bool(item.picture.size)
    return False


def _files(items: list[Item], path: Path, target: Format) -> dict[Path, list[Item]]:
    """What goes in each file. A folder of files is laid out as the images are, so that equal names stay apart."""
    groups = image_groups(items)
    is_one_file = len(groups if target.file_for_each == "image" else items) == 1
    if target.file_for_each == "set" or (is_one_file and path.suffix.lower() == target.suffix and not path.is_dir()):
        return {path: items}
    images = [Path(group[0].image) for group in groups]
    try:
        root = Path(os.path.commonpath([image.parent for image in images]))
    except ValueError:
        raise LineamentError(f"{path}: the images are on several drives, so no one folder can mirror them") from None
    if all(image.is_relative_to(path.resolve()) for image in images):
        root = path.resolve()
    stems = Counter(str(image.with_suffix("")).casefold() for image in images)
    files: dict[Path, list[Item]] = {}
    for image, group in zip(images, groups, strict=True):
        folder = path / image.parent.relative_to(root)
        name = image.stem if stems[str(image.with_suffix("")).casefold()] == 1 else image.name
        for number, part in enumerate([group] if target.file_for_each == "image" else [[item] for item in group], 1):
            file = folder / f"{name}{f'.{number}' if number > 1 else ''}{target.suffix}"
            if files.setdefault(file, part) is not part:
                raise LineamentError(f"{file}: would be the label file of both {files[file][0].image} and {image}")
    return files


def _losses(items: list[Item], names: Sequence[str], target: Format, files: dict[Path, list[Item]]) -> list[str]:
    samples = [item.sample for item in labelled(items)]
    present = {
        Holds.NAMES: ("point names", bool(names)),
        Holds.HIDDEN: ("which points are hidden", any(sample.hidden is not None for sample in samples)),
        Holds.SCALE: ("the scale", any(sample.scale for sample in samples)),
        Holds.BOXES: ("boxes", any(sample.box for sample in samples)),
        Holds.FRACTIONS: ("fractions of a pixel", any(np.nanmax(sample.points % 1) > 0 for sample in samples)),
    }
    lost = [what for kind, (what, is_there) in present.items() if is_there and kind not in target.holds]
    lines = [f"{target.title} cannot hold {what}" for what in lost]
    is_apart = (Path(identity(file)).parent != Path(group[0].image).parent for file, group in files.items())
    if target.name in ("pts", "ljson") and any(is_apart):
        lines.append(f"{target.title} cannot hold where the images are: put the files beside them, or use --images")
    return lines
