"""tpsDig .tps: a record for each specimen, with y measured up from the bottom of the image."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

import numpy as np

from lineament.errors import LineamentError
from lineament.formats.common.document import Document, number
from lineament.formats.common.format import MISSING, Entry, Format, Holds, Item

_START = re.compile(r"^[ \t]*LM3?[ \t]*=", re.IGNORECASE | re.MULTILINE)
_FIELD = re.compile(r"([A-Za-z]\w*)\s*=\s*(.*)")


def _flipped(points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return points * (1, -1) + (0, size[1])


def _read(document: Document) -> Iterator[Entry]:
    lines = document.lines
    starts = [index for index, (_, line) in enumerate(lines) if _START.match(line)]
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        with document.at(lines[start][0]) as source:
            yield _specimen(document, lines[start:end], source)


def _specimen(document: Document, lines: list[tuple[int, str]], source: str) -> Entry:
    fields: dict[str, str] = {}
    points: list[Sequence[float]] = []
    blocks: list[tuple[int, str, str, list[str]]] = []
    for place, line in lines:
        field = _FIELD.fullmatch(line)
        blocks += [(place, field[1].upper(), field[2], [])] if field else []
        key, rows = blocks[-1][1], blocks[-1][3]
        if field and key in ("IMAGE", "SCALE") and key in fields:
            raise document.fault(place, f"a second {key}= for one specimen")
        if field:
            fields[key] = field[2]
        elif key in ("LM", "POINTS") and "OUTLINES" not in fields:
            point = document.point(line, place)
            points.append(MISSING if point == [-1, -1] else point)
            rows.append(line)
    if "LM3" in fields:
        raise LineamentError("3-D points cannot be used")
    for place, key, value, rows in blocks:
        if key == "OUTLINES":  # traced edges have no points that correspond between specimens
            document.notes.append(f"{document.place(place)}: outlines are passed over")
            break
        if key in ("LM", "POINTS") and number(value) != len(rows):
            raise document.fault(place, f"{key}={value}, but {len(rows)} points follow")
    if not (image := (fields.get("IMAGE") or fields.get("ID", "")).strip('"')):
        raise LineamentError("the specimen has no IMAGE= line")
    scale = number(fields.get("SCALE", ""))
    return Entry(source, image, points, scale=scale if scale == scale and scale else None, to_pixels=_flipped)


def _write(items: Sequence[Item], names: Sequence[str]) -> str:
    identifiers = [PurePosixPath(item.image).stem for item in items]  # geomorph names specimens by these
    if len(set(identifiers)) < len(items):
        identifiers = [f"{identifier}_{index}" for index, identifier in enumerate(identifiers)]
    lines = []
    for item, identifier in zip(items, identifiers, strict=True):
        points = _flipped(item.sample.points, item.picture.size).round(3) if item.known.any() else item.sample.points
        points = np.where((points == -1).all(axis=1, keepdims=True), -1.001, points)  # a real point is not missing
        lines += [f"LM={len(names)}", *("-1 -1" if np.isnan(x) else f"{x:.3f} {y:.3f}" for x, y in points)]
        lines += [f"IMAGE={item.image}", f"ID={identifier}"]
        lines += [f"SCALE={np.format_float_positional(item.sample.scale, trim='0')}"] if item.sample.scale else []
    return "\r\n".join([*lines, ""])  # tpsDig is a Windows program


FORMAT = Format(
    "tps",
    "tpsDig .tps",
    ".tps",
    lambda document: any(_START.match(line) for line in document.text[:10_000].splitlines()),
    _read,
    _write,
    Holds.MISSING | Holds.SCALE | Holds.FRACTIONS,
)
