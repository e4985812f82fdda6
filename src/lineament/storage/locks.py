"""Locks that lie beside an output, where other users and machines see them, and that go with the run."""

import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from lineament.errors import LineamentError


@contextmanager
def locked(output: Path, folder: Path, names: Iterable[str]) -> Iterator[None]:
    """Keep other runs from this set of names in `folder`. Folders that are made for it go too, if they stay empty."""
    from filelock import FileLock, Timeout

    file = folder / f".lineament-{zlib.crc32(ascii(sorted(names)).casefold().encode()):08x}.lock"
    with ExitStack() as stack:
        for missing in reversed([place for place in (folder, *folder.parents) if not place.exists()]):
            missing.mkdir(exist_ok=True)
            stack.callback(_tidy, missing)
        lock = FileLock(file, timeout=0, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            raise LineamentError(f"{output}: another run is writing this output") from None
        try:
            yield
        finally:
            _tidy(file)  # while it is held, or another run could lock it as it goes
            lock.release()
            if os.name == "nt":  # which removes no open file
                _tidy(file)


def _tidy(path: Path) -> None:
    with suppress(OSError):
        path.rmdir() if path.is_dir() else path.unlink()
