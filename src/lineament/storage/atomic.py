"""Files that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lineament.errors import LineamentError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty file beside `path`, with the same extension, that takes its place if the block succeeds.

    Missing folders are made. A file that is replaced keeps its permissions, and a link keeps pointing at it.
    A device or a pipe cannot be replaced, so it is yielded itself.
    """
    given = Path(path)
    try:
        if given.is_dir():
            raise LineamentError(f"{given}: cannot be written: it is a folder")
        if given.exists() and not given.is_file():
            yield given
            return
        target = given.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary = target.with_name(f".lineament-{secrets.token_hex(6)}{given.suffix}")
        temporary.touch(exist_ok=False)
        try:
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            with suppress(OSError):  # there is no earlier file, or the disk has no permissions
                shutil.copymode(target, temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        cause = f"{error.filename} is not a folder" if isinstance(error, FileExistsError) else error.strerror or error
        raise LineamentError(f"{given}: cannot be written: {cause}") from error
