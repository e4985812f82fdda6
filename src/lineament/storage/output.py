"""Outputs: checked before the work starts, and whole or absent at the end."""

import io
import itertools
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, TextIO

from lineament.errors import LineamentError

CSV_TEXT: dict[str, Any] = {"encoding": "utf-8", "errors": "surrogateescape", "newline": ""}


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
        if is_stream(given):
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


def check_writable(path: Path | None, *, is_folder: bool = False) -> None:
    """Fail now, and leave no trace, if writing to `path` would fail after the work is done."""
    if path is None:
        return
    if path.is_dir() and not is_folder:
        raise LineamentError(f"{path}: cannot be written: it is a folder")
    if not is_stream(path):
        place = path.resolve()
        nearest = next(folder for folder in [*[place] * is_folder, *place.parents] if folder.exists())
        if not nearest.is_dir():
            raise LineamentError(f"{path}: cannot be written: {nearest} is not a folder")
        try:
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise LineamentError(f"{path}: cannot be written: {error.strerror}") from error


def is_stream(path: Path) -> bool:
    """Whether this is a device or a pipe."""
    return path.exists() and not path.is_file() and not path.is_dir()


def holds_data(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


@contextmanager
def growing(path: Path, folder: Path | None = None) -> Iterator[Path]:
    """Yield a new file that can be read as it grows, and that becomes `path` at the end.

    What a broken run leaves stays in `folder`, if one is given. Else it is kept, but replaces no earlier result.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    names = (f"{path.stem}.partial{f'-{number}' if number > 1 else ''}{path.suffix}" for number in itertools.count(1))
    partial = next(file for name in names if not (file := (folder or path.parent) / name).exists())
    partial.touch(exist_ok=False)

    def settle() -> Path:
        with atomic_write(path) as temporary:
            shutil.move(partial, temporary)
        return path

    try:
        yield partial
    except BaseException as error:
        if not holds_data(partial):
            partial.unlink()
        elif not folder:
            # After a failed write the file's end may be torn, and its name should say so.
            kept = partial if holds_data(path) or isinstance(error, OSError) else settle()
            error.add_note(f"what was done is in {kept}")
        raise
    settle()


@contextmanager
def growing_table(path: Path | None, folder: Path | None = None) -> Iterator[TextIO]:
    """A `growing` file that is open for CSV text, or a device, or with no path the standard output."""
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(**CSV_TEXT)
        yield sys.stdout
    else:
        with (
            nullcontext(path) if is_stream(path) else growing(path, folder) as place,
            place.open("w", **CSV_TEXT) as file,
        ):
            yield file
