"""Finding each entry's image, and putting its points on it."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath

import numpy as np

from lineament.dataset import Sample
from lineament.errors import LineamentError
from lineament.formats.common.format import Entry, box_around
from lineament.formats.datasets.collecting import Label
from lineament.formats.datasets.layout import first_object
from lineament.shapes.boxes import checked_box
from lineament.storage.finder import ImageFinder, Match, Mention
from lineament.storage.images import Picture
from lineament.storage.paths import identity

# Physical units are small numbers. If all of a file's objects lie within this share of their images from the origin,
# they are not in pixels. A format that is known to be written so is given less benefit of the doubt.
_CORNER, _CORNER_IF_SCALED = 1 / 32, 1 / 8


def find_images(labels: Sequence[Label], finder: ImageFinder) -> list[Match]:
    mentions = [_mentions(label) for label in labels]
    pairs = list(zip(labels, mentions, strict=True))
    # A fit and a label may well be of one image, so they are no rivals for it.
    searches = {
        checked: finder.find(each for label, choices in pairs if label.entry.checked == checked for each in choices)
        for checked in (False, True)
    }
    found = []
    for label, choices in pairs:
        matches = searches[label.entry.checked]
        match = next((matches[mention] for mention in choices if matches[mention].images), Match())
        if label.is_sidecar and label.entry.image and match.images and match.images[0].stem != label.file.stem:
            # A label file that was copied for another image still names the first.
            beside = matches[choices[-1]].images
            is_rival = bool(beside) and identity(match.images[0]) not in map(identity, beside)
            match = match._replace(images=[*match.images, *beside]) if is_rival else match
        found.append(match)
    return found


def _mentions(label: Label) -> list[Mention]:
    """The names that an entry's image may have, best first."""
    entry, stem = label.entry, label.file.stem
    names = [entry.image, entry.alias] if entry.alias else [entry.image]
    if label.is_sidecar:  # it outlives the renaming of its image; and a.2.pts is the second object in a.jpg
        own = filter(None, [stem, first_object(stem) if label.format.file_for_each == "object" else None])
        folder = posixpath.dirname(entry.image.replace("\\", "/"))
        names = [*filter(None, names), *(posixpath.join(folder, name) for name in own)]
        names += [f"./{stem}"] * bool(entry.image)
    return [Mention(label.file.parent, name, label.is_sidecar, label.file) for name in names]


def image_name(label: Label) -> str:
    return label.entry.image or (label.file.stem if label.is_sidecar else "")


def placed(label: Label, image: Path, count: int) -> Sample:
    """The entry in our coordinates, once it proves to be of this image."""
    entry, picture = label.entry, Picture(image)
    if not entry.has_points and entry.box is None:  # its image may be unreadable
        return _sample(entry, image, np.full((count, 2), np.nan), None, entry.scale)
    coordinates = entry.coordinates or label.format.coordinates
    if entry.size and entry.size != (size := coordinates.size(picture)):
        cause = "it was resized after it was labelled, or it is another image"
        if entry.size == size[::-1]:
            shown = "stored" if coordinates.ignores_exif else "displayed"
            cause = f"the labels and the image disagree about its EXIF rotation, and points refer to it as {shown}"
        stated = "{:g} x {:g}".format(*entry.size)
        raise LineamentError(f"the labels are for {stated} pixels, but {image} is {size[0]} x {size[1]}: {cause}")
    size, box = picture.size, None
    if entry.box is not None:
        checked_box(entry.box)
        box = checked_box(box_around(coordinates.to_pixels(np.reshape(entry.box, (2, 2)), picture)), size)
    points = coordinates.to_pixels(entry.points, picture) if entry.has_points else np.full((count, 2), np.nan)
    sample = _sample(entry, image, points, box, entry.scale if entry.scale is not None else picture.scale)
    known = sample.points[~np.isnan(sample.points[:, 0])]
    if len(known) > 2 and ((known.max(axis=0) < 0) | (known.min(axis=0) > size)).any():
        cause = "they are not in its pixels, or they are for another image"
        if np.nanmax(np.asarray(entry.points)[:, 1]) < 0:
            cause = "y is negative, where pixels count from an edge of the image"
        raise LineamentError(f"every point lies off {image}, which is {size[0]} x {size[1]}: {cause}")
    return sample


def unplaced(label: Label, count: int) -> Sample:
    """The entry with no image. Shapes and distances are right, but not where the object lies."""
    entry = label.entry
    coordinates = entry.coordinates or label.format.coordinates
    if coordinates.extent:
        raise LineamentError(f"there is no image {image_name(label)!r}, and the points are fractions of its size")
    points = np.asarray(entry.points) if entry.has_points else np.full((count, 2), np.nan)
    points = (points - coordinates.first_centre) * (1, -1 if coordinates.y_up else 1)
    image = label.file.parent / PureWindowsPath(name).as_posix() if (name := image_name(label)) else Path(entry.source)
    return _sample(entry, image, points, None, entry.scale)


def _sample(entry: Entry, image: Path, points: np.ndarray, box: Sequence[float] | None, scale: float | None) -> Sample:
    hidden = entry.hidden if entry.has_points else None
    return Sample(image, points, box, hidden, scale, entry.source, entry.checked, entry.specimen)


def in_physical_units(labelled: Iterable[tuple[Label, Path]]) -> dict[object, str]:
    """The origins of labels that are not in pixels, each with a message."""
    groups = defaultdict(list)
    for label, image in labelled:
        if (
            label.entry.checked
            and label.entry.has_points
            and not (label.entry.coordinates or label.format.coordinates).extent
        ):
            groups[label.origin].append((label, image))
    messages: dict[object, str] = {}
    for origin, group in groups.items():
        first, image = group[0]
        values = np.concatenate([label.entry.points for label, _ in group])
        values = values[np.isfinite(values).all(axis=1)]
        if len(values) < 3 or not (values % 0.5).any():  # clicks are whole pixels
            continue
        try:
            if not all(_is_in_corner(label, Picture(path)) for label, path in group):
                continue
        except LineamentError:  # which is told with its label
            continue
        width, height = Picture(image).size
        messages[origin] = (
            f"{first.file}: the points are in physical units such as millimetres, or aligned, and not in pixels: no"
            f" coordinate is over {np.abs(values).max():g}, and {image} is {width} x {height}. Use the points as they"
            " were placed, before any scale was applied"
        )
    return messages


def _is_in_corner(label: Label, picture: Picture) -> bool:
    share = _CORNER_IF_SCALED if label.format.may_be_scaled else _CORNER
    if label.format.name == "imagej" and picture.scale:  # it measures a calibrated image in millimetres or microns
        share = max([share, *(side for side in (picture.scale, 1000 * picture.scale) if side < 1)])
    return bool(np.nanmax(np.abs(label.entry.points)) <= share * max(picture.size))
