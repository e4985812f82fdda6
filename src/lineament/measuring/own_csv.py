"""Our own CSV of labels, fits or tracks, read with all that it says of each object, and with no image opened."""

import math
import re
from array import array
from collections import Counter
from operator import itemgetter
from pathlib import Path

import numpy as np

from lineament.errors import LineamentError
from lineament.formats.common.document import Document, number
from lineament.formats.common.table import Table, from_text
from lineament.formats.lineament_csv import names_in
from lineament.measuring.specimens import Specimen, Specimens
from lineament.shapes.boxes import MAX_COORDINATE
from lineament.storage.finder import ImageFinder, Mention

_FACTS = "image", "frame", "object", "status", "specimen", "names", "time", "scale", "mirrored", "confidence"


def read_table(path: Path, image_folder: Path | None) -> Specimens | None:
    """None if the file is in another format, or holds labels that the general reader has to judge."""
    document, specimens = Document(path), None
    with document.at():
        table = Table.find(document, lambda cells: "x_0" in cells and ("image" in cells or "frame" in cells))
        if table is None:
            return None
        specimens = _specimens(table, image_folder)
    if document.problems:
        raise LineamentError("\n".join(document.problems))
    return specimens


def _specimens(table: Table, image_folder: Path | None) -> Specimens | None:
    document, times = table.document, Counter(table.header)
    count = len({name[2:] for name in times if re.fullmatch(r"[xy]_\d+", name)})
    needed = [f"{axis}_{index}" for index in range(count) for axis in "xy"]
    if wrong := [name for name in needed if times[name] != 1]:
        raise document.fault(table.header_line, f"{times[wrong[0]] or 'no'} columns are named {wrong[0]!r}")
    coordinates = itemgetter(*map(table.header.index, needed))
    facts = itemgetter(*(table.header.index(name) if name in times else -1 for name in _FACTS))
    values, images, rest, all_names = array("d"), [], [], set()
    seen: Counter[str] = Counter()
    for line, cells in table.rows():
        try:
            image, frame, which, status, specimen, names, *numbers = facts([*cells, ""])
            time, scale, mirrored, confidence = (number(cell) if cell else math.nan for cell in numbers)
            if scale <= 0 or scale == math.inf:
                raise LineamentError(f"a scale is a positive number, not {scale:g}")
            if not (image if "image" in times else frame):
                raise LineamentError("the row names no image or frame")
            which, place = int(which) if which.isdecimal() else seen[image or frame], None if image else int(frame)
            values.extend(_numbers(table, coordinates(cells), line))
        except ValueError:
            with document.at(line):  # which records it, and costs too much for every row
                raise
            continue
        seen[image or frame] += 1
        images.append(image)
        all_names.add(names)
        rest.append((which, scale, mirrored, confidence, from_text(status), from_text(specimen), place, time))
    shapes = np.array(values).reshape(-1, count, 2)
    shapes[np.isnan(shapes).any(axis=2)] = np.nan
    names = names_in(max(all_names, default=""))
    has_placeholders = ((shapes[..., 0] == shapes[..., 1]) & np.isin(shapes[..., 0], (0, -1))).any()
    is_odd = has_placeholders or (abs(shapes) > MAX_COORDINATE).any() or len(all_names - {""}) > 1
    if not rest or len(names) not in (0, count) or ("image" in times and is_odd):
        return None
    places = _locate(images, document.path.parent, image_folder) if "image" in times else [None] * len(images)
    return Specimens(list(map(Specimen._make, map(_row, places, shapes, rest))), names)


def _row(place: str | None, points: np.ndarray, rest: tuple) -> tuple:
    return place, rest[0], points, *rest[1:], None


def _numbers(table: Table, cells: tuple[str, ...], line: int) -> list[float]:
    """Between commas, a plain number needs none of the checks on decimal marks."""
    try:
        return list(map(float, cells)) if table.delimiter == "," else table.numbers(cells, line)
    except ValueError:
        return table.numbers(cells, line)


def _locate(names: list[str], folder: Path, image_folder: Path | None) -> list[str]:
    """Where the images are, or would be. Unless they are sought under a folder, one is sought for its neighbours."""
    parts = [name.replace("\\", "/").rpartition("/") for name in names]
    keys = names if image_folder else [parent + slash for parent, slash, _ in parts]
    mentions = {key: Mention(folder, name) for key, name in dict(zip(keys, names, strict=True)).items()}
    matches, starts = ImageFinder(image_folder).find(mentions.values()), {}
    for key, mention in mentions.items():
        match = matches[mention]
        place = match.images[0] if match.is_sure else folder / mention.name.replace("\\", "/")
        starts[key] = str(place).removesuffix(place.name)
    return [starts[key] + name for key, (_, _, name) in zip(keys, parts, strict=True)]
