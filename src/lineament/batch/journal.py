"""The fits that a run has made so far, kept in an SQLite file so that it can be resumed.

An image's key covers all that its fits depend on, so they can serve no other work.
"""

import hashlib
import itertools
import os
import pickle
import sqlite3
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Self

import numpy as np

from lineament import __version__
from lineament.batch.tasks import Outcome, Result, Task, results_of
from lineament.errors import LineamentError
from lineament.fit import Fit
from lineament.model import Model
from lineament.storage.paths import file_of

_FIT_FIELDS = ("points", "covariance", "confidence", "hidden", "mirrored")


class Journal:
    """The folder `OUTPUT.partial`. As a context it is removed at the end, unless the run broke off with some fits."""

    def __init__(self, output: Path, model: Model, *, resume: bool) -> None:
        self.folder = Path(
            f"{output.resolve() if output.name in ('', '..') or output.is_symlink() else output}.partial"
        )
        self.folder.mkdir(parents=True, exist_ok=True)
        count = model.point_count
        self._layout = np.dtype(
            [
                ("points", "<f8", (count, 2)),
                ("covariance", "<f8", (count, 2, 2)),
                ("confidence", "<f8"),
                ("hidden", "?", count),
                ("mirrored", "?"),
                ("scale", "<f8"),  # 0 for none
            ]
        )
        self._resume, self._model = resume, hashlib.sha256(pickle.dumps((__version__, self._layout, model))).digest()
        with self._errors():
            self._database = sqlite3.connect(self.folder / "journal.sqlite", timeout=0, isolation_level=None)
            # With an exclusive lock, the write-ahead log needs no shared memory, and so works on a network's disk.
            self._database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS fits (model BLOB, task BLOB, fits BLOB, PRIMARY KEY (model, task))"
            )
        if resume and not self.holds_fits and self._database.execute("SELECT 1 FROM fits").fetchone():
            self._database.close()
            cause = "that run had another model, or another version of Lineament"
            raise LineamentError(f"{self.folder}: {cause}; use that one, or start again without --resume")
        self._remove("*.partial*")

    @property
    def holds_fits(self) -> bool:
        return bool(self._database.execute("SELECT 1 FROM fits WHERE model = ?", [self._model]).fetchone())

    def through(
        self, tasks: Iterable[Task], run: Callable[[Iterator[Task]], Generator[list[Result], None, None]]
    ) -> Generator[list[Result], None, None]:
        """Yield each task's results: from the journal, or else from `run`, and then also into the journal."""
        behind, ahead = itertools.tee((task, *self._look_up(task)) for task in tasks)
        with self._errors(), closing(run(task for task, _, kept in ahead if not kept)) as fresh:
            for task, key, kept in behind:
                results = results_of(task, self._outcomes(kept)) if kept else next(fresh)
                if not kept and not any(result.error for result in results):  # those are worth another try
                    rows = [(*(getattr(each.fit, name) for name in _FIT_FIELDS), each.scale or 0) for each in results]
                    values = self._model, key, np.array(rows, self._layout).tobytes()
                    self._database.execute("INSERT OR REPLACE INTO fits VALUES (?, ?, ?)", values)
                yield results

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with closing(self._database):
            if error and self.holds_fits:
                error.add_note(f"the fits so far are kept in {self.folder}: add --resume to go on")
                return
        self._remove("journal.sqlite*", "*.partial*")
        with suppress(OSError):  # someone has put a file of their own there
            self.folder.rmdir()

    def _outcomes(self, kept: bytes) -> list[Outcome]:
        return [
            Outcome(Fit(**{name: row[name] for name in _FIT_FIELDS}), "", float(row["scale"]) or None)
            for row in np.frombuffer(kept, self._layout)
        ]

    def _look_up(self, task: Task) -> tuple[bytes, bytes]:
        image, stamp = Path(str(task.image)), None
        with suppress(OSError):
            stamp = (status := file_of(image).stat()).st_size, status.st_mtime_ns
        facts = os.path.abspath(image), stamp, task.hints, task.all, task.everywhere, task.drawing  # noqa: PTH100
        key = hashlib.blake2b(ascii(facts).encode(), digest_size=16).digest()
        if not self._resume or (task.drawing and not task.drawing.exists()):
            return key, b""
        found = self._database.execute(
            "SELECT fits FROM fits WHERE model = ? AND task = ?", [self._model, key]
        ).fetchone()
        return key, found[0] if found else b""

    def _remove(self, *patterns: str) -> None:
        for file in itertools.chain(*map(self.folder.glob, patterns)):
            file.unlink()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            is_busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
            raise LineamentError(
                f"{self.folder}: {'another run is writing this output' if is_busy else error}"
            ) from error
