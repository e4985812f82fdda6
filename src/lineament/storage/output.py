"""The one way of writing: outputs are locked and checked before the work starts, and whole or absent at the end."""

import filecmp
import io
import itertools
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TextIO

from lineament.errors import LineamentError
from lineament.storage.locks import locked
from lineament.storage.receipts import is_untouched, remember

CSV_TEXT: dict[str, Any] = {"encoding": "utf-8", "errors": "surrogateescape", "newline": ""}

# An output replaces unasked only an untouched one of its own kind. Any other word is a kind too.
FITS, MODEL, DRAWING, REPORT = "fits", "model", "drawing", "report"
LABELS = "labels"
"""They may be the only copy of a person's work, so nothing replaces them unasked. They may replace `FITS`."""

_MODEL_START = b'{"__metadata__":{"lineament":'  # after the 8 bytes of the header's length


def labels_from(sources: Iterable[str | os.PathLike[str]], output: Path) -> str:
    """The kind of labels that were made from these files or folders, and that only a rerun from them replaces."""
    folder = output.resolve().parent
    places = (Path(source).resolve() for source in sources)
    ways = {os.path.relpath(place, folder) if place.drive == folder.drive else str(place) for place in places}
    return f"{LABELS} from {sorted(ways)}"


class Outputs(ExitStack):
    """All that one run writes. As a context it holds the locks: `claim` each output, do the work, then write."""

    def __init__(self, inputs: Iterable[str | os.PathLike[str] | None] = (), *, force: bool = False) -> None:
        super().__init__()
        self._inputs, self._force = inputs, force
        self._kinds: dict[Path, str] = {}
        self._files: set[object] = set()
        self._folders: set[object] = set()

    def claim(self, path: Path | None, kind: str, files: Iterable[Path] | None = None) -> None:
        """Lock an output, or refuse it. With `files`, it is a folder, in which those will be written or removed."""
        if path is None or is_stream(path):
            return
        place, is_folder, files = path.resolve(), files is not None, [path] if files is None else list(files)
        folder = place if is_folder else place.parent
        self._folders.update(_key(above) for above in (folder, *folder.parents) if not above.is_file())
        if path.is_dir() and not is_folder:
            raise LineamentError(f"{path}: cannot be written: it is a folder")
        keys = {_key(file): file for file in files}
        if shared := keys.keys() & self._files:
            raise LineamentError(f"{keys[shared.pop()]}: two outputs of this run would be this one file")
        self._files.update(keys)
        if not self._files.isdisjoint(self._folders):
            raise LineamentError(f"{path}: cannot be written: one name would be a file and a folder")
        _check_writable(path, folder)
        # Runs that fill one folder with different files, as the jobs of an array do, take different locks.
        names = [os.path.relpath(file, path) for file in files] if is_folder else [place.name]
        self.enter_context(locked(path, folder, names))
        for file in files:
            if cause := self._objection(file, kind):
                raise LineamentError(f"{file}: {cause}; choose another name, or replace it with --force")
        self._kinds.update(dict.fromkeys([path, *files], kind))

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """Yield an empty file that becomes `path`. If it cannot, the error names where the result is kept."""
        with _told(path), _scratch(path) as temporary:
            yield temporary
        if temporary != path:
            self._settle(temporary, path)

    def write_texts(self, texts: Mapping[Path, str], stale: Iterable[Path] = ()) -> None:
        """Write each of these files, whatever becomes of the others. Then remove those of `stale` that are left."""
        problems = []
        for path, text in texts.items():
            try:
                with self.writing(path) as temporary:
                    temporary.write_text(text, **CSV_TEXT)
            except LineamentError as error:
                problems.append(str(error))
        if problems:
            raise LineamentError("\n".join(problems))
        for path in stale:
            if path not in texts and not self._objection(path, self._kind(path)):
                path.unlink(missing_ok=True)

    @contextmanager
    def growing(self, path: Path, folder: Path | None = None) -> Iterator[Path]:
        """Yield a new file that can be read as it grows, and that becomes `path` at the end.

        What a broken run leaves stays in `folder`, if one is given. Else it is kept, but replaces no earlier result.
        """
        partial = _free_name(folder / path.name if folder else _target(path), "partial")
        partial.touch(exist_ok=False)
        try:
            yield partial
        except BaseException as error:
            if not holds_data(partial):
                partial.unlink()
            elif not folder:
                # After a failed write the file's end may be torn, and its name should say so.
                if not isinstance(error, OSError) and (not holds_data(path) or filecmp.cmp(partial, path, False)):
                    self._settle(partial, path)
                error.add_note(f"what was done is in {partial if partial.exists() else path}")
            raise
        self._settle(partial, path)

    @contextmanager
    def table(self, path: Path | None, folder: Path | None = None) -> Iterator[TextIO]:
        """A `growing` file that is open for CSV text, or a device, or with no path the standard output."""
        if path is None:
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(**CSV_TEXT)
            yield sys.stdout
        else:
            with (
                nullcontext(path) if is_stream(path) else self.growing(path, folder) as place,
                place.open("w", **CSV_TEXT) as file,
            ):
                yield file

    def _kind(self, path: Path) -> str:
        return self._kinds[next(place for place in (path, *path.parents) if place in self._kinds)]

    def _objection(self, path: Path, kind: str) -> str:
        """Why the file at `path` must stay, if it must."""
        if self._force or not path.is_file():
            return ""
        if _key(path) in self._input_keys:
            return "this is one of the inputs"
        if not path.stat().st_mode & 0o222:
            return "this file is read-only"
        if not holds_data(path) or is_untouched(path, kind) or (kind.startswith(LABELS) and is_untouched(path, FITS)):
            return ""
        if kind == MODEL:  # nobody edits one, so a model is its own proof
            with path.open("rb") as file:
                return "" if _MODEL_START in file.read(8 + len(_MODEL_START)) else "this is no earlier model"
        if kind == FITS or kind.startswith(LABELS):
            return "this may hold labels, corrections or other work, as it is no untouched output of this command"
        return f"this is no earlier {kind}, or it has been changed"

    @cached_property
    def _input_keys(self) -> set[object]:
        return {_key(path) for path in self._inputs if path is not None}

    def _settle(self, result: Path, path: Path) -> None:
        """The last step. The file is judged again, as a person may have saved it during the run."""
        kind = self._kind(path)
        try:
            if kind not in (LABELS, MODEL):
                remember(result, kind)
            if not (cause := self._objection(path, kind)):
                return _replace(result, path)
        except OSError as error:
            cause = f"cannot be written: {error.strerror or error}"
        with suppress(OSError):
            result = result.rename(_free_name(_target(path), "new"))
        raise LineamentError(f"{path}: {cause}; the result is kept in {result}")


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty file beside `path`, with the same extension, that takes its place if the block succeeds.

    Missing folders are made. A file that is replaced keeps its permissions, and a link keeps pointing at it.
    A device or a pipe cannot be replaced, so it is yielded itself.
    """
    if (path := Path(path)).is_dir():
        raise LineamentError(f"{path}: cannot be written: it is a folder")
    with _told(path), _scratch(path) as temporary:
        yield temporary
        if temporary != path:
            _replace(temporary, path)


@contextmanager
def _scratch(path: Path) -> Iterator[Path]:
    if is_stream(path):
        yield path
        return
    temporary = path.resolve().with_name(f".lineament-{secrets.token_hex(6)}{path.suffix}")
    temporary.parent.mkdir(parents=True, exist_ok=True)
    temporary.touch(exist_ok=False)
    try:
        yield temporary
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise


def _replace(result: Path, path: Path) -> None:
    with result.open("rb+") as file:
        os.fsync(file.fileno())
    with suppress(OSError):  # there is no earlier file, or the disk has no permissions
        shutil.copymode(path, result)
    result.replace(path.resolve())


@contextmanager
def _told(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"{error.filename} is not a folder" if isinstance(error, FileExistsError) else error.strerror or error
        raise LineamentError(f"{path}: cannot be written: {cause}") from error


def _target(path: Path) -> Path:
    return path.resolve() if path.is_symlink() else path


def _free_name(path: Path, word: str) -> Path:
    names = (f"{path.stem}.{word}{f'-{number}' if number > 1 else ''}{path.suffix}" for number in itertools.count(1))
    return next(file for name in names if not (file := path.with_name(name)).exists())


def _key(path: str | os.PathLike[str]) -> object:
    """What a file has in common with its links and other spellings."""
    if os.path.isfile(path) and (status := os.stat(path)).st_ino:  # noqa: PTH113, PTH116
        return status.st_dev, status.st_ino
    return os.path.realpath(path).casefold()


def _check_writable(path: Path, folder: Path) -> None:
    """Fail now, and leave no trace, if a file cannot be made in `folder`."""
    nearest = next(place for place in (folder, *folder.parents) if place.exists())
    if not nearest.is_dir():
        raise LineamentError(f"{path}: cannot be written: {nearest} is not a folder")
    with _told(path):
        tempfile.TemporaryFile(dir=nearest).close()


def is_stream(path: Path) -> bool:
    """Whether this is a device or a pipe."""
    return path.exists() and not path.is_file() and not path.is_dir()


def holds_data(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0
