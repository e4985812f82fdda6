"""From label files to a data set, with every problem on the way collected."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lineament.dataset import Dataset, Sample, by_image
from lineament.errors import LineamentError
from lineament.formats.boxes import read_boxes
from lineament.formats.common.document import Document
from lineament.formats.common.format import Entry, numbered
from lineament.formats.datasets import naming
from lineament.formats.datasets.registry import FORMATS, LABEL_SUFFIXES, recognise
from lineament.formats.lineament_csv import holds_fits
from lineament.shapes.boxes import Box, checked_box, size_of
from lineament.storage.finder import ImageFinder, Match, Mention
from lineament.storage.images import IMAGE_SUFFIXES, Picture
from lineament.storage.paths import PathLike, Paths, as_paths, identity, walk

_SAME_OBJECT = 0.1  # two labels this close, in object sizes, are of one object


class _Label(NamedTuple):
    entry: Entry
    file: Path
    mentions: list[Mention]
    """The names that its image may have, best first."""


@dataclass
class Reading:
    """What could be read, and what could not."""

    everything: Dataset = field(default_factory=lambda: Dataset(()))
    """The sound objects, with a sample of missing points for each image that is listed but has no object."""
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was passed over or looks odd, but does no harm."""
    files: list[Path] = field(default_factory=list)
    """Every label, box and image file that was used."""
    formats: list[str] = field(default_factory=list)

    @property
    def dataset(self) -> Dataset:
        """The sound objects that have points."""
        return Dataset((sample for sample in self.everything if _has_points(sample.points)), self.everything.names)

    def checked(self) -> Dataset:
        """The data set, or an error that lists every problem."""
        if self.problems:
            raise LineamentError("\n".join(self.problems))
        return self.dataset


def read_dataset(
    path: Paths,
    *,
    boxes: Paths | None = None,
    images: PathLike | None = None,
    given: Iterable[Path] = (),
    names: Sequence[str] | int = (),
) -> Dataset:
    """Read label files, or all those in folders, in any format. Only the images' headers are read.

    `boxes` are CSV files of detector boxes. An image is looked for under the folder `images`, beside its label file,
    and among the images `given`. With a model's `names` or number of points, named points are put in its order.
    One `LineamentError` lists every problem.
    """
    return inspect_dataset(path, boxes=boxes, images=images, given=given, names=names).checked()


def inspect_dataset(
    path: Paths,
    *,
    boxes: Paths | None = None,
    images: PathLike | None = None,
    given: Iterable[Path] = (),
    names: Sequence[str] | int = (),
) -> Reading:
    """As `read_dataset`, but return the problems beside whatever is sound."""
    reading, paths = Reading(), as_paths(path)
    sources = ", ".join(map(str, paths))
    seen: set[str] = set()
    found = [label for path in paths for label in _labels(path, seen, reading)]
    in_folders = (image for path in paths if path.is_dir() for image in walk(path, IMAGE_SUFFIXES))
    finder = ImageFinder(images, itertools.chain(given, in_folders))
    matches = finder.find(mention for label in found for mention in label.mentions)

    entries = [label.entry for label in found]
    wanted = numbered(names) if isinstance(names, int) else names
    try:
        order, final_names = naming.for_model(naming.common_order(entries, wanted), wanted)
    except LineamentError as error:
        reading.problems.append(f"{sources}: {error}")
        return reading
    counts = Counter(len(order if entry.names else entry.points) for entry in entries if len(entry.points))
    count = max(counts, key=counts.__getitem__, default=0)

    samples, files = [], []
    for entry, file, mentions in found if count else ():
        match = next((matches[mention] for mention in mentions if matches[mention].images), Match())
        with _recording(reading, entry.source):
            if _has_points(entry.points):
                image = match.only(mentions[0].name)
                samples.append(_sample(entry.arranged(order) if entry.names else entry, image, count))
            elif len(match.images) == 1 and not match.is_contested:
                blank = np.full((count, 2), np.nan)
                samples.append(Sample(match.images[0], blank, scale=entry.scale, source=entry.source))
            else:
                continue
            files.append(file)
    _check_repeats(samples, files, reading)
    if box_files := as_paths(boxes):
        samples = _with_boxes(samples, box_files, images, reading)
    reading.everything = Dataset(samples, final_names if len(final_names) == count else ())
    reading.files += [*box_files, *dict.fromkeys(Path(str(sample.image)) for sample in samples)]
    if not reading.problems and not reading.dataset:
        reading.problems.append(f"{sources}: there are no labelled objects")
    return reading


@contextmanager
def _recording(reading: Reading, source: str) -> Iterator[None]:
    try:
        yield
    except LineamentError as error:
        reading.problems.append(str(error) if str(error).startswith(source) else f"{source}: {error}")


def _has_points(points: object) -> bool:
    return not np.isnan(np.asarray(points)).all()


def _labels(path: Path, seen: set[str], reading: Reading) -> list[_Label]:
    """Those of a file, or of a folder's files, that have not been read before."""
    in_folder = path.is_dir()
    labels: list[_Label] = []
    fits: dict[Path, list[_Label]] = {}
    for file in walk(path, LABEL_SUFFIXES) if in_folder else [path]:
        if identity(file) in seen:
            continue
        seen.add(identity(file))
        reading.files.append(file)
        document = Document(file)
        with document.at():
            if format := recognise(document):
                reading.formats += [format.title] * (format.title not in reading.formats)
                entries = fits.setdefault(file, []) if format.name == "csv" and holds_fits(document) else labels
                for entry in format.read(document):
                    with document.at(entry.source.removeprefix(document.place()).removeprefix(", ")):
                        entry = entry.checked()
                        entries.append(_Label(entry, file, _mentions(entry, file, format.file_for_each != "set")))
            elif not document.text.strip():
                raise LineamentError("the file is empty")
            elif in_folder and file.suffix.lower() in (".csv", ".json", ".xml"):
                reading.notes.append(f"{file}: not a label file, so it is passed over")
            else:
                raise LineamentError(f"not labels in any of the formats {', '.join(FORMATS)}")
        reading.problems += document.problems
        reading.notes += document.notes
    if labels:  # a model must not learn from its own output by accident
        reading.notes += [f"{file}: these are fits, so they are passed over; name the file to use it" for file in fits]
    return labels or [label for entries in fits.values() for label in entries]


def _mentions(entry: Entry, file: Path, is_sidecar: bool) -> list[Mention]:
    names = [entry.image] if entry.image or not is_sidecar else []
    if is_sidecar:  # it outlives the renaming of its image; and a.2.pts is the second object in a.jpg
        stem, _, number = file.stem.rpartition(".")
        names += [file.stem, stem] if stem and number.isdecimal() else [file.stem]
    return [Mention(file.parent, name, is_sidecar) for name in names]


def _sample(entry: Entry, image: Path, count: int) -> Sample:
    if len(entry.points) != count:
        raise LineamentError(f"{len(entry.points)} points, where the others have {count}")
    size = Picture(image).size
    if entry.size and entry.size != size:
        cause = "it was resized after it was labelled, or it is another image"
        if entry.size == size[::-1]:
            cause = "the labels and the image disagree about its EXIF rotation, and points refer to it as displayed"
        stated = "{:g} x {:g}".format(*entry.size)
        raise LineamentError(f"the labels are for {stated} pixels, but {image} is {size[0]} x {size[1]}: {cause}")
    points = entry.to_pixels(np.asarray(entry.points), size) if entry.to_pixels else entry.points
    box = None if entry.box is None else checked_box(entry.box, size)
    sample = Sample(image, points, box, entry.hidden, entry.scale, entry.source)
    known = sample.points[~np.isnan(sample.points[:, 0])]
    if len(known) > 2 and ((known.max(axis=0) < 0) | (known.min(axis=0) > size)).any():
        raise LineamentError(f"every point lies off {image}, which is {size[0]} x {size[1]}")
    return sample


def _objects_of_images(samples: Sequence[Sample]) -> dict[str, list[int]]:
    labelled = np.flatnonzero([_has_points(sample.points) for sample in samples])
    groups = by_image(identity(str(samples[index].image)) for index in labelled.tolist())
    return {image: labelled[positions].tolist() for image, positions in groups.items()}


def _check_repeats(samples: Sequence[Sample], files: Sequence[Path], reading: Reading) -> None:
    for indices in _objects_of_images(samples).values():
        if len(indices) < 2:
            continue
        shapes = np.stack([samples[index].points for index in indices])
        for later in range(1, len(indices)):
            distances = np.ma.masked_invalid(np.linalg.norm(shapes[:later] - shapes[later], axis=2))
            distance = distances.mean(axis=1).filled(np.inf)
            if distance.min() <= _SAME_OBJECT * size_of(shapes[later]):
                this, first = indices[later], indices[distance.argmin()]
                # A file may hold a specimen twice on purpose: that is how measurement error is found.
                messages = reading.notes if distance.min() >= 1 and files[this] == files[first] else reading.problems
                messages.append(f"{samples[this].source}: a duplicate label of the object at {samples[first].source}")


def _with_boxes(samples: list[Sample], files: list[Path], images: PathLike | None, reading: Reading) -> list[Sample]:
    """Give each object the box that overlaps it most."""
    indices = _objects_of_images(samples)
    try:
        boxes = read_boxes(files, map(Path, indices), images=images) if indices else {}
    except LineamentError as error:
        reading.problems += str(error).splitlines()
        return samples
    samples = list(samples)
    for image, choices in boxes.items():
        objects = indices[str(image)]
        overlaps = np.array([[_overlap(samples[index].points, box) for box in choices] for index in objects])
        if overlaps.size == 1:  # a detector's box can be far off, and still be meant for this object
            overlaps[:] = 1
        while overlaps.max() > 0:
            row, column = np.unravel_index(overlaps.argmax(), overlaps.shape)
            overlaps[row], overlaps[:, column] = 0, 0
            sample = samples[objects[row]]
            with _recording(reading, f"{', '.join(map(str, files))}: {sample.image}"):
                samples[objects[row]] = replace(sample, box=checked_box(choices[column], Picture(image).size))
    if lacking := [sample for sample in samples if sample.box is None and _has_points(sample.points)]:
        reading.notes.append(f"{len(lacking)} of the objects have no box, such as {lacking[0].source}")
    return samples


def _overlap(points: np.ndarray, box: Box) -> float:
    """Intersection over union, of a box and the bounds of the points."""
    low, high = np.nanmin(points, axis=0) - 0.5, np.nanmax(points, axis=0) + 0.5
    shared = np.prod(np.maximum(np.minimum(high, box[2:]) - np.maximum(low, box[:2]), 0))
    return float(shared / (np.prod(high - low) + np.prod(np.subtract(box[2:], box[:2])) - shared))
