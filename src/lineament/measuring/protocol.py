"""What a study measures, as the user words it: in a file, in options or in keywords."""

import itertools
import os
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from lineament.dataset import point_index
from lineament.errors import LineamentError
from lineament.measuring.measures import OF_MEASURES, Measure

Points: TypeAlias = str | Iterable[int | str]
"""Names, or numbers from 0, in a sequence or between commas. `A..B` is every point from A to B."""

COUNTS = {"distance": (2, 2), "angle": (3, 4), "area": (3, None), "length": (2, None)}
"""The fewest and the most points of each kind of measure."""
KINDS = (*COUNTS, *OF_MEASURES)
CENTROID_SIZE, CURVES = "centroid_size", "curves"
_OWN_COLUMN = re.compile(
    r"image|frame|time|object|mirrored|scale|centroid_size|status|confidence|specimen|group|procrustes_distance|asymmetry"
    r"|((a?symmetric_)?[uv]|estimated)(_\d+)?|pc_\d+"
)


@dataclass
class Protocol:
    definitions: list[tuple[str, str, Points]] = field(default_factory=list)
    """The kind, name and points of each measure."""
    slide: list[Points] = field(default_factory=list)
    pairs: list[Points] = field(default_factory=list)

    @staticmethod
    def read(path: str | os.PathLike[str]) -> "Protocol":
        """A TOML file with a table for each kind of measure, and the lists `slide` and `pairs`."""
        try:
            content: dict[str, Any] = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise LineamentError(f"{path}: {error.strerror}") from None
        except ValueError as error:
            raise LineamentError(f"{path}: not a TOML file in UTF-8: {error}") from None
        protocol = Protocol(slide=content.pop("slide", []), pairs=content.pop("pairs", []))
        if not (isinstance(protocol.slide, list) and isinstance(protocol.pairs, list)):
            raise LineamentError(f'{path}: slide and pairs are lists, such as ["0..5", "6..9"]')
        for kind, measures in content.items():
            if kind not in KINDS or not isinstance(measures, dict):
                raise LineamentError(f"{path}: {kind!r} is none of the tables [{'], ['.join(KINDS)}]")
            if misplaced := measures.keys() & {"slide", "pairs"}:
                raise LineamentError(f"{path}: put {min(misplaced)} at the top, before any [table]")
            protocol.add(kind, measures)
        return protocol

    def add(self, kind: str, measures: Mapping[str, Points] | None) -> None:
        if not isinstance(measures, Mapping | None):
            raise LineamentError(f"each {kind} has a name, as in {{'name': points}}, and {measures!r} has none")
        self.definitions += [(kind, str(name), points) for name, points in (measures or {}).items()]

    def extend(
        self, measures: Sequence[Mapping[str, Points] | None], slide: Iterable[Points], pairs: Iterable[Points]
    ) -> None:
        """Add measures of each of `KINDS`, outlines and pairs."""
        for kind, named in zip(KINDS, measures, strict=True):
            self.add(kind, named)
        self.slide += [slide] if isinstance(slide, str) else slide
        self.pairs += [pairs] if isinstance(pairs, str) else pairs

    def adopt(self, curves: Sequence[int], twins: Sequence[int], count: int) -> None:
        """Take the lengths of the last points' curves for the word `curves`, and the twins if no pair is given."""
        if any(isinstance(curve, str) and curve == CURVES for curve in self.slide):
            if not curves:
                raise LineamentError("the labels have no curves, so list the points of each outline, as in 3..9")
            ends = count - sum(curves) + np.cumsum([0, *curves])
            self.slide = [curve for curve in self.slide if not (isinstance(curve, str) and curve == CURVES)]
            self.slide += [range(start, stop) for start, stop in itertools.pairwise(ends) if stop - start > 2]
        if not self.pairs:
            self.pairs = [(point, twin) for point, twin in enumerate(twins) if point < twin]

    def measures(self, names: Sequence[str], count: int) -> list[Measure]:
        """Centroid size, the measures of points, and then the measures of those."""
        known = {CENTROID_SIZE: Measure(CENTROID_SIZE, "centroid size", tuple(range(count)))}
        for kind, name, given in sorted(self.definitions, key=lambda definition: definition[0] in OF_MEASURES):
            what, ends = f"the {kind} {name}", [other + end for other in known for end in ("", "_low", "_high")]
            if not name or _OWN_COLUMN.fullmatch(name) or {name, f"{name}_low", f"{name}_high"}.intersection(ends):
                raise LineamentError(f"{what}: another column has that name, so choose another")
            known[name] = (
                _of_measures(name, kind, given, known)
                if kind in OF_MEASURES
                else _of_points(name, kind, _points(what, given, names, count))
            )
        return list(known.values())

    def sliders(self, names: Sequence[str], count: int) -> np.ndarray:
        """(sliders, 3): the point before each one that slides, itself, and the point after it."""
        sliders: list[tuple[int, int, int]] = []
        for given in self.slide:
            curve = _points(f"the outline {given}", given, names, count)
            curve += curve[1:2] if len(curve) > 3 and curve[0] == curve[-1] else []
            if len(set(curve)) < 3:
                raise LineamentError(f"the outline {given}: points slide between its ends, so it has at least 3")
            sliders += zip(curve, curve[1:], curve[2:], strict=False)
        if len({point for _, point, _ in sliders}) < len(sliders):
            raise LineamentError("a point slides along one outline only: end the outlines where they meet")
        return np.array(sliders, int).reshape(-1, 3)

    def twins(self, names: Sequence[str], count: int) -> np.ndarray:
        """(n,): each point's mirror image. One that is in no pair lies on the midline."""
        twins = np.arange(count)
        for given in self.pairs:
            pair = _points(f"the pair {given}", given, names, count)
            if len(pair) != 2 or pair[0] == pair[1] or (twins[pair] != pair).any():
                raise LineamentError(f"the pair {given}: a pair is two points that are in no other pair")
            twins[pair] = pair[::-1]
        return twins


def _words(what: str, given: Points) -> list[Any]:
    if isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise LineamentError(f"{what}: expected a list, or text such as 'a,b', not {given!r}")
    return [word.strip() for word in given.split(",")] if isinstance(given, str) else list(given)


def _points(what: str, given: Points, names: Sequence[str], count: int) -> list[int]:
    # Among names that count from 1, the text "0" must not pass for the first point.
    takes_numbers = not any(name.isdecimal() for name in names)

    def index(word: Any) -> int:
        is_number = takes_numbers and isinstance(word, str) and word.isdecimal()
        return point_index(int(word) if is_number else word, names, count)

    points: list[int] = []
    for word in _words(what, given):
        ends = word.split("..", 1) if isinstance(word, str) and word not in names else [word]
        try:
            first, last = index(ends[0]), index(ends[-1])
        except LineamentError as error:
            raise LineamentError(f"{what}: {error}" + ("" if names else ", counted from 0")) from None
        points += range(first, last + 1) if first <= last else range(first, last - 1, -1)
    return points


def _of_points(name: str, kind: str, points: list[int]) -> Measure:
    fewest, most = COUNTS[kind]
    if not fewest <= len(points) <= (most or len(points)):
        wanted = f"at least {fewest}" if most is None else " or ".join(map(str, range(fewest, most + 1)))
        raise LineamentError(f"the {kind} {name}: it takes {wanted} points, not {len(points)}")
    is_lines = kind == "angle" and len(points) == 4
    if len(set(points)) < fewest or (is_lines and (points[0] == points[1] or points[2] == points[3])):
        raise LineamentError(f"the {kind} {name}: it has one point twice")
    if kind == "angle" and not is_lines:
        points = [points[1], points[0], points[1], points[2]]
    return Measure(name, kind, tuple(points))


def _of_measures(name: str, kind: str, given: Points, known: Mapping[str, Measure]) -> Measure:
    words = _words(what := f"the {kind} {name}", given)
    if len(words) != 2 or not all(isinstance(word, str) and word in known for word in words):
        raise LineamentError(f"{what}: it takes two of the measures {', '.join(known)}, not {given!r}")
    first, second = (known[word] for word in words)
    if kind == "difference" and (first.power, first.in_degrees) != (second.power, second.in_degrees):
        raise LineamentError(f"{what}: {first.name} and {second.name} have different units")
    return Measure(name, kind, first.points + second.points, (first, second))
