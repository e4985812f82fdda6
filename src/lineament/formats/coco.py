"""COCO keypoints: x, y and a flag that is 0 for missing, 1 for hidden and 2 for visible."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lineament.dataset import Scheme
from lineament.errors import LineamentError
from lineament.formats.common.checksum import Checksums
from lineament.formats.common.document import Document, number
from lineament.formats.common.format import (
    NO_CATEGORY,
    Entry,
    Format,
    Holds,
    Item,
    edges_among,
    image_groups,
    objects,
    rounded,
)


def _read(document: Document) -> Iterator[Entry]:
    content = document.json
    # Some exporters write any number as a string, in one place and not in the next.
    categories = {str(category["id"]): _category(category) for category in content.get("categories", ())}
    images = {str(image["id"]): image for image in content["images"]}
    if len(images) < len(content["images"]):
        raise LineamentError("two images have the same id")
    entries = defaultdict(list)
    for index, annotation in enumerate(content["annotations"]):
        with document.at(where := f"annotation {annotation.get('id', index)}") as source:
            if int(annotation.get("iscrowd") or 0):
                document.pass_over("crowds", where)
                continue
            if annotation.get("segmentation"):
                document.pass_over("segmentations", where)
            if not (image := images.get(str(annotation["image_id"]))):
                raise LineamentError(f"no image has the id {annotation['image_id']!r}")
            entry = _entry(annotation, source, image)
            key = str(annotation.get("category_id"))
            names, entry.scheme = categories.get(key, ((), Scheme(f"category {key}" if categories else "")))
            entry.names = names if len(entry.points) else ()
            if len(entry.points) or entry.box:
                entries[str(image["id"])].append(entry)
    for key, image in images.items():
        yield from entries[key] or [Entry(document.place(f"image {key}"), image["file_name"])]


def _category(category: dict[str, Any]) -> tuple[Sequence[str], Scheme]:
    names, pairs = [str(name) for name in category.get("keypoints") or ()], category.get("skeleton") or ()
    first = 0 if any(0 in pair for pair in pairs) else 1  # COCO counts from 1, and not all of its writers do
    return names, Scheme(
        str(category.get("name") or f"category {category['id']}"), edges_among(pairs, len(names), first)
    )


def _entry(annotation: dict[str, Any], source: str, image: dict[str, Any]) -> Entry:
    values = _numbers(annotation.get("keypoints") or ())
    if len(values) % 3:
        raise LineamentError(f"keypoints are x, y and v for each point, not {len(values)} numbers")
    entry = Entry(source, image["file_name"], size=(image["width"], image["height"]) if image.get("width") else None)
    if any(values[2::3]):
        triples = np.reshape(values, (-1, 3))
        entry.points = np.where(triples[:, 2:] > 0, triples[:, :2], np.nan)
        entry.hidden = (triples[:, 2] == 1).tolist()
        entry.checked = not Checksums(annotation.get("attributes")).match(entry.points)
    x, y, width, height = _numbers(annotation.get("bbox") or (0, 0, 0, 0))
    entry.box = (x, y, x + width, y + height) if width and height else None
    return entry


def _numbers(values: Sequence[Any]) -> list[float]:
    return [number(value) if isinstance(value, str) else float("nan" if value is None else value) for value in values]


def _write(items: Sequence[Item], names: Sequence[str]) -> str:
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for key, group in enumerate(image_groups(items), 1):
        width, height = group[0].picture.size
        images.append({"id": key, "file_name": group[0].image, "width": width, "height": height})
        for item in objects(group):
            x0, y0, x1, y1 = item.bounds
            triples = zip(np.nan_to_num(item.points), 2 * item.known - item.hidden, strict=True)
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": key,
                    "category_id": 1,
                    "keypoints": [value for point, flag in triples for value in (*rounded(point), int(flag))],
                    "num_keypoints": int(item.known.sum()),
                    "bbox": rounded((x0, y0, x1 - x0, y1 - y0)),
                    "area": round(float((x1 - x0) * (y1 - y0)), 3),
                    "iscrowd": 0,
                    "segmentation": [],
                }
                | ({"attributes": {"checksum": item.checksum}} if item.is_fit else {})
            )
    name, skeleton = items[0].scheme.category or NO_CATEGORY, [[a + 1, b + 1] for a, b in items[0].scheme.edges]
    categories = [{"id": 1, "name": name, "supercategory": name, "keypoints": names, "skeleton": skeleton}]
    content = {"info": {}, "licenses": [], "images": images, "annotations": annotations, "categories": categories}
    return json.dumps(content) + "\n"


FORMAT = Format(
    "coco",
    "COCO keypoints",
    ".json",
    lambda document: {"images", "annotations"} <= document.json.keys(),
    _read,
    _write,
    ~(Holds.SCALE | Holds.SPECIMENS | Holds.CURVES | Holds.TWINS),
    states_size=True,
)
