"""Putting the named points of many objects in one order."""

from collections import Counter
from collections.abc import Sequence

from lineament.dataset import MAX_POINTS
from lineament.errors import LineamentError
from lineament.formats.base import Entry, numbered
from lineament.formats.dlib import without_ranks
from lineament.formats.paths import natural_key

_RARE = 0.05  # a name on no more than this share of objects, in place of a usual one, is a slip


def common_order(entries: Sequence[Entry], wanted: Sequence[str]) -> list[str]:
    """The names of the points in order: those that a file declares, or else all that occur, sorted naturally."""
    named = [entry for entry in entries if entry.names]
    uses = Counter(name for entry in named for name in entry.names)
    if len(uses) > MAX_POINTS:
        raise LineamentError(f"{named[0].source}: {len(uses):,} point names are more than the limit of {MAX_POINTS:,}")
    if declared := Counter(tuple(entry.names) for entry in named if entry.ordered):
        return list(declared.most_common(1)[0][0])
    usual = {name for name, times in uses.items() if times > len(named) / 2}
    rare = {name for name, times in uses.items() if times <= max(1, _RARE * len(named))} - usual
    if len(named) > 2 and not wanted:  # pins name whichever few points they like
        for entry in named:
            if usual - set(entry.names):
                for name in rare.intersection(entry.names):
                    del uses[name]
    return sorted(uses, key=natural_key)


def places(order: Sequence[str], wanted: Sequence[str]) -> tuple[list[str], list[str]]:
    """The file's name for each point of the set, and the names that the set has, which are none if they only count.

    With the names that a model has, its order is taken.
    """
    names = without_ranks(order)
    written = {_plain(name): label for name, label in zip(names, order, strict=True)}
    for keys in (list(map(_plain, wanted)), numbered(len(wanted))):
        if wanted and written.keys() <= set(keys):
            order, names = [written.get(key, f"\0{key}") for key in keys], list(wanted)
            break
    else:
        if order and wanted and written.keys() & set(wanted) and list(wanted) != numbered(len(wanted)):
            unknown = next(name for name in names if name not in wanted)
            raise LineamentError(f"the labels have a point {unknown!r}, and the model has none of that name")
    return list(order), [] if list(map(_plain, names)) == numbered(len(names)) else names


def _plain(name: str) -> str:
    return str(int(name)) if name.isdecimal() else name
