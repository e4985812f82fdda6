"""Immutable values that a model file can hold."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any, ClassVar, Literal, get_args, get_origin

import numpy as np
from numpy.typing import DTypeLike

from lineament.errors import LineamentError


class Record:
    """The base of frozen dataclasses whose fields are arrays, numbers, strings, None, records, or tuples of those.

    A model file names a record by its class and its fields by theirs, so renaming either changes the file format.
    Arrays become read-only and contiguous, and must be finite. A record or a choice must be of its field's type.
    """

    kinds: ClassVar[dict[str, type["Record"]]] = {}
    """All that a model file may hold. A program's own subclasses are not among them."""

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("lineament."):
            Record.kinds[cls.__name__] = cls

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):  # type: ignore[arg-type]
            vars(self)[field.name] = self._frozen(field.name, getattr(self, field.name), field.type)
        self.check()

    def check(self) -> None:
        """Refuse, with `require` and `require_array`, all that could make a kernel read out of bounds or run on."""

    def check_points(self, count: int, modes: int) -> None:
        """Refuse a shape model that has this many points and modes, if it does not suit this record."""

    def fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}  # type: ignore[arg-type]

    def descendants(self) -> Iterator["Record"]:
        """The records that this one holds, however deep."""
        for value in self.fields().values():
            for item in value if isinstance(value, tuple) else [value]:
                if isinstance(item, Record):
                    yield from (item, *item.descendants())

    def require(self, condition: object, what: str) -> None:
        if not condition:
            raise LineamentError(f"damaged model: {type(self).__name__} needs {what}")

    def require_array(self, name: str, dtype: DTypeLike, *shape: int | None) -> tuple[int, ...]:
        """The shape of an array field, which must have this type and shape. None stands for any length."""
        array = getattr(self, name)
        suits = isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == len(shape)
        suits = suits and all(wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True))
        self.require(suits, f"{name} to be {np.dtype(dtype)} of shape {shape}")
        return array.shape

    def require_range(self, name: str, allowed: range) -> None:
        value = getattr(self, name)
        self.require(isinstance(value, int) and value in allowed, f"{name} in {allowed}")

    def _frozen(self, name: str, value: Any, kind: Any) -> Any:
        if isinstance(value, tuple | list):
            return tuple(
                self._frozen(name, item, get_args(kind)[0] if get_origin(kind) is tuple else kind) for item in value
            )
        if get_origin(kind) is Literal:
            self.require(value in get_args(kind), f"{name} among {', '.join(get_args(kind))}")
        self.require(kind not in Record.kinds.values() or isinstance(value, kind), f"{name} to be {kind}")
        if isinstance(value, np.ndarray):
            self.require(np.isfinite(value).all(), f"{name} to be finite")
            return aligned_copy(value)
        value = value.item() if isinstance(value, np.generic) else value
        self.require(not isinstance(value, float) or math.isfinite(value), f"{name} to be finite")
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        """Send the fields alone to another process, where they are frozen again."""
        return type(self), tuple(self.fields().values())


def aligned_copy(array: np.ndarray, line: int = 64) -> np.ndarray:
    """A read-only copy that starts on a cache line, so that no vector load straddles two."""
    room = np.empty(array.nbytes + line, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, room, -room.ctypes.data % line)
    copy[...] = array
    copy.flags.writeable = False
    return copy
