"""From label files to a data set, with every problem on the way collected."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

from lineament.dataset import Dataset, Sample, Scheme
from lineament.errors import LineamentError
from lineament.formats.common.format import NO_CATEGORY, numbered
from lineament.formats.datasets import choices, naming, objects, placing
from lineament.formats.datasets.choices import Choices
from lineament.formats.datasets.collecting import Collector, Findings, Label
from lineament.storage.finder import ImageFinder, Match
from lineament.storage.images import IMAGE_SUFFIXES
from lineament.storage.paths import PathLike, Paths, as_paths, file_of, walk


@dataclass
class Reading(Findings):
    """What could be read, and what could not."""

    everything: Dataset = field(default_factory=lambda: Dataset(()))
    """The sound objects, with a sample of missing points for each bare box, and each image that is listed as empty."""

    @property
    def dataset(self) -> Dataset:
        """The sound objects that have points."""
        return Dataset(filter(objects.has_points, self.everything), self.everything.names, self.everything.scheme)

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
    **chosen: Unpack[Choices],
) -> Dataset:
    """Read label files, or all those in folders, in any format. Only the images' headers are read.

    `boxes` are CSV files of detector boxes. An image is looked for under the folder `images`, beside its label file,
    and among the images `given`. With a model's `names` or number of points, named points are put in its order.
    `category`, `y_axis`, `missing` and `point_names` settle what the files leave open, as docs/formats.md tells.
    One `LineamentError` lists every problem.
    """
    return inspect_dataset(path, boxes=boxes, images=images, given=given, names=names, **chosen).checked()


def inspect_dataset(
    path: Paths,
    *,
    boxes: Paths | None = None,
    images: PathLike | None = None,
    given: Iterable[Path] = (),
    names: Sequence[str] | int = (),
    need_images: bool = True,
    **chosen: Unpack[Choices],
) -> Reading:
    """As `read_dataset`, but return the problems beside whatever is sound.

    Without `need_images`, an object whose image is not found is kept, in its right shape but not its right place.
    """
    if unknown := chosen.keys() - Choices.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    # A set's YAML stands for its folder.
    paths = [
        path.parent if path.suffix.lower() in (".yaml", ".yml") and path.is_file() else path for path in as_paths(path)
    ]
    reading, sources = Reading(), ", ".join(map(str, paths))
    point_names = choices.names_from(chosen.get("point_names"))
    labels = (collector := Collector(reading)).labels(paths)
    labels = choices.of_category(
        choices.with_y_axis(labels, chosen.get("y_axis"), reading), chosen.get("category"), reading
    )
    try:
        labels, final_names, count = _in_one_order(
            labels, numbered(names) if isinstance(names, int) else names, point_names, reading
        )
    except LineamentError as error:
        reading.problems.append(f"{sources}: {error}")
        return reading
    labels = choices.without_placeholders(labels, chosen.get("missing"), reading)

    in_folders = (image for path in paths if path.is_dir() for image in walk(path, IMAGE_SUFFIXES))
    matches = placing.find_images(labels, ImageFinder(images, itertools.chain(given, in_folders)))
    samples, used = _samples(labels, matches, count, need_images, reading)
    samples = objects.without_repeats(samples, used, reading)
    if box_files := as_paths(boxes):
        samples = objects.with_boxes(samples, box_files, images, reading)
    reading.everything = Dataset(samples, final_names, _scheme(labels))
    reading.files += [*box_files, *dict.fromkeys(file_of(str(sample.image)) for sample in samples)]
    if not reading.problems and not reading.dataset:
        reading.problems += [*collector.refusals[:5], f"{sources}: there are no labelled objects"]
    else:
        reading.notes += [f"{line}; it is passed over" for line in collector.refusals]
    return reading


@contextmanager
def _recording(reading: Reading, source: str) -> Iterator[None]:
    try:
        yield
    except LineamentError as error:
        reading.problems.append(str(error) if str(error).startswith(source) else f"{source}: {error}")


def _in_one_order(
    labels: list[Label], wanted: Sequence[str], point_names: Sequence[str], reading: Reading
) -> tuple[list[Label], list[str], int]:
    """The labels that can be given the same points, those points' names, and their number."""
    named = naming.with_names([label.entry for label in labels], point_names)
    labels, others = [label._replace(entry=entry) for label, entry in zip(labels, named, strict=True)], []
    if point_names:
        others = [label for label in labels if label.entry.names and set(label.entry.names).isdisjoint(point_names)]
        labels = [label for label in labels if not label.entry.names or set(label.entry.names) & set(point_names)]
    if others:
        example = others[0].entry.source
        reading.notes.append(
            f"objects with none of the point names are passed over: {len(others):,}, such as {example}"
        )
    entries = [label.entry for label in labels]
    order, names = naming.for_model(point_names or naming.common_order(entries, wanted), wanted)
    counts = Counter(len(order if entry.names else entry.points) for entry in entries if len(entry.points))
    count = max(counts, key=counts.__getitem__, default=0)
    kept = []
    for label, entry in zip(labels, entries, strict=True) if count else ():
        with _recording(reading, entry.source):
            if entry.has_points and len((entry := entry.arranged(order) if entry.names else entry).points) != count:
                raise LineamentError(f"{len(entry.points)} points, where the others have {count}")
            kept.append(label._replace(entry=entry))
    return kept, names if len(names) == count else [], count


def _samples(
    labels: list[Label], matches: list[Match], count: int, need_images: bool, reading: Reading
) -> tuple[list[Sample], list[Label]]:
    pairs = list(zip(labels, matches, strict=True))
    scaled = placing.in_physical_units((label, match.images[0]) for label, match in pairs if match.is_sure)
    scaled = scaled if need_images else {}
    reading.problems += scaled.values()
    samples, used, lost = [], [], []
    for label, match in (pair for pair in pairs if pair[0].origin not in scaled):
        with _recording(reading, label.entry.source):
            if not match.images and not need_images:
                samples.append(placing.unplaced(label, count))
            elif label.entry.has_points:
                samples.append(placing.placed(label, match.only(placing.image_name(label)), count))
            elif sample := _unlabelled(label, match, count):
                samples.append(sample)
            else:
                lost.append(label.entry.source)
                continue
            used.append(label)
    if lost:
        reading.unused.append(
            f"entries with no points, whose image or box is in doubt, are not read: {len(lost):,}, as at {lost[0]}"
        )
    return samples, used


def _unlabelled(label: Label, match: Match, count: int) -> Sample | None:
    """A bare box or an empty image stops nothing, whatever is wrong with it."""
    try:
        return placing.placed(label, match.only(""), count)
    except LineamentError:
        return None


def _scheme(labels: list[Label]) -> Scheme:
    """The first that any label gives of each part, and the category if there is only one."""
    schemes = list(dict.fromkeys(label.entry.scheme for label in labels if label.entry.has_points))
    categories = {scheme.category for scheme in schemes} - {"", NO_CATEGORY}
    return Scheme(
        categories.pop() if len(categories) == 1 else "",
        next((scheme.edges for scheme in schemes if scheme.edges), ()),
        next((scheme.curves for scheme in schemes if scheme.curves), ()),
        next((scheme.twins for scheme in schemes if scheme.twins), ()),
    )
