"""How kernels are compiled: once a machine, without the GIL, and with NaN still NaN."""

import functools
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import is_jitted

from lineament import simd

Function = TypeVar("Function", bound=Callable[..., Any])

# Full fastmath would assume that nothing is NaN, and drop the clamps that keep reads in bounds.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # Otherwise a call goes to whichever copy of a kernel was loaded first, and copies differ in their rounding.
    "forceinline": True,
}

variable = cast(Callable[[int], int], numba.int64)
"""In a kernel, a constant to pass to another kernel, which would else be compiled again for that very number."""


def kernel(function: Function) -> Function:
    """Compile a function of arrays and numbers when it is first called, and keep the result on disk."""
    # Numba names a cache after its function, and misses changes to callees in other files.
    function.__qualname__ += f"_{_fingerprint(function.__module__):08x}"
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # neither the install folder nor the user's cache can be written
        return cast(Function, numba.njit(**_OPTIONS)(function))


@functools.cache
def _fingerprint(module_name: str) -> int:
    """A checksum of the other files whose code a module's kernels may hold."""
    callees = {value.__module__ for value in list(vars(sys.modules[module_name]).values()) if is_jitted(value)}
    checksum = zlib.crc32(Path(simd.__file__).read_bytes())
    for name in sorted(callees - {module_name}):
        checksum = zlib.crc32(Path(str(sys.modules[name].__file__)).read_bytes(), checksum ^ _fingerprint(name))
    return checksum


@contextmanager
def compiling(notify: Callable[[], object]) -> Iterator[None]:
    """Call `notify` once if, within this block, a kernel is not in the cache and has to be compiled."""
    once = functools.cache(notify)

    class Listener(event.Listener):
        def on_start(self, started: Any) -> None:
            if started.data["dispatcher"].py_func.__module__.startswith("lineament."):
                once()

        def on_end(self, ended: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
