"""Processes that take work off the threads of a long run, since about a third of a fit holds the GIL."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar

Work = TypeVar("Work")
Done = TypeVar("Done")

_BROKEN = OSError, EOFError, ValueError, pickle.PickleError


class Assistants(Generic[Work, Done]):
    """Calls a function in an idle process, or here if there is none. So work never waits for a process to start.

    Unlike those of `multiprocessing`, the processes do not import the user's script, and end when this one is killed.
    """

    def __init__(self, function: Callable[[Work], Done]) -> None:
        self._function = function
        self._idle: SimpleQueue[subprocess.Popen] = SimpleQueue()
        self._hired: list[tuple[subprocess.Popen, threading.Thread]] = []

    def __len__(self) -> int:
        return len(self._hired)

    def hire(self, count: int, practice: Work) -> None:
        """Start processes, each of which takes work once it has done `practice`."""
        if getattr(sys, "frozen", False):  # the executable is an application, not Python
            return
        command = sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        for _ in range(count):
            pipe = subprocess.PIPE
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment)
            trainer = threading.Thread(target=self._train, args=(process, practice))
            self._hired.append((process, trainer))
            trainer.start()

    def __call__(self, work: Work) -> Done:
        # A process that fails is dropped. Its work is done here, which raises the error if there is one.
        with suppress(Empty, *_BROKEN):
            return self._ask(self._idle.get_nowait(), work)
        return self._function(work)

    def close(self) -> None:
        for process, trainer in self._hired:
            with suppress(OSError), process:
                process.kill()
                trainer.join()

    def _train(self, process: subprocess.Popen, practice: Work) -> None:
        with suppress(*_BROKEN):
            _send(self._function, process.stdin)
            self._ask(process, practice)

    def _ask(self, process: subprocess.Popen, work: Work) -> Done:
        _send(work, process.stdin)
        assert process.stdout
        done = pickle.load(process.stdout)
        self._idle.put(process)
        return done


def serve() -> None:
    """Read a function, and answer with its result for each value that follows, until the pipe closes."""
    function = pickle.load(sys.stdin.buffer)
    while True:
        _send(function(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)


def _send(value: object, pipe: Any) -> None:
    pipe.write(pickle.dumps(value))
    pipe.flush()
