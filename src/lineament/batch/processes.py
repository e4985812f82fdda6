"""Processes that take work off the threads of a long run, since about a third of a fit holds the GIL."""

import signal
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from typing import Any

IDLE_SECONDS = 10
"""A process that gets no work for so long ends, so none outlives a run that was killed."""

_resident: list[Callable[[Any], Any]] = []


class WorkerPool:
    """Calls a function in an idle process, or here if there is none. So work never waits for a process to start."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function, self._idle = function, threading.Semaphore(0)
        self.executor: Any = None

    def start(self, count: int, warm_up: Any) -> None:
        """Start processes, which take work once they have done `warm_up`."""
        from loky import ProcessPoolExecutor  # unlike the standard library's, it does not run the user's script again

        self.executor = ProcessPoolExecutor(
            count, timeout=IDLE_SECONDS, initializer=_settle_in, initargs=[self._function]
        )
        for _ in range(count):
            self.executor.submit(_call, warm_up).add_done_callback(lambda _: self._idle.release())

    def __call__(self, work: Any) -> Any:
        if self._idle.acquire(blocking=False):
            try:
                done = self.executor.submit(_call, work).result()
                self._idle.release()
                return done
            except BrokenExecutor as error:
                warnings.warn(f"a worker process has ended, so threads go on: {error}", stacklevel=1)
        return self._function(work)

    def close(self) -> None:
        if self.executor:
            self.executor.shutdown(kill_workers=True)


def _settle_in(function: Callable[[Any], Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the run to handle
    _resident.append(function)


def _call(work: Any) -> Any:
    return _resident[0](work)
