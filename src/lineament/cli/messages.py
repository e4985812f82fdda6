"""What commands say. All of it goes to standard error, which leaves standard output to results."""

import errno
import functools
import os
import shutil
import sys
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from lineament.core.progress import Progress
from lineament.errors import LineamentError

INTERRUPTED = 130
BROKEN_PIPE = 141


def say(message: object) -> None:
    sys.stderr.write(f"{message}\n")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def wrote(*paths: object) -> str:
    """The end of a summary."""
    return f". Wrote {' and '.join(map(str, filter(None, paths)))}" if any(paths) else ""


def fail(cause: object, error: BaseException, status: int = 1) -> NoReturn:
    for line in "; ".join([str(cause), *getattr(error, "__notes__", ())]).splitlines():
        say(f"error: {line}")
    raise SystemExit(status)


def in_plain_words(command: Callable[..., None]) -> Callable[..., None]:
    """Make a command tell its warnings, and the failures that are no fault of ours, in a line each."""
    return _told()(command)


@contextmanager
def _told() -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            yield
        sys.stdout.flush()
    except LineamentError as error:
        _drop_unprintable()
        fail(error, error)
    except OSError as error:
        if (_drop_unprintable() and error.errno != errno.ENOSPC) or error.errno in (errno.EPIPE, errno.EBADF):
            fail("the output was closed before the end", error, BROKEN_PIPE)
        fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error, error)
    except MemoryError as error:
        fail("out of memory", error)
    except KeyboardInterrupt as interruption:
        _drop_unprintable()
        fail("interrupted", interruption, INTERRUPTED)


def open_closed_streams() -> None:
    """Stand in for what was closed before the start: messages go nowhere, and printing a result fails."""
    if sys.stdout is None or sys.stdout.closed:
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    if sys.stderr is None:
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")


def _drop_unprintable() -> bool:
    """Whether the standard output is broken. Python would flush it once more as it exits, and print a traceback."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return True
    return False


@contextmanager
def working(*, shown: bool = True) -> Iterator[Progress]:
    """A progress bar for work that runs kernels, and a word on the wait if they have to be compiled."""
    from lineament.core.kernels import compiling

    notice = "Compiling for this machine. That takes a while, and is done only once."
    with progress_bar(shown=shown) as progress, compiling(lambda: say(notice)):
        yield progress


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print columns: the first to the left, and the others to the right."""
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        print(name.ljust(first), *map(str.rjust, cells, others), sep="  ")


def print_facts(facts: Sequence[tuple[str, str]]) -> None:
    """Print each text beside its label."""
    indent = max(len(label) for label, _ in facts) + 2
    width = max(shutil.get_terminal_size((120, 0)).columns - indent, 40)
    for label, text in facts:
        lines = [part for line in text.splitlines() for part in textwrap.wrap(line, width, break_on_hyphens=False)]
        print(label.ljust(indent) + f"\n{' ' * indent}".join(lines))


@contextmanager
def progress_bar(*, shown: bool = True) -> Iterator[Progress]:
    """A bar on a terminal; in a log, a line for each task. A total of 0 means that it is unknown."""
    if not (shown and sys.stderr.isatty()):
        announce = functools.cache(say)
        yield lambda task, done, total: announce(f"{task}...") if shown else None
        return

    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.MofNCompleteColumn(),
        rich.TimeRemainingColumn(),
    )
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    with rich.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        row = bar.add_task("", total=None)

        def show(task: str, done: int, total: int) -> None:
            if task.partition(":")[0] != bar.tasks[0].description.partition(":")[0]:  # what follows is news of it
                bar.reset(row, completed=done)
            bar.update(row, description=task, completed=done, total=total or None)

        yield show
