"""dlib's imglab XML: images hold boxes, and boxes hold parts, all in whole pixels."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement

from lineament.formats.common.document import Document, line_of, number, stated_size
from lineament.formats.common.format import (
    Entry,
    Format,
    Holds,
    Item,
    image_groups,
    labelled,
    numbered,
    plain,
    xml_text,
)
from lineament.storage.paths import natural_key

_COMMENT = "Points: "  # imglab keeps the comment, which lists the points in order under their own names


def _read(document: Document) -> Iterator[Entry]:
    comment = document.xml.findtext("comment", "").strip()
    names = json.loads(comment.removeprefix(_COMMENT)) if comment.startswith(f"{_COMMENT}[") else []
    order = [plain(name) for name in _part_names(names)] if names else []
    for image in document.xml.iterfind("images/image"):
        boxes = [box for box in image.iterfind("box") if box.get("ignore", "0") == "0" and box.find("part") is not None]
        for box in boxes:
            with document.at(line_of(box)) as source:
                entry = _entry(document, image, box, source)
                yield replace(entry.arranged(order), names=names) if set(entry.names) <= set(order) else entry
        if not boxes:
            yield Entry(document.place(line_of(image)), image.get("file", ""))


def _entry(document: Document, image: Element, box: Element, source: str) -> Entry:
    parts: dict[str, list[float]] = {}
    for part in box.iterfind("part"):
        if (name := plain(part.attrib["name"])) in parts:
            raise document.fault(line_of(part), f"a second part is named {name!r}")
        parts[name] = document.numbers([part.attrib["x"], part.attrib["y"]], line_of(part))
    left, top, width, height = (number(box.attrib[key]) for key in ("left", "top", "width", "height"))
    entry = Entry(source, image.attrib["file"], list(parts.values()), names=list(parts), ordered=False)
    entry.box = (left, top, left + width - 1, top + height - 1) if min(width, height) > 1 else None
    entry.size = stated_size(image)
    return entry


def _part_names(names: Sequence[str]) -> list[str]:
    """Names that are in order both as strings, which is how dlib sorts them, and as a person sorts them."""
    if all(name.isdecimal() for name in names):
        padded = [name.zfill(max(2, *map(len, names))) for name in names]
        if padded == sorted(set(padded)):
            return padded
    elif list(names) == sorted(names) == sorted(names, key=natural_key):
        return list(names)
    return [f"{rank}:{name}" for rank, name in zip(_part_names(numbered(len(names))), names, strict=True)]


def _write(items: Sequence[Item], names: Sequence[str]) -> str:
    root = Element("dataset")
    SubElement(root, "comment").text = _COMMENT + json.dumps(names)
    images = SubElement(root, "images")
    names = _part_names(names)
    for group in image_groups(items):
        image = SubElement(images, "image", file=group[0].image)
        for item in labelled(group):
            left, top, right, bottom = map(round, item.bounds)
            sides = {"top": top, "left": left, "width": right - left + 1, "height": bottom - top + 1}
            box = SubElement(image, "box", {key: str(value) for key, value in sides.items()})
            for name, (x, y), known in zip(names, item.sample.points, item.known, strict=True):
                if known:
                    SubElement(box, "part", name=name, x=str(round(x)), y=str(round(y)))
    return xml_text(root)


FORMAT = Format(
    "dlib",
    "dlib XML",
    ".xml",
    lambda document: document.xml.tag == "dataset",
    _read,
    _write,
    Holds.NAMES | Holds.MISSING | Holds.BOXES,
)
