"""How kernels are compiled: once a machine, without the GIL, and with NaN still NaN."""

import functools
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import is_jitted

from lineament.core import simd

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
_CONSTANTS = int, float, np.ndarray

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
    """A checksum of all that a module's kernels take from other files: code, constants and the checked mode."""
    names = dict(vars(sys.modules[module_name]))
    constants = {name: value for name, value in names.items() if name.isupper() and isinstance(value, _CONSTANTS)}
    checksum = zlib.crc32(Path(simd.__file__).read_bytes() + repr((simd.CHECKED, constants)).encode())
    for name in sorted({value.__module__ for value in names.values() if is_jitted(value)} - {module_name}):
        checksum = zlib.crc32(Path(str(sys.modules[name].__file__)).read_bytes(), checksum ^ _fingerprint(name))
    return checksum


@contextmanager
def compiling(notify: Callable[[], object]) -> Iterator[None]:
    """Call `notify` once if, within this block, a kernel is not in the cache and has to be compiled."""
    once = functools.cache(notify)

    class Listener(event.RecordingListener):
        def on_start(self, started: Any) -> None:
            if started.data["dispatcher"].py_func.__module__.startswith("lineament."):
                once()

    with event.install_listener("numba:compile", Listener()):
        yield


@kernel
def clamp(value: float, low: float, high: float) -> float:
    """The nearest value in a range; `low` for NaN."""
    value = value if value > low else low
    return value if value < high else high
