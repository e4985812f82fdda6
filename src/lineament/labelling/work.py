"""One labelling job: its images, its scheme of points, and what has been done to each image."""

import os
import threading
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from filelock import FileLock, Timeout

from lineament.dataset import Sample
from lineament.errors import LineamentError
from lineament.labelling.documents import Annotation, Document, Object, Scheme, Settings
from lineament.labelling.store import Store
from lineament.storage.paths import natural_key

Kind = TypeVar("Kind", bound=Document)
State = Literal["new", "proposed", "labelled", "started", "incomplete", "checked", "skipped"]
"""`proposed` and `labelled` came from a file, and `incomplete` lacks a point that was added to the scheme."""
IMPORTED, OURSELVES = "imported", "lineament"
"""The writers that are not a tab of the page."""


class Summary(NamedTuple):
    """What is kept in memory of an annotation."""

    revision: int = 0
    state: State = "new"
    objects: int = 0
    checked: int = 0
    labelled: tuple[str, ...] = ()
    """The points that some checked object has or, if none is checked, that any has."""
    marked: frozenset[str] = frozenset()
    """The points that every object has, or is said to lack."""
    checksum: int = 0
    """Of the checked objects."""
    trial: tuple[float, float] | None = None
    """For an accepted proposal: the risk that it was given, and the correction that it took."""

    @staticmethod
    def of(annotation: Annotation, revision: int, writer: str) -> "Summary":
        objects = annotation.objects
        checked = [each for each in objects if each.checked]
        state: State = "started"
        if annotation.verdict == "skipped":
            state = "skipped"
        elif annotation.verdict == "accepted" and len(checked) == len(objects):
            state = "checked"
        elif writer == IMPORTED:
            is_bare = not all(each.marks for each in objects) or not objects  # a box is no label
            state = "new" if is_bare else "labelled" if len(checked) == len(objects) else "proposed"
        places = [(id, m.at, m.hidden) for each in checked for id, m in each.settled.items() if m.at and not m.missing]
        labelled = tuple(
            {id for each in checked or objects for id, m in each.settled.items() if m.at and not m.missing}
        )
        marked = frozenset.intersection(*(frozenset(each.settled) for each in objects)) if objects else frozenset()
        checksum = zlib.crc32(repr(sorted(places)).encode())
        trial = (annotation.shown.risk, annotation.correction) if annotation.shown and state == "checked" else None
        return Summary(revision, state, len(objects), len(checked), labelled, marked, checksum, trial)


UNTOUCHED = Summary()


class Work:
    """Kept in a folder of its own, which one program at a time may open. Threads may share it."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder.resolve()
        self.scheme, self.settings = Scheme(), Settings()
        self.images: dict[int, Path] = {}
        """By id, in the order of their names: those that have been added since it was opened, or ever worked on."""
        self._ids: frozenset[str] = frozenset()
        self._summaries: dict[int, Summary] = {}
        self._lock = threading.RLock()
        with ExitStack() as held:
            try:
                held.enter_context(FileLock(folder / "lock", timeout=0, thread_local=False))
            except Timeout:
                raise LineamentError(f"{folder}: this work is open in another `lineament label`") from None
            self.store = held.enter_context(closing(Store(folder / "work.sqlite")))
            for key in self.store.keys():  # noqa: SIM118
                self._remember(key)
            self.add_images(())
            self._held = held.pop_all()

    def __enter__(self) -> "Work":
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def add_images(self, places: Iterable[str]) -> list[int]:
        """The ids of images, given as `identity` spells them. They are kept by the way to them from the work."""
        ways = [self._way_to(place) for place in places]
        stored = self.store.images(ways)
        ids = {way: id for id, way in stored.items()}
        added = [ids[way] for way in ways]
        paths = {
            id: os.path.normpath(os.path.join(self.folder, os.fsdecode(stored[id])))  # noqa: PTH118
            for id in {*self.images, *self._summaries, *added}
        }
        self.images = {id: Path(paths[id]) for id in sorted(paths, key=lambda id: natural_key(paths[id]))}
        return added

    def read(self, key: str, kind: type[Kind]) -> Kind:
        return kind.model_validate_json(self.store.read(key).body)

    def recall(self, key: str, kind: type[Kind]) -> Kind | None:
        return self.read(key, kind) if self.store.read(key).revision else None

    def write(
        self, documents: Mapping[str, Document], writer: str = OURSELVES, base: int | None = None
    ) -> dict[str, int]:
        """As `Store.write`. Return the new revisions."""
        bodies = {key: document.model_dump_json(exclude_defaults=True) for key, document in documents.items()}
        with self._lock:
            self.store.write(bodies, writer, base)
            return {key: self._remember(key) for key in documents}

    def annotation(self, image: int) -> Annotation:
        return self.read(key_of(image), Annotation)

    def summary(self, image: int) -> Summary:
        return self._summaries.get(image, UNTOUCHED)

    def state(self, image: int) -> State:
        summary = self.summary(image)
        is_whole = summary.state not in ("checked", "labelled") or not summary.objects or self._ids <= summary.marked
        return summary.state if is_whole else "incomplete"

    def states(self) -> dict[int, State]:
        untouched: dict[int, State] = dict.fromkeys(self.images, "new")
        return untouched | {image: self.state(image) for image in self._summaries.copy()}

    def checked(self) -> dict[int, Summary]:
        """The images that have checked objects."""
        return {image: summary for image, summary in self._summaries.copy().items() if summary.checked}

    def pending(self) -> list[int]:
        """The images that the user has neither accepted as they are now, nor skipped."""
        return [image for image, state in self.states().items() if state not in ("checked", "skipped")]

    def has_several(self) -> bool:
        """Whether any checked image holds more than one object."""
        return any(summary.checked > 1 for summary in self.checked().values())

    def label_counts(self, images: Iterable[int]) -> dict[str, int]:
        """For each point that any of these images has, in the scheme's order, the number of them that do."""
        counts = Counter(id for image in images for id in self.summary(image).labelled)
        return {id: counts[id] for id in self.scheme.ids if counts[id]}

    def sample(self, image: int, each: Object, ids: Sequence[str], scale: float | None = None) -> Sample:
        hidden = np.array([id in each.marks and each.marks[id].hidden for id in ids])
        path, points = self.images[image], each.points(ids, held=each.checked)
        name = os.fsencode(path.name).decode(errors="replace")
        return Sample(path, points, each.box, hidden, scale, name, each.checked, each.specimen)

    def _remember(self, key: str) -> int:
        revision, writer, body = self.store.read(key)
        if key == "scheme":
            self.scheme = Scheme.model_validate_json(body)
            self._ids = frozenset(self.scheme.ids)
        elif key == "settings":
            self.settings = Settings.model_validate_json(body)
        elif key.startswith("images/"):
            summary = Summary.of(Annotation.model_validate_json(body), revision, writer)
            self._summaries[int(key.removeprefix("images/"))] = summary
        return revision

    def _way_to(self, place: str) -> bytes:
        """Relative, so that the work and its images can move together, and the same on every system."""
        with suppress(ValueError):  # it is on another drive
            place = os.path.relpath(place, self.folder)
        return os.fsencode(place.replace(os.sep, "/"))


def key_of(image: int) -> str:
    return f"images/{image}"
