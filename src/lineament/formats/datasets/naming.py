"""Putting the named points of many objects in one order."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from lineament.dataset import MAX_POINTS
from lineament.errors import LineamentError
from lineament.formats.common.format import Entry, numbered, plain
from lineament.storage.paths import natural_key

_RARE = 0.02  # a name on no more than this share of objects, beside or in place of the usual ones, is a slip


def with_names(entries: Sequence[Entry], given: Sequence[str]) -> list[Entry]:
    """Entries whose points are only numbered take the names that are given, or those that other entries declare."""
    declared = (entry.names for entry in entries if entry.ordered and not all(map(str.isdecimal, entry.names)))
    if not (names := given or next(declared, ())):
        return list(entries)
    used = {name for entry in entries for name in entry.names}
    first = int(str(len(names)) in used and "0" not in used)  # they count from 1 if they reach their own number
    by_number = {str(number): name for number, name in enumerate(names, first)}
    named = []
    for entry in entries:
        if entry.names and by_number.keys() >= set(entry.names) and set(names).isdisjoint(entry.names):
            entry = replace(entry, names=[by_number[name] for name in entry.names])
        elif given and entry.has_points and not entry.names:
            entry = replace(entry, names=given, ordered=True) if len(entry.points) == len(given) else entry
        named.append(entry)
    if given and not any(entry.names and set(entry.names) <= set(given) for entry in named):
        for entry in (entry for entry in named if entry.has_points):
            has = f"are named {', '.join(entry.names)}" if entry.names else f"number {len(entry.points)}"
            raise LineamentError(f"{len(given)} point names are given, and the labels' points {has}")
    return named


def common_order(entries: Sequence[Entry], wanted: Sequence[str]) -> list[str]:
    """The names of the points in order: those that a file declares, or else all that occur, sorted naturally."""
    named = [entry for entry in entries if entry.names]
    uses = Counter(name for entry in named for name in entry.names)
    if len(uses) > MAX_POINTS:
        raise LineamentError(f"{len(uses):,} point names are more than the limit of {MAX_POINTS:,}")
    if declared := Counter(tuple(entry.names) for entry in named if entry.ordered):
        # Some tools declare only the points that an object has, so a fuller order that is no slip is the true one.
        usual_names, slips = set(declared.most_common(1)[0][0]), max(1, _RARE * len(named)) * (len(named) > 2)
        fuller = (names for names, times in declared.items() if set(names) > usual_names and times > slips)
        longest = max([declared.most_common(1)[0][0], *fuller], key=len)
        return list(longest)
    usual = sum(times > len(named) / 2 for times in uses.values())
    if len(named) > 2 and not wanted:  # pins name whichever few points they like
        rare = {name for name, times in uses.items() if times <= max(1, _RARE * len(named))}
        for name in rare.intersection(name for entry in named if 0 < usual <= len(entry.names) for name in entry.names):
            del uses[name]
    if not wanted and len(kinds := _kinds({frozenset(uses.keys() & entry.names) for entry in named})) > 1:
        one, other = (",".join(sorted(kind, key=natural_key)) for kind in kinds[:2])
        raise LineamentError(f"some objects have the points {one}, and others {other}; pick with --point-names")
    return sorted(uses, key=natural_key)


def _kinds(name_sets: set[frozenset[str]]) -> list[frozenset[str]]:
    """The groups of names that no object links, largest first. An object of one point is too little to tell by."""
    kinds: list[frozenset[str]] = []
    for names in (names for names in name_sets if len(names) > 1):
        linked = [kind for kind in kinds if kind & names]
        kinds = [*(kind for kind in kinds if kind not in linked), names.union(*linked)]
    return sorted(kinds, key=lambda kind: (-len(kind), sorted(kind)))


def for_model(order: Sequence[str], wanted: Sequence[str]) -> tuple[list[str], list[str]]:
    """The labels' name for each point, in the order of a model's names if there are any, and the set's own names.

    Names that only count from 0 are no names.
    """
    names, written = list(order), {plain(name): name for name in order}
    for keys in (list(map(plain, wanted)), numbered(len(wanted))):
        if order and written.keys() <= set(keys):
            order, names = [written.get(key, f"\0{key}") for key in keys], list(wanted)
            break
    else:
        if set(order) & set(wanted) and list(wanted) != numbered(len(wanted)):
            unknown = next(name for name in order if name not in wanted)
            raise LineamentError(f"the labels have a point {unknown!r}, and the model has none of that name")
    return list(order), [] if list(map(plain, names)) == numbered(len(names)) else names
