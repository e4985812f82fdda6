"""Label Studio's JSON and JSON-MIN: tasks with key points, in percentages of the image's width and height."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from lineament.errors import LineamentError
from lineament.formats.common.coordinates import Coordinates
from lineament.formats.common.document import Document
from lineament.formats.common.format import Entry, Format
from lineament.formats.common.marks import Mark, RepeatedLabel, marked_object, with_boxes
from lineament.storage.images import IMAGE_SUFFIXES
from lineament.storage.paths import suffix_of

_UPLOADED = re.compile(r"(?:^|/)upload/(?:\d+/)?[0-9a-f]{8}-([^/]+)$")  # an upload gets a random prefix


def _recognises(document: Document) -> bool:
    task = next(iter(document.json_list), document.json)
    is_full = isinstance(task.get("data"), dict) and bool({"annotations", "completions"} & task.keys())
    return is_full or (bool(document.json_list) and "annotation_id" in task)


def _read(document: Document) -> Iterator[Entry]:
    for index, task in enumerate(document.json_list or [document.json]):
        with document.at(where := f"task {task.get('id', index)}") as source:
            image = _image(task.get("data", task))
            if task.get("predictions"):
                document.pass_over("predictions", where)
            entries = [entry for regions in _annotations(task) for entry in _entries(document, regions, source, image)]
            upload = _UPLOADED.search(image)
            for entry in entries or [Entry(source, image)]:
                yield replace(entry, alias=upload[1] if upload else "")


def _image(data: dict[str, Any]) -> str:
    paths = {}
    for key, value in data.items():
        if isinstance(value, str):
            url = urlsplit(value)
            is_url = len(url.scheme) > 1 or value.startswith("/data/")
            paths[key] = parse_qs(url.query).get("d", [unquote(url.netloc + url.path)])[0] if is_url else value
    images = [path for path in paths.values() if suffix_of(path) in IMAGE_SUFFIXES]
    if "image" not in paths and len(images) != 1:
        raise LineamentError(
            f"the task's image could be {' or '.join(images)}" if images else "the task names no image"
        )
    return paths["image"] if "image" in paths else images[0]


def _annotations(task: dict[str, Any]) -> list[list[dict[str, Any]]]:
    """The regions of each annotation that a person submitted, or of those that are marked as the truth."""
    if "data" not in task:  # JSON-MIN has only the regions' values
        values = [value for field in task.values() if isinstance(field, list) for value in field]
        return [[value | {"value": value} for value in values if isinstance(value, dict)]]
    done = [each for each in task.get("annotations") or task.get("completions") or () if not each.get("was_cancelled")]
    return [each["result"] for each in [each for each in done if each.get("ground_truth")] or done]


def _entries(document: Document, regions: list[dict[str, Any]], source: str, image: str) -> Iterator[Entry]:
    merged: dict[object, dict[str, Any]] = defaultdict(dict)  # a region's label may be a result of its own
    for index, region in enumerate(regions):
        merged[region.get("id", index)].update(region | region.get("value", {}))
    marks, boxes, size = defaultdict(list), defaultdict(list), None
    for key, region in merged.items():
        size = (region["original_width"], region["original_height"]) if region.get("original_width") else size
        if not {"x", "y"} <= region.keys() or region.get("rotation") or "radiusX" in region:
            document.pass_over("regions that are neither points nor upright rectangles")
        elif "height" in region:
            x, y = region["x"], region["y"]
            box, label = (x, y, x + region["width"], y + region["height"]), _label(region, "rectanglelabels")
            boxes[key].append(Entry(source, image, box=box, box_label=label))
        else:
            marks[region.get("parentID")].append(Mark(_label(region, "keypointlabels"), (region["x"], region["y"])))
    if list(marks) == [None]:  # with no parents, any rectangle may be the points' own
        boxes = defaultdict(list, {None: [box for group in boxes.values() for box in group]})
    for key in dict.fromkeys([*marks, *boxes]):
        try:
            found = [marked_object(document, source, image, marks[key])] if key in marks else []
        except RepeatedLabel as repeat:
            raise LineamentError(
                f"{repeat}, put each one's points under its rectangle in the list of regions"
            ) from None
        yield from (replace(entry, size=size) for entry in with_boxes(found, boxes[key], key is not None))


def _label(region: dict[str, Any], key: str) -> str:
    return str((region.get(key) or region.get("labels") or [""])[0])


FORMAT = Format(
    "label_studio", "Label Studio", ".json", _recognises, _read, coordinates=Coordinates(first_centre=0.5, extent=100)
)
