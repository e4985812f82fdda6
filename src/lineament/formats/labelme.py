"""LabelMe JSON: one image a file. Points are matched by label, and objects are told apart by group."""

import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lineament.errors import LineamentError
from lineament.formats.common.checksum import Checksums
from lineament.formats.common.coordinates import FROM_CORNER, OURS
from lineament.formats.common.document import Document
from lineament.formats.common.format import NO_CATEGORY, Entry, Format, Holds, Item, box_around, objects, rounded
from lineament.formats.common.marks import Mark, RepeatedLabel, marked_object, with_boxes
from lineament.storage.paths import natural_key

# LabelMe keeps the keys that it does not know when it saves the file again.
_ORDER, _CENTRE, _CHECKSUMS = "pointOrder", "firstPixelCentre", "fitChecksums"
_VERSION = "5.0.1"


def _read(document: Document) -> Iterator[Entry]:
    content = document.json
    image = content.get("imagePath") or ""
    marks: dict[Any, dict[int, Mark]] = defaultdict(dict)
    boxes = defaultdict(list)
    for index, shape in enumerate(content["shapes"]):
        group, kind, flags = (
            shape.get("group_id"),
            str(shape.get("shape_type")).strip().lower(),
            shape.get("flags") or {},
        )
        if kind == "rectangle":
            box = box_around(np.array(shape["points"], float))
            boxes[group].append(Entry(document.place(), image, box=box, box_label=str(shape.get("label", ""))))
        elif kind == "point":
            is_hidden = bool(flags.get("hidden") or flags.get("occluded"))
            marks[group][index] = Mark(str(shape["label"]).strip(), shape["points"][0], is_hidden)
        else:
            document.pass_over(f"shapes of the kind {kind}")
    if any((content.get("flags") or {}).values()):
        document.pass_over("the flags of images")
    entries = []
    for group in dict.fromkeys([*marks, *boxes]):
        source = document.place(f"group {group}" if len(marks) > 1 else "")
        found = [_object(document, source, image, marks[group])] if group in marks else []
        entries += with_boxes(found, boxes[group], group is not None or _ORDER in content)
    size = (content["imageWidth"], content["imageHeight"]) if content.get("imageWidth") else None
    # Lineament 0.1 wrote its own coordinates. Once LabelMe has saved such a file, they are where LabelMe showed them.
    is_from_centres = _ORDER in content and _CENTRE not in content and content.get("version") == _VERSION
    for entry in entries or [Entry(document.place(), image)]:
        yield replace(entry, size=size, coordinates=OURS if is_from_centres else None)


def _object(document: Document, source: str, image: str, marks: dict[int, Mark]) -> Entry:
    try:
        entry = marked_object(document, source, image, list(marks.values()))
    except RepeatedLabel as repeat:
        line = _line_of_shape(document, list(marks)[repeat.index])
        raise document.fault(line, f"{repeat}, give each a group ID") from None
    if entry.names and (order := [str(name).strip() for name in document.json.get(_ORDER, ())]):
        added = sorted(set(entry.names) - set(order), key=natural_key)
        if added and (absent := set(order) - set(entry.names)):
            raise LineamentError(f"{added[-1]!r} is not in its {_ORDER}, and {min(absent)!r} is not labelled")
        entry = entry.arranged(order + added)
    return replace(entry, checked=not Checksums(document.json.get(_CHECKSUMS)).match(entry.points))


def _line_of_shape(document: Document, index: int) -> int:
    label = next(itertools.islice(re.finditer(r'"label"\s*:', document.text), index, None))
    return document.text.count("\n", 0, label.start()) + 1


def _write(items: Sequence[Item], names: Sequence[str]) -> str:
    def shape(label: str, kind: str, points: Any, group: int | None, hidden: bool = False) -> dict[str, Any]:
        place = {"label": label, "points": [rounded(point) for point in points], "group_id": group}
        return place | {"shape_type": kind, "flags": {"hidden": True} if hidden else {}}

    shapes = []
    for index, item in enumerate(objects(items)):
        group = index if len(items) > 1 else None
        for name, point, hidden in zip(names, item.points, item.hidden, strict=True):
            shapes += [] if np.isnan(point[0]) else [shape(name, "point", [point], group, hidden)]
        if item.sample.box:
            shapes.append(
                shape(item.scheme.category or NO_CATEGORY, "rectangle", np.reshape(item.bounds, (2, 2)), group)
            )
    width, height = items[0].picture.size
    image = {"imagePath": items[0].image, "imageData": None, "imageHeight": height, "imageWidth": width}
    ours: dict[str, Any] = {_ORDER: names, _CENTRE: FROM_CORNER.first_centre}
    if checksums := [item.checksum for item in items if item.is_fit]:
        ours[_CHECKSUMS] = checksums
    return json.dumps({"version": _VERSION, "flags": {}, "shapes": shapes, **image, **ours}, indent=2) + "\n"


FORMAT = Format(
    "labelme",
    "LabelMe JSON",
    ".json",
    lambda document: "shapes" in document.json,
    _read,
    _write,
    Holds.NAMES | Holds.MISSING | Holds.HIDDEN | Holds.BOXES | Holds.FRACTIONS | Holds.UNCHECKED,
    "image",
    FROM_CORNER,
    states_size=True,
)
