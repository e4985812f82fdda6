"""dlib's imglab XML: images hold boxes, and boxes hold parts, all in whole pixels of the image as stored."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement

from lineament.dataset import Scheme
from lineament.formats.common.checksum import Checksums
from lineament.formats.common.coordinates import OURS, Coordinates
from lineament.formats.common.document import Document, line_of, number, stated_size
from lineament.formats.common.format import (
    Entry,
    Format,
    Holds,
    Item,
    image_groups,
    numbered,
    objects,
    plain,
    xml_text,
)
from lineament.storage.paths import natural_key

_COMMENT = "Points: "  # imglab keeps the comment: the points in order under their own names, then the fits' checksums
_STORED = Coordinates(ignores_exif=True)


def _read(document: Document) -> Iterator[Entry]:
    root = document.xml
    comment = root.findtext("comment", "").strip()
    is_ours = comment.startswith(f"{_COMMENT}[")
    names = json.JSONDecoder().raw_decode(comment, len(_COMMENT))[0] if is_ours else []
    order = [plain(name) for name in _part_names(names)] if names else []
    checksums, categories = Checksums(comment), _categories(root)
    # Lineament 0.1 wrote the image as displayed, and no name. imglab always writes one.
    coordinates = OURS if is_ours and root.find("name") is None else None
    for image in root.iterfind("images/image"):
        boxes = [box for box in image.iterfind("box") if box.get("ignore", "0") == "0"]
        if len(boxes) < len(image.findall("box")):
            document.pass_over("boxes that are marked ignore", line_of(image))
        for box in boxes:
            with document.at(line_of(box)) as source:
                entry = _entry(document, image, box, source)
                if entry.names and set(entry.names) <= set(order):
                    entry = replace(entry.arranged(order), names=names)
                if label := box.findtext("label", "").strip():
                    entry.scheme = Scheme(label if label in categories else "")
                    if label not in categories:
                        document.pass_over("the labels of boxes", line_of(box))
                yield replace(entry, checked=not checksums.match(entry.points), coordinates=coordinates)
        if not boxes:
            yield Entry(document.place(line_of(image)), image.get("file", ""))


def _categories(root: Element) -> set[str]:
    """The boxes' labels, unless several have the same parts: those name individuals, and not kinds of object."""
    parts: dict[str, set[str]] = defaultdict(set)
    for box in root.iterfind("images/image/box[label]"):
        parts[box.findtext("label", "").strip()].update(plain(part.get("name", "")) for part in box.iterfind("part"))
    kinds = [frozenset(names) for names in parts.values() if names]
    return set(parts) if len(set(kinds)) == len(kinds) else set()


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
    SubElement(root, "name").text = "Lineament"
    # imglab would save these characters bare, and then refuse its own file.
    listed = re.sub("[&<>]", lambda match: f"\\u{ord(match[0]):04x}", json.dumps(names))
    SubElement(root, "comment").text = "\n".join([_COMMENT + listed, *(item.checksum for item in items if item.is_fit)])
    images = SubElement(root, "images")
    names = _part_names(names)
    for group in image_groups(items):
        image = SubElement(images, "image", file=group[0].image)
        for item in objects(group):
            left, top, right, bottom = map(round, item.bounds)
            sides = {"top": top, "left": left, "width": right - left + 1, "height": bottom - top + 1}
            box = SubElement(image, "box", {key: str(value) for key, value in sides.items()})
            if item.scheme.category:
                SubElement(box, "label").text = item.scheme.category
            for name, (x, y), known in zip(names, item.points, item.known, strict=True):
                if known:
                    SubElement(box, "part", name=name, x=str(round(x)), y=str(round(y)))
    # dlib takes an attribute letter for letter, so it would look for `H&amp;E.png`.
    return re.sub(r'(?<=<image file=")[^"]*', lambda name: re.sub(r"&amp;(?!#?\w+;)", "&", name[0]), xml_text(root))


def _caveats(items: Sequence[Item]) -> Iterator[str]:
    if odd := [item.image for item in items if re.search("[<>\"']", item.image)]:
        yield f"imglab cannot open or save a path that holds a quotation mark, < or >, such as {odd[0]}"


FORMAT = Format(
    "dlib",
    "dlib XML",
    ".xml",
    lambda document: document.xml.tag == "dataset",
    _read,
    _write,
    Holds.NAMES | Holds.MISSING | Holds.BOXES | Holds.UNCHECKED | Holds.CATEGORY,
    coordinates=_STORED,
    caveats=_caveats,
)
