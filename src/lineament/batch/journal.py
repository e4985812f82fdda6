"""The fits that a run has made so far, kept on disk so that it can be resumed.

A journal is a line that identifies the model, then a record for each image: a key, a length, a checksum
and the fits' exact numbers. The key covers all that the fits depend on, so a record can serve no other work.
"""

import hashlib
import os
import pickle
import struct
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from importlib.metadata import distributions
from itertools import tee
from pathlib import Path

import numpy as np

from lineament.batch.tasks import Result, Task, results_of
from lineament.errors import LineamentError
from lineament.model import Fit, Model

_HEAD = struct.Struct("<16sII")


class Journal:
    def __init__(self, path: Path, model: Model, *, resume: bool) -> None:
        """Start a journal, or with `resume` take up the one at `path`, which must be of the same model."""
        self.path = path
        versions = [package.version for package in distributions(name="lineament")]
        self._title = f"lineament journal {hashlib.sha256(pickle.dumps((versions, model))).hexdigest()}\n".encode()
        self._layout = np.dtype(
            [
                ("points", "<f8", (model.point_count, 2)),
                ("covariance", "<f8", (model.point_count, 2, 2)),
                ("confidence", "<f8"),
                ("hidden", "?", (model.point_count,)),
            ]
        )
        self._places: dict[bytes, tuple[int, int]] = {}
        if self.holds_fits and self._is_ours():
            places = self._index()  # kept in any case, for the user who forgot to resume
            self._places = places if resume else {}
        elif self.holds_fits and resume:
            cause = "that run had another model, or another version of Lineament"
            raise LineamentError(f"{path.parent}: {cause}; use that one, or start again without --resume")
        else:
            path.unlink(missing_ok=True)
            path.write_bytes(self._title)

    @property
    def holds_fits(self) -> bool:
        return self.path.exists() and self.path.stat().st_size > len(self._title)

    def through(
        self, tasks: Iterable[Task], run: Callable[[Iterator[Task]], Generator[list[Result], None, None]]
    ) -> Generator[list[Result], None, None]:
        """Yield each task's results: from the journal, or else from `run`, and then also into the journal."""
        behind, ahead = tee((task, *self._look_up(task)) for task in tasks)
        with (
            self.path.open("rb") as earlier,
            self.path.open("ab", buffering=0) as later,
            closing(run(task for task, _, place in ahead if not place)) as fresh,
        ):
            for task, key, place in behind:
                if place:
                    earlier.seek(place[0])
                    results = results_of(task, [(fit, "") for fit in self._unpack(earlier.read(place[1]))])
                else:
                    results = next(fresh)
                    if not any(result.error for result in results):  # those are worth another try
                        body = self._pack([result.fit for result in results])
                        later.write(_HEAD.pack(key, len(body), zlib.crc32(key + body)) + body)
                yield results

    def _is_ours(self) -> bool:
        with self.path.open("rb") as file:
            return file.read(len(self._title)) == self._title

    def _index(self) -> dict[bytes, tuple[int, int]]:
        """Where each whole record lies. What a kill left unfinished is cut off."""
        places = {}
        with self.path.open("rb+") as file:
            end, size = file.seek(len(self._title)), self.path.stat().st_size
            while end + _HEAD.size <= size:
                key, length, checksum = _HEAD.unpack(file.read(_HEAD.size))
                if length > size - end or zlib.crc32(key + file.read(length)) != checksum:
                    break
                places[key] = end + _HEAD.size, length
                end = file.tell()
            file.truncate(end)
        return places

    def _look_up(self, task: Task) -> tuple[bytes, tuple[int, int] | None]:
        assert isinstance(task.image, Path)
        stamp = None
        with suppress(OSError):
            status = task.image.stat()
            stamp = status.st_size, status.st_mtime_ns
        facts = os.path.abspath(task.image), stamp, task.hints, task.all, task.drawing  # noqa: PTH100
        key = hashlib.blake2b(self._title + ascii(facts).encode(), digest_size=16).digest()
        place = self._places.get(key)
        return key, None if place and task.drawing and not task.drawing.exists() else place

    def _pack(self, fits: list[Fit]) -> bytes:
        rows = [(fit.points, fit.covariance, fit.confidence, fit.hidden) for fit in fits]
        return np.array(rows, self._layout).tobytes()

    def _unpack(self, body: bytes) -> list[Fit]:
        rows = np.frombuffer(body, self._layout)
        return [Fit(row["points"], row["covariance"], float(row["confidence"]), row["hidden"]) for row in rows]
