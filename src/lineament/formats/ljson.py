"""menpo's LJSON 2 and 3: one image a file, named after it, with points as [y, x]."""

import json
from collections.abc import Iterator, Sequence

import numpy as np

from lineament.dataset import Scheme
from lineament.errors import LineamentError
from lineament.formats.common.checksum import Checksums
from lineament.formats.common.document import Document
from lineament.formats.common.format import MISSING, Entry, Format, Holds, Item, edges_among, rounded


def _recognises(document: Document) -> bool:
    return "version" in document.json and bool({"groups", "landmarks"} & document.json.keys())


def _read(document: Document) -> Iterator[Entry]:
    content = document.json
    if (version := int(content["version"])) not in (2, 3):
        raise LineamentError(f"LJSON versions 2 and 3 can be read, not {version}")
    groups = content["groups"] if version == 3 else {"": content}
    for name, group in groups.items():
        with document.at(f"group {name}" if len(groups) > 1 else "") as source:
            rows = [row or MISSING for row in group["landmarks"]["points"]]
            if any(len(row) == 3 for row in rows):
                raise LineamentError("3-D points cannot be used")
            # A label is a part of the object, such as an eye. Only when each covers one point are they names.
            names = {label["mask"][0]: label["label"] for label in group.get("labels", ()) if len(label["mask"]) == 1}
            are_names = names.keys() == set(range(len(rows)))
            entry = Entry(source, "", np.array(rows, float)[..., ::-1])
            entry.names = [str(names[index]).strip() for index in sorted(names)] if are_names else ()
            entry.scheme = Scheme(edges=edges_among(group["landmarks"].get("connectivity"), len(rows)))
            entry.checked = not Checksums(group.get("checksum")).match(entry.points)
            if not are_names and len(group.get("labels", ())) > 1:
                document.pass_over("labels of groups of points")
            yield entry


def _write(items: Sequence[Item], names: Sequence[str]) -> str:
    labels = [{"label": name, "mask": [index]} for index, name in enumerate(names)]
    groups = []
    for item in items:
        points = [[None, None] if np.isnan(x) else rounded((y, x)) for x, y in item.points]
        group = {"labels": labels, "landmarks": {"points": points, "connectivity": item.scheme.edges}}
        groups.append(group | ({"checksum": item.checksum} if item.is_fit else {}))
    if len(groups) == 1:  # more tools read version 2
        return json.dumps({"version": 2, **groups[0]}) + "\n"
    return json.dumps({"version": 3, "groups": {f"object_{i}": group for i, group in enumerate(groups)}}) + "\n"


FORMAT = Format(
    "ljson",
    "menpo LJSON",
    ".ljson",
    _recognises,
    _read,
    _write,
    Holds.NAMES | Holds.MISSING | Holds.FRACTIONS | Holds.UNCHECKED | Holds.EDGES,
    "image",
)
