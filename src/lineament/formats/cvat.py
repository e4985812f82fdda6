"""CVAT for images 1.1: skeletons, lists of points, or single points that are matched by label."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from lineament.errors import LineamentError
from lineament.formats.common.document import Document, line_of, stated_size
from lineament.formats.common.format import MISSING, Entry, Format, Holds, Item, image_groups, labelled, xml_text


def _read(document: Document) -> Iterator[Entry]:
    root = document.xml
    if root.find("track") is not None:
        raise LineamentError("this is CVAT for video; export the task as 'CVAT for images 1.1'")
    declared = [label.findtext("name", "") for label in root.iterfind("meta//labels/label")]
    entries = []
    for image in root.iterfind("image"):
        objects = _objects(image)
        for shapes in objects:
            with document.at(line_of(shapes[0])) as source:
                entry = _entry(document, shapes, source, image.attrib["name"])
                entry.size = stated_size(image)
                entries.append(entry)
        if not objects:
            entries.append(Entry(document.place(line_of(image)), image.get("name", "")))
    orders = {tuple(entry.names) for entry in entries if entry.names}
    used = set().union(*orders)
    order = [name for name in dict.fromkeys(declared) if name in used]
    if len(order) < len(used):
        order = list(*orders) if len(orders) == 1 and root.find("image/skeleton") is not None else []
    for entry in entries:
        yield entry.arranged(order) if entry.names and order else entry


def _objects(image: Element) -> list[list[Element]]:
    """The `points` elements of each object in an image."""
    objects = [shapes for skeleton in image.iterfind("skeleton") if (shapes := skeleton.findall("points"))]
    groups = defaultdict(list)
    for shape in image.iterfind("points"):
        groups[shape.get("group_id", "0")].append(shape)
    for shapes in groups.values():
        are_whole = len({shape.get("label") for shape in shapes}) == 1 and ";" in shapes[0].get("points", "")
        objects += [[shape] for shape in shapes] if are_whole else [shapes]
    return objects


def _entry(document: Document, shapes: list[Element], source: str, image: str) -> Entry:
    points: dict[str, Sequence[float]] = {}
    hidden = []
    for shape in shapes:
        label, pairs = shape.attrib["label"], shape.attrib["points"].split(";")
        for index, pair in enumerate(pairs):
            if (name := label if len(pairs) == 1 else f"{label}_{index}") in points:
                cause = f"a second point is labelled {label!r}; if there are several objects, group each one's points"
                raise document.fault(line_of(shape), cause)
            is_missing = shape.get("outside") == "1"
            points[name] = MISSING if is_missing else document.point(pair.replace(",", " "), line_of(shape))
            hidden.append(shape.get("occluded") == "1")
    is_list = len(shapes) == 1 and len(points) > 1
    return Entry(
        source, image, list(points.values()), names=() if is_list else list(points), ordered=False, hidden=hidden
    )


def _write(items: Sequence[Item], names: Sequence[str]) -> str:
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    labels = SubElement(SubElement(SubElement(root, "meta"), "task"), "labels")
    skeleton_label = "object" if "object" not in names else "_".join(["object", max(names, key=len)])
    declarations = [{"name": name, "type": "points", "parent": skeleton_label} for name in names]
    for fields in [{"name": skeleton_label, "type": "skeleton"}, *declarations]:
        label = SubElement(labels, "label")
        for tag, text in (fields | {"attributes": ""}).items():
            SubElement(label, tag).text = text
    for key, group in enumerate(image_groups(items)):
        width, height = map(str, group[0].picture.size)
        image = SubElement(root, "image", id=str(key), name=group[0].image, width=width, height=height)
        for item in labelled(group):
            skeleton = SubElement(image, "skeleton", label=skeleton_label, source="file", z_order="0")
            points = np.nan_to_num(item.sample.points)
            for name, (x, y), known, hidden in zip(names, points, item.known, item.hidden, strict=True):
                flags = {"outside": str(int(not known)), "occluded": str(int(hidden))}
                SubElement(skeleton, "points", {"label": name, "source": "file", **flags}, points=f"{x:.3f},{y:.3f}")
    return xml_text(root)


FORMAT = Format(
    "cvat",
    "CVAT XML",
    ".xml",
    lambda document: document.xml.tag == "annotations",
    _read,
    _write,
    ~(Holds.SCALE | Holds.BOXES),
    states_size=True,
)
