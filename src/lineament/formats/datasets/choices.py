"""What label files leave open: each doubt is a problem until the user settles it."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypedDict

import numpy as np

from lineament.errors import LineamentError
from lineament.formats.common.document import Document
from lineament.formats.common.format import NO_CATEGORY, composed
from lineament.formats.datasets.collecting import Findings, Label
from lineament.shapes.boxes import size_of
from lineament.storage.paths import PathLike

_PLACEHOLDERS = ((0, 0), (-1, -1))
_APART = 0.1  # in object sizes: a lone placeholder is doubted if no other object has that point this near to it


class Choices(TypedDict, total=False):
    category: str | Sequence[str] | None
    """The kind or kinds of object to read, from files that have several."""
    y_axis: Literal["down", "up"] | None
    """Which way y runs in a wide table."""
    missing: str | Sequence[str] | None
    """The coordinates that stand for a missing point, such as "0,0". With "none", all are real."""
    point_names: PathLike | Sequence[str] | None
    """Names for the points: a sequence, a list with commas, or a file with a name on each line."""


def _listed(value: str | Sequence[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())


def names_from(value: PathLike | Sequence[str] | None) -> list[str]:
    if isinstance(value, str | Path):
        text = str(value)
        if "," not in text or Path(text[:4096]).suffix.lower() in (".txt", ".csv"):
            with (document := Document(Path(text))).at():
                text = "\n".join(line for _, line in document.lines)
            if document.problems:
                raise LineamentError(f"{document.problems[0]}; point names are a file, or a list with commas")
        value = [name.strip() for name in re.split("\n" if "\n" in text else "[,;\t]", text)]
    names = [composed(str(name)) for name in value or ()]  # type: ignore[union-attr]
    if wrong := [name for name, times in Counter(names).items() if times > 1 or not name]:
        raise LineamentError(
            f"two points have the name {wrong[0]!r}" if wrong[0] else "one of the point names is empty"
        )
    return names


def of_category(labels: list[Label], category: str | Sequence[str] | None, findings: Findings) -> list[Label]:
    """The labels of the chosen categories, or of the only one that has points."""
    chosen = set(_listed(category))
    groups: dict[object, Counter[str]] = defaultdict(Counter)
    for label in labels:
        groups[_group(label)].update([label.entry.scheme.category] * label.entry.has_points)
    if unknown := chosen - (known := {name for counts in groups.values() for name in counts if name}):
        choices = f"the categories are {', '.join(map(repr, sorted(known)))}" if known else "the labels have none"
        findings.problems.append(f"there is no category {min(unknown)!r}: {choices}")
        return []
    wanted = {}
    for group, counts in groups.items():
        if len(named := counts.keys() - {""}) > 1 and not chosen:
            kinds = ", ".join(f"{name!r} ({count:,})" for name, count in counts.most_common() if name)
            findings.problems.append(f"{group}: there are objects of several categories, {kinds}; pick with --category")
        elif chosen and not named <= {NO_CATEGORY}:
            wanted[group] = chosen | {""}
        else:  # a file of nothing but boxes has no rival categories
            wanted[group] = {*named, ""} if counts.total() else {*(chosen or known), "", NO_CATEGORY}
    kept, others = [], Counter[str]()
    # A rectangle that is labelled unlike those around the objects is around something else.
    box_labels = {label.entry.box_label for label in labels if label.entry.has_points} - {""}
    for label in (label for label in labels if _group(label) in wanted):
        is_stray = bool(box_labels) and label.entry.box_label not in {*box_labels, ""}
        if is_stray or label.entry.scheme.category not in wanted[_group(label)]:
            others[label.entry.box_label if is_stray else label.entry.scheme.category] += 1
            label = label._replace(entry=replace(label.entry, points=np.empty((0, 2)), names=(), box=None))
        kept.append(label)
    findings.unused += [f"objects of the category {name!r} are not read: {count:,}" for name, count in others.items()]
    return kept


def _group(label: Label) -> object:
    return label.format.title if label.is_sidecar else label.file


def with_y_axis(labels: list[Label], y_axis: str | None, findings: Findings) -> list[Label]:
    if y_axis not in (None, "down", "up"):
        raise LineamentError(f"y runs 'down' or 'up', not {y_axis!r}")
    kept, doubtful = [], {}
    for label in labels:
        if label.format.name != "wide":
            kept.append(label)
        elif y_axis:
            coordinates = replace(label.format.coordinates, y_up=y_axis == "up")
            kept.append(label._replace(entry=replace(label.entry, coordinates=coordinates)))
        else:
            doubtful[label.file] = (
                f"{label.file}: a plain table cannot tell which way y runs: give --y-axis down if it counts from the"
                " top of the image, as most programs do, or --y-axis up if from the bottom, as tpsDig and geomorph do"
            )
    findings.problems += doubtful.values()
    return kept


def without_placeholders(labels: list[Label], missing: str | Sequence[str] | None, findings: Findings) -> list[Label]:
    """Labels with NaN for the values that stand for no point. Their points are in one order, and equally many."""
    stated = [_pair(text) for text in _listed(missing) if text != "none"]
    indices = [index for index, label in enumerate(labels) if label.entry.has_points and label.entry.checked]
    if not indices:
        return labels
    shapes = np.stack([labels[index].entry.points for index in indices])
    is_absent = np.zeros(shapes.shape[:2], bool)
    for value in stated:
        is_absent |= (shapes == value).all(axis=2)
    # geomorph and others fill a specimen that is still to be done with zeros.
    is_zero = np.isnan(shapes[..., 0]) | (shapes == 0).all(axis=2) | (shapes == -1).all(axis=2)
    is_absent[is_zero.all(axis=1) & ((~np.isnan(shapes[..., 0])).sum(axis=1) > 1)] = True
    shapes[is_absent] = np.nan
    for value in _PLACEHOLDERS if not missing else ():
        if len(places := np.argwhere((shapes == value).all(axis=2))) > 1 or _is_apart(shapes, places, value):
            entry, point, text = labels[indices[places[0, 0]]].entry, places[0, 1], "{},{}".format(*value)
            called = repr(entry.names[point]) if entry.names else f"{point} (counted from 0)"
            more = f", as are {len(places) - 1:,} more" * (len(places) > 1)
            findings.problems.append(
                f"{entry.source}: point {called} is at {text}{more}."
                f" Is it missing? If so, give --missing {text}, and if it is real, --missing none"
            )
    labels = list(labels)
    for row in np.flatnonzero(is_absent.any(axis=1)):
        labels[indices[row]] = labels[indices[row]]._replace(
            entry=replace(labels[indices[row]].entry, points=shapes[row])
        )
    return labels


def _pair(text: str) -> tuple[float, float]:
    try:
        x, y = map(float, text.split(","))
    except (ValueError, AttributeError):
        raise LineamentError(
            f"what stands for a missing point is like '0,0' or '-1,-1', or 'none', not {text!r}"
        ) from None
    return x, y


def _is_apart(shapes: np.ndarray, places: np.ndarray, value: tuple[int, int]) -> bool:
    if not len(places):
        return False
    others = np.delete(shapes, places[0, 0], axis=0)
    others = others[~np.isnan(others[:, places[0, 1], 0])]
    distances = np.linalg.norm(others[:, places[0, 1]] - value, axis=1)
    return len(others) > 1 and bool((distances > _APART * size_of(others)).all())
