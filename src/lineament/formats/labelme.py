"""LabelMe JSON: one image a file. Points are matched by label, and objects are told apart by group."""

import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lineament.errors import LineamentError
from lineament.formats.common.document import Document
from lineament.formats.common.format import MISSING, Entry, Format, Holds, Item, labelled, rounded
from lineament.storage.paths import natural_key

_ORDER = "pointOrder"  # LabelMe keeps a key that it does not know when it saves the file again
_CENTRE = "firstPixelCentre"


def _read(document: Document) -> Iterator[Entry]:
    content = document.json
    groups: dict[Any, dict[str, Any]] = defaultdict(dict)
    boxes = defaultdict(list)
    for index, shape in enumerate(content["shapes"]):
        group, label = shape.get("group_id"), str(shape["label"]).strip()
        if shape.get("shape_type") == "rectangle":
            boxes[group].append(np.ravel([np.min(shape["points"], axis=0), np.max(shape["points"], axis=0)]) - 0.5)
        elif shape.get("shape_type") == "point":
            if label in groups[group]:
                cause = f"a second point is labelled {label!r}; if there are several objects, give each a group ID"
                raise document.fault(_line_of_shape(document, index), cause)
            groups[group][label] = shape
    image = content.get("imagePath") or ""
    size = (content["imageWidth"], content["imageHeight"]) if content.get("imageWidth") else None
    order = [str(name).strip() for name in content.get(_ORDER, ())]
    for group, shapes in groups.items():
        names = order + sorted(shapes.keys() - set(order), key=natural_key)
        if len(names) > len(order) and (absent := set(order) - shapes.keys()):
            raise LineamentError(f"{names[-1]!r} is not in its {_ORDER}, and {min(absent)!r} is not labelled")
        flags = [shapes.get(name, {}).get("flags") or {} for name in names]
        yield Entry(
            document.place(f"group {group}" if len(groups) > 1 else ""),
            image,
            [shapes[name]["points"][0] if name in shapes else MISSING for name in names],
            names=names,
            ordered=bool(order),
            hidden=[bool(flag.get("hidden") or flag.get("occluded")) for flag in flags],
            box=boxes[group][0] if len(boxes[group]) == 1 else None,
            size=size,
            to_pixels=None if _ORDER in content and _CENTRE not in content else lambda points, _: points - 0.5,
        )
    if not groups:
        yield Entry(document.place(), image)


def _line_of_shape(document: Document, index: int) -> int:
    label = next(itertools.islice(re.finditer(r'"label"\s*:', document.text), index, None))
    return document.text.count("\n", 0, label.start()) + 1


def _write(items: Sequence[Item], names: Sequence[str]) -> str:
    def shape(label: str, kind: str, points: Any, group: int | None, hidden: bool = False) -> dict[str, Any]:
        place = {"label": label, "points": [rounded(np.add(point, 0.5)) for point in points], "group_id": group}
        return place | {"shape_type": kind, "flags": {"hidden": True} if hidden else {}}

    shapes = []
    for index, item in enumerate(labelled(items)):
        group = index if len(items) > 1 else None
        for name, point, hidden in zip(names, item.sample.points, item.hidden, strict=True):
            shapes += [] if np.isnan(point[0]) else [shape(name, "point", [point], group, hidden)]
        if box := item.sample.box:
            shapes.append(shape("object", "rectangle", [box[:2], box[2:]], group))
    width, height = items[0].picture.size
    image = {"imagePath": items[0].image, "imageData": None, "imageHeight": height, "imageWidth": width}
    image[_CENTRE] = 0.5
    return json.dumps({"version": "5.0.1", "flags": {}, "shapes": shapes, **image, _ORDER: names}, indent=2) + "\n"


FORMAT = Format(
    "labelme",
    "LabelMe JSON",
    ".json",
    lambda document: "shapes" in document.json,
    _read,
    _write,
    ~Holds.SCALE,
    "image",
    states_size=True,
)
