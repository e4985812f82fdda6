"""dlib's imglab XML: images hold boxes, and boxes hold parts, all in whole pixels."""

import re
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement

from lineament.formats.base import Entry, Format, Holds, Item, by_image, labelled, numbered, xml_text
from lineament.formats.document import Document, line_of, number
from lineament.formats.paths import natural_key


def _read(document: Document) -> Iterator[Entry]:
    for image in document.xml.iterfind("images/image"):
        boxes = [box for box in image.iterfind("box") if box.get("ignore", "0") == "0" and box.find("part") is not None]
        for box in boxes:
            with document.at(line_of(box)) as source:
                parts: dict[str, list[float]] = {}
                for part in box.iterfind("part"):
                    name = part.attrib["name"]
                    if (name := str(int(name)) if name.isdecimal() else name) in parts:
                        raise document.fault(line_of(part), f"a second part is named {name!r}")
                    parts[name] = document.numbers([part.attrib["x"], part.attrib["y"]], line_of(part))
                left, top, width, height = (number(box.attrib[key]) for key in ("left", "top", "width", "height"))
                entry = Entry(source, image.attrib["file"], list(parts.values()), names=list(parts), ordered=False)
                entry.box = (left, top, left + width - 1, top + height - 1) if min(width, height) > 1 else None
                if "width" in image.attrib:
                    entry.size = number(image.attrib["width"]), number(image.attrib["height"])
                yield entry
        if not boxes:
            yield Entry(document.place(line_of(image)), image.get("file", ""))


def without_ranks(names: Sequence[str]) -> list[str]:
    """The names without the numbers that were put before them to hold their order."""
    ranked = [re.fullmatch(r"\d+:(.+)", name) for name in names]
    return [match[1] for match in ranked if match] if all(ranked) else list(names)


def _part_names(names: Sequence[str]) -> list[str]:
    """Names that are in order both as strings, which is how dlib sorts them, and as a person sorts them."""
    if all(name.isdecimal() for name in names):
        padded = [name.zfill(max(2, *map(len, names))) for name in names]
        if padded == sorted(padded):
            return padded
    elif list(names) == sorted(names) == sorted(names, key=natural_key):
        return list(names)
    return [f"{rank}:{name}" for rank, name in zip(_part_names(numbered(len(names))), names, strict=True)]


def _write(items: Sequence[Item], names: Sequence[str]) -> str:
    root = Element("dataset")
    images = SubElement(root, "images")
    names = _part_names(names)
    for group in by_image(items):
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
