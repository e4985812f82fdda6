"""The checks of a data set that take more than reading its labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lineament.core.progress import Progress, silent
from lineament.core.threads import core_count, problems_of
from lineament.dataset import Dataset
from lineament.formats.datasets.objects import has_points
from lineament.formats.datasets.reading import Reading
from lineament.shapes.outliers import shape_outliers
from lineament.storage.images import IMAGE_SUFFIXES, Picture
from lineament.storage.paths import Paths, as_paths, file_of, identity, walk


@dataclass(frozen=True)
class Survey:
    """One line for each finding."""

    problems: list[str]
    """What stops training."""
    outliers: list[str]
    """Shapes that are probably labelled wrongly, worst first."""
    notes: list[str]


def survey(reading: Reading, paths: Paths, progress: Progress = silent) -> Survey:
    """Decode every image of what was read from these paths, and judge each shape by the others."""
    data = reading.dataset
    problems, notes = [*reading.problems], [*reading.notes, *reading.unused]
    if not data:
        return Survey(problems, [], notes)
    images = list(dict.fromkeys(str(sample.image) for sample in data))
    problems += problems_of("Reading images", lambda image: Picture(image).pixels(8), images, core_count(), progress)

    points = data.points
    known = ~np.isnan(points[..., 0])
    for index in np.flatnonzero(~known.any(axis=0)).tolist():
        problems.append(f"{data[0].source}: point {_called(data, index)}{_counting(data)} is labelled in no image")
    for index in np.flatnonzero((np.nanmax(points, axis=1) == np.nanmin(points, axis=1)).all(axis=1)).tolist():
        problems.append(f"{data[index].source}: all of the object's points are in one place")

    labelled = {identity(file_of(image)) for image in images}
    folders = [path for path in as_paths(paths) if path.is_dir()]
    others = [image for folder in folders for image in walk(folder, IMAGE_SUFFIXES) if identity(image) not in labelled]
    notes += _tally("images with no usable label", others)
    notes += _tally("objects with missing points", [data[int(i)].source for i in np.flatnonzero(~known.all(axis=1))])
    notes += _tally("boxes with no points", [s.source for s in reading.everything if s.box and not has_points(s)])
    notes += _tally("fits that no one has checked", [sample.source for sample in data if not sample.checked])

    outliers = []
    for outlier in shape_outliers(points):
        index, score, cause = outlier.index, outlier.score, outlier.cause
        sample, named = data[index], re.sub(r"\d+", lambda number: _called(data, int(number[0])), cause)
        named += _counting(data) * bool(re.search(r"\d", cause))
        outliers.append(
            f"{sample.source} ({Path(str(sample.image)).name}): {named} ({score:.0f} times the usual misfit)"
        )
    return Survey(problems, outliers, notes)


def _called(data: Dataset, index: int) -> str:
    return repr(data.names[index]) if data.names else str(index)


def _counting(data: Dataset) -> str:
    return "" if data.names else " (counted from 0)"


def _tally(what: str, cases: Sequence[object]) -> list[str]:
    return [f"{what}: {len(cases):,}, such as {cases[0]}"] if cases else []
