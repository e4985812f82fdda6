"""CVAT for images 1.1: skeletons, lists of points, or single points that are matched by label."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from lineament.dataset import Scheme
from lineament.errors import LineamentError
from lineament.formats.common.checksum import Checksums
from lineament.formats.common.coordinates import FROM_CORNER, OURS
from lineament.formats.common.document import Document, line_of, stated_size
from lineament.formats.common.format import (
    MISSING,
    NO_CATEGORY,
    Entry,
    Format,
    Holds,
    Item,
    common_folder,
    image_groups,
    objects,
    xml_text,
)
from lineament.formats.common.marks import Mark, RepeatedLabel, marked_object, with_boxes
from lineament.storage.paths import identity

_SIDES = ("xtl", "ytl", "xbr", "ybr")
_FOLDER = "image_folder"  # CVAT matches names from the images' own folder, and passes over this way to it
_BOX, _CHECKSUM = "box", "checksum"


def _read(document: Document) -> Iterator[Entry]:
    root = document.xml
    if root.find("track") is not None:
        raise LineamentError("this is CVAT for video; export the task as 'CVAT for images 1.1'")
    folder = root.findtext(f"meta/{_FOLDER}")
    lengths = _usual_lengths(root)
    groups: list[tuple[list[tuple[Entry, Element]], list[Entry], bool]] = []
    for image in root.iterfind("image"):
        for shapes in _groups(document, image):
            found, boxes = [], []
            for whole, points in _objects(shapes):
                with document.at(line_of(points[0])) as source:
                    entry = _entry(document, points, source, lengths if whole.tag != "skeleton" else {})
                    entry.scheme = Scheme(whole.get("label", ""))
                    found.append((_in_image(entry, image, folder), whole))
            for box in (shape for shape in shapes if shape.tag == "box"):
                with document.at(line := line_of(box)) as source:
                    sides = document.numbers([box.attrib[side] for side in _SIDES], line)
                    boxes.append(_in_image(Entry(source, "", box=sides, box_label=box.get("label", "")), image, folder))
            groups.append((found, boxes, shapes[0].get("group_id", "0") != "0"))
        if all(image.find(tag) is None for tag in ("skeleton", "points", "box")):
            groups.append(([], [_in_image(Entry(document.place(line_of(image)), ""), image, folder)], False))
    orders = _orders(root, [entry for found, *_ in groups for entry, _ in found])
    schemes = {label.findtext("name"): label.findtext("svg", "") for label in root.iterfind("meta//labels/label")}
    coordinates = OURS if _is_ours_from_centres(root) else None
    for found, boxes, is_group in groups:
        entries = [_completed(entry, whole, orders[entry.scheme.category], schemes) for entry, whole in found]
        yield from (replace(entry, coordinates=coordinates) for entry in with_boxes(entries, boxes, is_group))


def _is_ours_from_centres(root: Element) -> bool:
    """Lineament 0.1 wrote its own coordinates, under a task with nothing but labels. CVAT writes no such task."""
    layout = [element.tag for path in ("meta/*", "meta/task/*") for element in root.iterfind(path)]
    sources = {shape.get("source") for shape in root.iterfind("image/*")}
    is_skeleton = root.findtext("meta/task/labels/label/name", "").startswith(NO_CATEGORY)
    return layout == ["task", "labels"] and sources == {"file"} and is_skeleton


def _in_image(entry: Entry, image: Element, folder: str | None) -> Entry:
    name = image.attrib["name"]
    return replace(entry, image=f"{folder}/{name}" if folder not in (None, "", ".") else name, size=stated_size(image))


def _groups(document: Document, image: Element) -> list[list[Element]]:
    if any(attribute.get("name") != _CHECKSUM for attribute in image.iter("attribute")):
        document.pass_over("the attributes of shapes", line_of(image))
    groups = defaultdict(list)
    for shape in image:
        if shape.tag in ("skeleton", "points", "box"):
            groups[shape.get("group_id", "0")].append(shape)
        else:
            document.pass_over(f"shapes of the kind {shape.tag}", line_of(shape))
    return list(groups.values())


def _objects(shapes: list[Element]) -> list[tuple[Element, list[Element]]]:
    """Each object of a group, as one element that holds it all, and as its `points` elements."""
    found = [(shape, points) for shape in shapes if shape.tag == "skeleton" and (points := shape.findall("points"))]
    loose = [shape for shape in shapes if shape.tag == "points"]
    are_whole = len({shape.get("label") for shape in loose}) == 1 and _length(loose[0]) > 1
    for points in [[shape] for shape in loose] if are_whole else [loose] * bool(loose):
        (whole := Element("group")).extend(points)
        found.append((whole, points))
    return found


def _length(shape: Element) -> int:
    return shape.get("points", "").count(";") + 1


def _usual_lengths(root: Element) -> dict[str, int]:
    """How many points the lists of each label have."""
    counts = Counter((shape.get("label", ""), _length(shape)) for shape in root.iterfind("image/points"))
    return dict(pair for pair, _ in reversed(counts.most_common()))


def _entry(document: Document, shapes: list[Element], source: str, lengths: dict[str, int]) -> Entry:
    marks, lines = [], []
    for shape in shapes:
        label, pairs, line = shape.attrib["label"], shape.attrib["points"].split(";"), line_of(shape)
        if len(lengths) > 1 and len(pairs) != lengths[label]:  # which of its points is absent cannot be told
            raise document.fault(line, f"{label!r} has {len(pairs)} points, where the others have {lengths[label]}")
        for index, pair in enumerate(pairs):
            point = MISSING if shape.get("outside") == "1" else document.point(pair.replace(",", " "), line)
            marks.append(Mark(label if len(pairs) == 1 else f"{label}_{index}", point, shape.get("occluded") == "1"))
            lines.append(line)
    try:
        entry = marked_object(document, source, "", marks)
    except RepeatedLabel as repeat:
        raise document.fault(lines[repeat.index], f"{repeat}, group each one's points") from None
    return replace(entry, names=()) if len(lengths) == 1 and _length(shapes[0]) > 1 else entry


def _orders(root: Element, entries: list[Entry]) -> dict[str, list[str]]:
    """For each category, the names of its points in the order of the task's labels. Empty if nothing gives one."""
    labels = [
        (label.findtext("parent", ""), label.findtext("name", "")) for label in root.iterfind("meta//labels/label")
    ]
    found = defaultdict(set)
    for entry in entries:
        found[entry.scheme.category].update([tuple(entry.names)] if entry.names else [])
    orders = {}
    for category, seen in found.items():
        own = [name for parent, name in labels if parent == category] or [name for _, name in labels]
        ranks = {name: (rank, 0) for rank, name in enumerate(own)}
        used = set().union(*seen)
        for name in used - ranks.keys():  # a point of a list
            label, _, index = name.rpartition("_")
            ranks |= {name: (ranks[label][0], int(index))} if label in ranks and index.isdecimal() else {}
        if used <= ranks.keys():
            orders[category] = sorted(used, key=ranks.__getitem__)
        else:
            orders[category] = list(*seen) if len(seen) == 1 and category else []
    return orders


def _completed(entry: Entry, whole: Element, order: list[str], drawings: dict[str | None, str]) -> Entry:
    entry = entry.arranged(order) if entry.names and order else entry
    if whole.tag == "skeleton":
        entry.scheme = replace(entry.scheme, edges=_edges(drawings.get(entry.scheme.category, ""), entry.names))
    if checksums := Checksums("".join(whole.itertext())):
        return replace(entry, checked=not checksums.match(entry.points))
    # CVAT calls a shape `auto` until a person changes it.
    return replace(entry, checked={shape.get("source") for shape in whole.iter() if shape.get("label")} != {"auto"})


def _edges(svg: str, names: Sequence[str]) -> tuple[tuple[int, int], ...]:
    """The lines of a skeleton's drawing, which is a fragment of SVG."""
    tags = [dict(re.findall(r'data-([\w-]+)="([^"]*)"', tag)) for tag in svg.split("<")]
    nodes = {tag.get("node-id"): names.index(name) for tag in tags if (name := tag.get("label-name")) in names}
    pairs = [(tag.get("node-from"), tag.get("node-to")) for tag in tags]
    return tuple((nodes[a], nodes[b]) for a, b in pairs if a and a in nodes and b in nodes)


def _write(items: Sequence[Item], names: Sequence[str]) -> str:
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    meta = SubElement(root, "meta")
    labels = SubElement(SubElement(meta, "task"), "labels")
    places = {item.image: Path(identity(item.picture.name)) for item in items}
    top = common_folder(places.values())
    frames = {image: place.relative_to(top).as_posix() for image, place in places.items()}
    SubElement(meta, _FOLDER).text = _way_to_top(items[0].image, frames[items[0].image])
    skeleton = items[0].scheme.category or NO_CATEGORY
    skeleton += f"_{max(names, key=len)}" * (skeleton in names)
    declarations = [{"name": skeleton, "type": "skeleton"}]
    declarations += [{"name": name, "type": "points", "parent": skeleton} for name in names]
    for fields in declarations + [{"name": _BOX, "type": "rectangle"}] * any(item.sample.box for item in items):
        label = SubElement(labels, "label")
        for tag, text in (fields | {"attributes": ""}).items():
            SubElement(label, tag).text = text
    # A task's frames are sorted as strings, and CVAT falls back on `id` for a name that it cannot match.
    for key, group in enumerate(sorted(image_groups(items), key=lambda group: frames[group[0].image])):
        width, height = map(str, group[0].picture.size)
        image = SubElement(root, "image", id=str(key), name=frames[group[0].image], width=width, height=height)
        has_boxes = any(item.sample.box for item in group)
        for number, item in enumerate(objects(group), 1):
            _add(image, item, names, skeleton, {"group_id": str(number)} if has_boxes else {})
    return xml_text(root)


def _way_to_top(image: str, frame: str) -> str:
    """From the label file to the images' common folder. The file may lie in a folder below that."""
    return posixpath.normpath(posixpath.join(image, *[".."] * len(frame.split("/"))))


def _add(image: Element, item: Item, names: Sequence[str], label: str, group: dict[str, str]) -> None:
    source = "auto" if item.is_fit else "file"
    if item.known.any():
        skeleton = SubElement(image, "skeleton", group, label=label, source=source, z_order="0")
        for name, (x, y), known, hidden in zip(names, np.nan_to_num(item.points), item.known, item.hidden, strict=True):
            flags = {"outside": str(int(not known)), "occluded": str(int(hidden))}
            SubElement(skeleton, "points", {"label": name, "source": source, **flags}, points=f"{x:.3f},{y:.3f}")
        if item.is_fit:
            SubElement(skeleton, "attribute", name=_CHECKSUM).text = item.checksum
    if item.sample.box:
        sides = {side: f"{value:.3f}" for side, value in zip(_SIDES, item.bounds, strict=True)}
        SubElement(image, "box", group | sides, label=_BOX, source="file", occluded="0", z_order="0")


def _caveats(items: Sequence[Item]) -> Iterator[str]:
    if any(item.sample.box for item in items):
        yield f"CVAT imports this file only into a task that also has a rectangle label {_BOX!r}"


FORMAT = Format(
    "cvat",
    "CVAT XML",
    ".xml",
    lambda document: document.xml.tag == "annotations",
    _read,
    _write,
    ~(Holds.SCALE | Holds.SPECIMENS | Holds.EDGES | Holds.CURVES | Holds.TWINS),
    coordinates=FROM_CORNER,
    states_size=True,
    caveats=_caveats,
)
