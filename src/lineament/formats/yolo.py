"""YOLO pose: a text file for each image, with a class, a box and points in fractions, described by a `data.yaml`."""

import functools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lineament.dataset import Scheme
from lineament.errors import LineamentError
from lineament.formats.common.checksum import THOUSANDTHS, Checksums, checksum
from lineament.formats.common.coordinates import Coordinates
from lineament.formats.common.document import Document, NotLabels
from lineament.formats.common.format import NO_CATEGORY, Entry, Format, Holds, Item, objects

DESCRIPTION, LABELS, IMAGES = "data.yaml", "labels", "images"

_ROW = re.compile(r"\d+(?:[.,]0*)?(?:\s+-?[01](?:[.,]\d*)?|\s+[\d.]+e-\d+){4}(?:\s+[-+\d.,e]+)*")
_FLAGS = {0, 1, 2}
_CHECKSUMS = "fit_checksums"


def _description(file: Path) -> dict[str, Any]:
    """The set's YAML, which lies beside its `labels` folder or one higher. Empty if there is none."""
    folders = file.absolute().parents
    start = next((index + 1 for index, folder in enumerate(folders) if folder.name == LABELS), 0)
    for folder in folders[start : start + 2]:
        for path in _yaml_files(folder, folder.stat().st_mtime_ns):
            if "kpt_shape" in (content := _loaded(path, path.stat().st_mtime_ns, path.stat().st_size)):
                return content
    return {}


@functools.lru_cache(maxsize=16)
def _yaml_files(folder: Path, *version: int) -> list[Path]:
    return sorted(folder.glob("[!.]*.y*ml"), key=lambda path: (path.name != DESCRIPTION, path.name))


@functools.lru_cache(maxsize=16)
def _loaded(path: Path, *version: int) -> dict[str, Any]:
    import yaml

    try:
        return dict(yaml.safe_load(text)) if "kpt_shape" in (text := Document(path).text) else {}
    except yaml.YAMLError as error:
        raise LineamentError(f"{path} is damaged YAML ({getattr(error, 'problem', '')})") from None


def _recognises(document: Document) -> bool:
    if document.path.suffix.lower() != ".txt":
        return False
    if document.lines:
        return bool(_ROW.fullmatch(document.lines[0][1]))
    return LABELS in document.path.absolute().parts and bool(_description(document.path))


def _image(file: Path) -> str:
    """YOLO finds an image by putting `images` for the last `labels` in its label's path."""
    parts = Path(os.path.abspath(file)).parent.parts  # noqa: PTH100
    if LABELS not in parts:
        return ""
    depth = parts[::-1].index(LABELS)
    folder = Path(*[".."] * (depth + 1), IMAGES, *parts[len(parts) - depth :])
    return (folder / file.stem).as_posix() if (file.parent / folder).is_dir() else ""


def _read(document: Document) -> Iterator[Entry]:
    description, image = _description(document.path), _image(document.path)
    rows = {line: document.numbers(text.split(), line) for line, text in document.lines}
    count, width = map(int, description["kpt_shape"]) if description else _evident_shape(list(rows.values()))
    checksums = Checksums(description.get(_CHECKSUMS, {}).get(document.path.stem))
    for line, (kind, *values) in rows.items():
        with document.at(line) as source:
            (x, y, across, down), rest = values[:4], values[4:]
            if rest and len(rest) != count * width:
                raise LineamentError(f"{len(rest)} numbers follow the box, where kpt_shape asks for {count} x {width}")
            points = np.reshape(rest, (-1, width))
            flags = points[:, 2] if width == 3 else np.where(points.min(axis=1) < 0, 0, 2)
            entry = Entry(source, image, np.where(flags[:, None] > 0, points[:, :2], np.nan))
            entry.box = (x - across / 2, y - down / 2, x + across / 2, y + down / 2) if across and down else None
            entry.hidden, entry.scheme = (flags == 1).tolist(), _scheme(description, int(kind), count)
            entry.names = [str(name) for name in _by_class(description, "kpt_names").get(int(kind), ()) if rest]
            # A model writes its confidence where a label has a flag.
            entry.checked = set(flags) <= _FLAGS and not checksums.match(np.multiply(entry.points, THOUSANDTHS))
            yield entry
    if not rows:
        yield Entry(document.place(), image)


def _evident_shape(rows: list[list[float]]) -> tuple[int, int]:
    """With no description, only the flags tell points from the corners of an outline."""
    if all(len(row) > 5 and len(row) % 3 == 2 and set(row[7::3]) <= _FLAGS for row in rows):
        return (len(rows[0]) - 5) // 3, 3
    raise NotLabels(f"YOLO boxes, outlines or predictions; if they are points, give kpt_shape in a {DESCRIPTION}")


def _by_class(description: Mapping[str, Any], key: str) -> dict[int, Any]:
    values = description.get(key) or {}
    return values if isinstance(values, dict) else dict(enumerate(values))


def _scheme(description: Mapping[str, Any], kind: int, count: int) -> Scheme:
    classes, twins = _by_class(description, "names"), tuple(description.get("flip_idx") or ())
    category = str(classes.get(kind, f"class {kind}"))
    return Scheme(category, twins=twins if sorted(twins) == list(range(count)) else ())


def _on_image(item: Item) -> np.ndarray:
    """Its points, without those off the image: for one such point, YOLO would pass over the whole image."""
    return np.where(((item.points >= 0) & (item.points <= 1)).all(axis=1, keepdims=True), item.points, np.nan)


def _write(items: Sequence[Item], names: Sequence[str]) -> str:
    lines = []
    for item in objects(items):
        low, high = np.reshape(item.bounds, (2, 2)).clip(0, 1)
        cells = ["0", *(f"{value:.8f}" for value in (*(low + high) / 2, *high - low))]
        for (x, y), hidden in zip(_on_image(item), item.hidden, strict=True):
            cells.append("0 0 0" if np.isnan(x) else f"{x:.8f} {y:.8f} {2 - hidden}")
        lines.append(" ".join(cells) + "\n")
    return "".join(lines)


def describe(files: Mapping[Path, Sequence[Item]], names: Sequence[str]) -> str:
    """The `data.yaml` of a set whose label files have these paths from its folder."""
    import yaml

    scheme = next(iter(files.values()))[0].scheme
    splits = {file.parts[1] for file in files}
    content: dict[str, Any] = {
        split: f"{IMAGES}/{split}" if {"train", "val"} <= splits else IMAGES for split in ("train", "val")
    }
    content |= {"kpt_shape": [len(names), 3], "names": {0: scheme.category or NO_CATEGORY}, "kpt_names": {0: [*names]}}
    content |= {"flip_idx": list(scheme.twins)} if scheme.twins else {}
    for file, items in files.items():
        for item in (item for item in items if item.is_fit):
            content.setdefault(_CHECKSUMS, {}).setdefault(file.stem, []).append(checksum(_on_image(item) * THOUSANDTHS))
    return yaml.safe_dump(content, allow_unicode=True, sort_keys=False, default_flow_style=None)


def _caveats(items: Sequence[Item]) -> Iterator[str]:
    if not {"train", "val"} <= {part for item in items for part in Path(item.image).parts}:
        yield f"{DESCRIPTION} validates on the training images: give YOLO other ones as `val`"
    if cut := [item for item in items if (np.isnan(_on_image(item)[:, 0]) & item.known).any()]:
        yield f"YOLO pose cannot hold points off the image: they will be missing, as in {cut[0].sample.image}"
    if any(min(item.bounds) < 0 or max(item.bounds) > 1 for item in items if item.sample.box):
        yield "YOLO pose cannot hold the part of a box that is off the image"


FORMAT = Format(
    "yolo",
    "YOLO pose",
    ".txt",
    _recognises,
    _read,
    _write,
    ~(Holds.SCALE | Holds.SPECIMENS | Holds.EDGES | Holds.CURVES),
    "image",
    Coordinates(first_centre=0.5, extent=1),
    caveats=_caveats,
    is_export=True,
)
