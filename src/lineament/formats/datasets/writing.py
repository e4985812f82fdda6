"""From a data set to label files."""

import itertools
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lineament.dataset import Dataset
from lineament.errors import LineamentError
from lineament.formats import yolo
from lineament.formats.common.format import Format, Holds, Item, image_groups, numbered
from lineament.formats.common.table import image_name
from lineament.formats.datasets.layout import Layout
from lineament.formats.datasets.registry import format_for
from lineament.storage.images import Picture
from lineament.storage.output import LABELS, Outputs
from lineament.storage.paths import PathLike, file_of, identity
from lineament.storage.receipts import is_untouched


class _Draft(NamedTuple):
    texts: dict[Path, str]
    notes: list[str]
    layout: Layout


def write_dataset(dataset: Dataset, path: PathLike, *, format: str | None = None, force: bool = False) -> list[str]:
    """Write labels in the named format, or in that of the path's extension. Return what the format could not hold.

    For a format with a file for each image, `path` is the folder to put them in. An image with no object is a
    sample whose points are all NaN. Label files that exist already are replaced only with `force`.
    """
    draft = _draft(dataset, Path(path), format)
    with Outputs((file_of(str(sample.image)) for sample in dataset), force=force) as outputs:
        outputs.claim(Path(path), LABELS, draft.layout.claimed)
        return _write(outputs, draft)


def label_files(images: Iterable[PathLike], path: PathLike, format: str | None = None) -> list[Path] | None:
    """The files in the folder `path` that labels of these images may replace or remove. None if it is one file."""
    return Layout(images, Path(path), format_for(path, format)).claimed


def label_texts(dataset: Dataset, path: PathLike, format: str | None = None) -> tuple[dict[Path, str], list[str]]:
    """Each file's text, and a line on each thing that the format cannot hold. Nothing is written."""
    return _draft(dataset, Path(path), format)[:2]


def write_labels(
    outputs: Outputs, dataset: Dataset, path: PathLike, format: str | None = None, *, replacing: str | None = None
) -> list[str]:
    """As `write_dataset`, for a run that has claimed `path` with its `label_files`.

    All of a folder's untouched outputs of the kind `replacing` go, whether or not their images are still in the set.
    """
    return _write(outputs, _draft(dataset, Path(path), format), replacing)


def _write(outputs: Outputs, draft: _Draft, replacing: str | None = None) -> list[str]:
    layout, claimed = draft.layout, set(draft.layout.claimed or ())
    others = [file for file in layout.present if file not in claimed and file not in draft.texts]
    earlier = {file for file in others if replacing and is_untouched(file, replacing)}
    outputs.write_texts(draft.texts, stale=claimed | earlier)
    for link in (link for file in earlier for link in layout.links_of(file)):
        link.unlink()
    for link, image in layout.links().items():
        link.parent.mkdir(parents=True, exist_ok=True)
        try:
            link.symlink_to(os.path.relpath(image, link.parent.resolve()))
        except (OSError, ValueError):  # Windows and some disks allow no links
            shutil.copyfile(image, link)
    if others := [file for file in others if file not in earlier]:
        return [*draft.notes, f"{len(others):,} other files of this kind stay as they were, such as {others[0]}"]
    return draft.notes


def _draft(dataset: Dataset, path: Path, format: str | None) -> _Draft:
    target = format_for(path, format)
    assert target.write
    if not dataset:
        raise LineamentError(f"{path}: there are no objects to write")
    if not all(isinstance(sample.image, Path) for sample in dataset):
        raise LineamentError(f"{path}: a label file names its images, so save those that are arrays as files first")
    if odd := [sample.image for sample in dataset if re.search(r"[\x00-\x1f]", str(sample.image))]:
        raise LineamentError(f"{path}: cannot name an image with a control character in its path: {str(odd[0])!r}")
    items = [
        Item(sample, identity(str(sample.image)), Picture(sample.image), dataset.scheme, target.coordinates)
        for sample in dataset
    ]
    if Holds.BOXES not in target.holds:  # a bare box would become an object with no points
        labelled = {item.image for item in items if item.known.any()}
        items = [item for item in items if item.known.any() or not item.sample.box or item.image not in labelled]
    layout = Layout((item.image for item in items), path, target)
    items, omissions = _writable(items, target)
    if not items:
        raise LineamentError(f"{path}: nothing is left to write: {'; '.join(omissions)}")
    files = _files(items, path, target, layout)
    names = dataset.names or numbered(len(dataset[0].points))
    named = {file: [replace(item, image=image_name(item.image, file)) for item in files[file]] for file in files}
    texts = {file: target.write(group, names) for file, group in named.items()}
    if target is yolo.FORMAT:
        texts[path / yolo.DESCRIPTION] = yolo.describe({file.relative_to(path): files[file] for file in files}, names)
    notes = [
        *omissions,
        *_losses(dataset, target),
        *target.caveats([item for group in named.values() for item in group]),
    ]
    is_apart = (Path(identity(file)).parent != Path(group[0].image).parent for file, group in files.items())
    if target.name in ("pts", "ljson") and any(is_apart):
        notes.append(f"{target.title} cannot hold where the images are: put the files beside them, or use --images")
    return _Draft(texts, notes, layout)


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


def _files(items: list[Item], path: Path, target: Format, layout: Layout) -> dict[Path, list[Item]]:
    """What goes in each file."""
    if layout.claimed is None:
        return {path: items}
    files: dict[Path, list[Item]] = {}
    for group in image_groups(items):
        for number, part in enumerate([group] if target.file_for_each == "image" else [[item] for item in group], 1):
            if files.setdefault(file := layout.file(group[0].image, number), part) is not part:
                raise LineamentError(
                    f"{file}: would be the label file of both {files[file][0].image} and {part[0].image}"
                )
    return files


def _losses(dataset: Dataset, target: Format) -> Sequence[str]:
    points, scheme = dataset.points, dataset.scheme
    present = {
        Holds.NAMES: ("point names", dataset.names),
        Holds.HIDDEN: ("which points are hidden", any(sample.hidden is not None for sample in dataset)),
        Holds.SCALE: ("the scale", any(sample.scale for sample in dataset)),
        Holds.BOXES: ("boxes", any(sample.box for sample in dataset)),
        Holds.FRACTIONS: ("fractions of a pixel", (points % 1 > 0).any()),
        Holds.UNCHECKED: (
            "which objects are unchecked fits",
            any(not sample.checked and not np.isnan(sample.points).all() for sample in dataset),
        ),
        Holds.SPECIMENS: ("the specimens' IDs", any(sample.specimen for sample in dataset)),
        Holds.CATEGORY: (f"the category {scheme.category!r}", scheme.category),
        Holds.EDGES: ("the lines of the skeleton", scheme.edges),
        Holds.CURVES: ("which points lie on curves", scheme.curves),
        Holds.TWINS: ("which points are each other's mirror images", scheme.twins),
    }
    lost = [what for kind, (what, is_there) in present.items() if is_there and kind not in target.holds]
    return [f"{target.title} cannot hold {what}" for what in lost]
