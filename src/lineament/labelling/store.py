"""The work on disk: an SQLite file of image paths and JSON documents. Each write is durable when it returns."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from lineament.errors import LineamentError

FORMAT_VERSION = 1
"""A change to the tables or to `documents` needs a new one, and a step here that brings older work up to it."""
TABLES = f"""
BEGIN;
CREATE TABLE images (id INTEGER PRIMARY KEY, path BLOB UNIQUE NOT NULL);
CREATE TABLE documents (key TEXT PRIMARY KEY, revision INTEGER NOT NULL, writer TEXT NOT NULL, body TEXT NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class ConflictError(LineamentError):
    """Someone else has changed a document since its writer read it."""


class StoreError(LineamentError):
    """The work cannot be read or written just now, as when the disk is full."""


class Row(NamedTuple):
    revision: int = 0
    writer: str = ""
    body: str = "{}"


class Store:
    """Threads may share it."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.RLock()
        with self._plain_errors():
            self._database = sqlite3.connect(path, check_same_thread=False)
            (version,) = self._database.execute("PRAGMA user_version").fetchone()
            if not version:
                self._database.executescript(TABLES)
        if version > FORMAT_VERSION:
            self.close()
            raise LineamentError(f"{path}: this work is from a later version of Lineament; upgrade to open it")

    def images(self, more: Iterable[bytes] = ()) -> dict[int, bytes]:
        """Every image's path by its id, with those that are new added. Paths are bytes, as not all are Unicode."""
        with self._transaction() as database:
            database.executemany("INSERT OR IGNORE INTO images (path) VALUES (?)", ((path,) for path in more))
            return dict(database.execute("SELECT id, path FROM images"))

    def keys(self) -> list[str]:
        """In the order in which they were last written."""
        with self._transaction() as database:
            return [key for (key,) in database.execute("SELECT key FROM documents ORDER BY rowid")]

    def read(self, key: str) -> Row:
        with self._transaction() as database:
            row = database.execute("SELECT revision, writer, body FROM documents WHERE key = ?", (key,)).fetchone()
        return Row(*row or ())

    def write(self, bodies: Mapping[str, str], writer: str, base: int | None = None) -> None:
        """Replace documents, all or none. With `base`, only if each is still at that revision or is the writer's own.

        A writer may follow itself because the answer to its last write may have been lost.
        """
        with self._transaction() as database:
            for key, body in bodies.items():
                found = database.execute("SELECT revision, writer FROM documents WHERE key = ?", (key,)).fetchone()
                revision, last_writer = found or (0, "")
                if base not in (None, revision) and last_writer != writer:
                    raise ConflictError("this was changed in another tab")
                database.execute("REPLACE INTO documents VALUES (?, ?, ?, ?)", (key, revision + 1, writer, body))

    def edits(self, *others: str) -> int:
        """A count that grows with every write by anyone but these `others`."""
        with self._transaction() as database:
            rows = database.execute("SELECT writer, sum(revision) FROM documents GROUP BY writer")
            return sum(count for writer, count in rows if writer not in others)

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._plain_errors(), self._database:
            yield self._database

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise StoreError(f"{self._path}: {error}") from error
