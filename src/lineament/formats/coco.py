"""COCO keypoints: x, y and a flag that is 0 for missing, 1 for hidden and 2 for visible."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lineament.errors import LineamentError
from lineament.formats.common.document import Document
from lineament.formats.common.format import Entry, Format, Holds, Item, image_groups, labelled, rounded


def _read(document: Document) -> Iterator[Entry]:
    content = document.json
    names = {category["id"]: category.get("keypoints") or () for category in content.get("categories", ())}
    images = {image["id"]: image for image in content["images"]}
    if len(images) < len(content["images"]):
        raise LineamentError("two images have the same id")
    entries = defaultdict(list)
    for index, annotation in enumerate(content["annotations"]):
        with document.at(f"annotation {annotation.get('id', index)}") as source:
            values = annotation.get("keypoints") or ()
            if len(values) % 3:
                raise LineamentError(f"keypoints are x, y and v for each point, not {len(values)} numbers")
            if int(annotation.get("iscrowd") or 0) or not any(values[2::3]):
                continue
            if not (image := images.get(annotation["image_id"])):
                raise LineamentError(f"no image has the id {annotation['image_id']!r}")
            triples = np.array(values, float).reshape(-1, 3)
            x, y, width, height = annotation.get("bbox") or (0, 0, 0, 0)
            entry = Entry(source, image["file_name"], np.where(triples[:, 2:] > 0, triples[:, :2], np.nan))
            entry.names = [str(name) for name in names.get(annotation.get("category_id"), ())]
            entry.hidden = (triples[:, 2] == 1).tolist()
            entry.box = (x, y, x + width, y + height) if width and height else None
            entry.size = (image["width"], image["height"]) if image.get("width") else None
            entries[image["id"]].append(entry)
    for key, image in images.items():
        yield from entries[key] or [Entry(document.place(f"image {key}"), image["file_name"])]


def _write(items: Sequence[Item], names: Sequence[str]) -> str:
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for key, group in enumerate(image_groups(items), 1):
        width, height = group[0].picture.size
        images.append({"id": key, "file_name": group[0].image, "width": width, "height": height})
        for item in labelled(group):
            x0, y0, x1, y1 = item.bounds
            triples = zip(np.nan_to_num(item.sample.points), 2 * item.known - item.hidden, strict=True)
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
            )
    categories = [{"id": 1, "name": "object", "supercategory": "object", "keypoints": names, "skeleton": []}]
    content = {"info": {}, "licenses": [], "images": images, "annotations": annotations, "categories": categories}
    return json.dumps(content) + "\n"


FORMAT = Format(
    "coco",
    "COCO keypoints",
    ".json",
    lambda document: {"images", "annotations"} <= document.json.keys(),
    _read,
    _write,
    ~Holds.SCALE,
    states_size=True,
)
