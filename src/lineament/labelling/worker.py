"""The process that trains and surveys, so that the page never waits for Python's lock."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from lineament.errors import LineamentError

NICENESS = 10


class Worker:
    """Calls functions in one process of low priority. That ends when this one does, even by a kill."""

    def __init__(self) -> None:
        self._context = multiprocessing.get_context("spawn")
        self._far_end, self._lifeline = self._context.Pipe(duplex=False)
        self._executor = self._start()

    def __call__(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self._lifeline.closed:
            raise LineamentError("the program is ending")
        try:
            return self._executor.submit(function, *arguments).result()
        except BrokenExecutor:
            self._executor = self._start()
            raise LineamentError("the training process ended, perhaps for lack of memory") from None

    def close(self) -> None:
        self._lifeline.close()
        self._executor.shutdown()

    def _start(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, self._context, _settle_in, (self._far_end,))


def call_here(function: Callable[..., Any], *arguments: Any) -> Any:
    """What stands in for a `Worker` where waiting does no harm."""
    return function(*arguments)


def _settle_in(lifeline: Connection) -> None:
    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server to handle
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    threading.Thread(target=watch, daemon=True).start()
