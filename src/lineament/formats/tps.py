"""tpsDig .tps: a record for each specimen, with y measured up from the bottom of the image."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath, PureWindowsPath

import numpy as np

from lineament.dataset import Scheme
from lineament.errors import LineamentError
from lineament.formats.common.checksum import Checksums, without_checksums
from lineament.formats.common.coordinates import Coordinates
from lineament.formats.common.document import Document, number
from lineament.formats.common.format import MISSING, Entry, Format, Holds, Item

_START = re.compile(r"^[ \t]*LM3?[ \t]*=", re.IGNORECASE | re.MULTILINE)
_FIELD = re.compile(r"([A-Za-z]\w*)\s*=\s*(.*)")
_READ = frozenset({"LM", "CURVES", "POINTS", "IMAGE", "ID", "SCALE", "COMMENT"})
_NO_SCALE = "no scale"


def _read(document: Document) -> Iterator[Entry]:
    lines = document.lines
    starts = [index for index, (_, line) in enumerate(lines) if _START.match(line)]
    for rank, (start, end) in enumerate(zip(starts, [*starts[1:], None], strict=True)):
        with document.at(lines[start][0]) as source:
            yield _specimen(document, lines[start:end], source, rank)


def _specimen(document: Document, lines: list[tuple[int, str]], source: str, rank: int) -> Entry:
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
            break
        if key in ("LM", "POINTS") and number(value) != len(rows):
            raise document.fault(place, f"{key}={value}, but {len(rows)} points follow")
    comments = " ".join(value for _, key, value, _ in blocks if key == "COMMENT")
    for key in sorted(fields.keys() - _READ) + ["COMMENT"] * (without_checksums(comments) not in ("", _NO_SCALE)):
        document.pass_over(f"{key}= lines", lines[0][0])
    name = fields.get("ID", "").strip('"')
    image = fields.get("IMAGE", "").strip('"') or name
    entry = Entry(source, image, points, checked=not Checksums(comments).match(points))
    scale = number(fields.get("SCALE", ""))
    entry.scale = scale if scale == scale and scale and (scale != 1 or _NO_SCALE not in comments) else None
    entry.scheme = Scheme(curves=tuple(len(rows) for _, key, _, rows in blocks if key == "POINTS" and rows))
    # tpsDig counts the specimens, and geomorph and we name them after their images.
    path = PureWindowsPath(image)
    if name.casefold() not in map(str.casefold, (str(rank), image, path.name, path.stem, f"{path.stem}_{rank}")):
        entry.specimen = name
    return entry


def _write(items: Sequence[Item], names: Sequence[str]) -> str:
    stems = [PurePosixPath(item.image).stem for item in items]  # geomorph names specimens by these
    if len(set(stems)) < len(items):
        stems = [f"{stem}_{rank}" for rank, stem in enumerate(stems)]
    has_scales = any(item.sample.scale for item in items)
    lines = []
    for item, stem in zip(items, stems, strict=True):
        points = np.where((item.points == -1).all(axis=1, keepdims=True), -1.001, item.points)  # real, not missing
        rows = ["-1 -1" if np.isnan(x) else f"{x:.3f} {y:.3f}" for x, y in points]
        curves = item.scheme.curves if sum(item.scheme.curves) <= len(rows) else ()
        start = len(rows) - sum(curves)
        lines += [f"LM={start}", *rows[:start], *[f"CURVES={len(curves)}"] * bool(curves)]
        for length in curves:
            lines += [f"POINTS={length}", *rows[start : (start := start + length)]]
        lines += _fields(item, " ".join(item.sample.specimen.split()) or stem, has_scales)
    return "\r\n".join([*lines, ""])  # tpsDig is a Windows program


def _fields(item: Item, name: str, has_scales: bool) -> list[str]:
    """geomorph takes a field from the first line that has its key anywhere, as `IMAGE=HYBRIDS/a.png` has `ID`."""
    if "ID" in item.image:
        fields = [f"ID={name.replace('IMAGE', 'Image')}", f"IMAGE={item.image}"]
    else:
        fields = [f"IMAGE={item.image}", f"ID={name}"]
    is_shadowed, comments = "SCALE" in "".join(fields), [item.checksum] * item.is_fit
    if item.sample.scale:
        fields.insert(0 if is_shadowed else 2, f"SCALE={np.format_float_positional(item.sample.scale, trim='0')}")
    elif is_shadowed and not has_scales:
        fields, comments = ["SCALE=1", *fields], [*comments, _NO_SCALE]
    return fields + [f"COMMENT={' '.join(comments)}"] * bool(comments)


def _caveats(items: Sequence[Item]) -> Iterator[str]:
    if outside := [item.sample.image for item in items if (item.points < 0).any()]:
        yield (
            f"geomorph's negNA = TRUE drops real points with a negative coordinate, as in {outside[0]}:"
            " read the file with negNA = FALSE, where a missing point is -1 -1"
        )
    unscaled = [item for item in items if not item.sample.scale]
    if len(unscaled) < len(items) and (
        odd := [item for item in unscaled if "SCALE" in item.image + item.sample.specimen]
    ):
        yield f"geomorph blanks a specimen that has SCALE in its name and no scale, such as {odd[0].image}"


FORMAT = Format(
    "tps",
    "tpsDig .tps",
    ".tps",
    lambda document: any(_START.match(line) for line in document.text[:10_000].splitlines()),
    _read,
    _write,
    Holds.MISSING | Holds.SCALE | Holds.FRACTIONS | Holds.UNCHECKED | Holds.SPECIMENS | Holds.CURVES,
    coordinates=Coordinates(y_up=True),
    caveats=_caveats,
    may_be_scaled=True,
)
