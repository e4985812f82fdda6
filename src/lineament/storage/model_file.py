"""The model file: safetensors arrays, with a tree of records that refers to them as JSON metadata."""

import functools
import json
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from lineament.core.records import Record
from lineament.errors import LineamentError
from lineament.storage.migrations import MIGRATIONS
from lineament.storage.output import atomic_write

FORMAT_VERSION = 2
MAX_BYTES = 1_000_000_000
_KEY = "lineament"


def write_record(record: Record, path: str | os.PathLike[str]) -> None:
    """Write atomically. The same record gives the same bytes, and an array that is shared is stored once."""
    arrays: dict[str, np.ndarray] = {}
    names: dict[int, str] = {}

    def encode(value: Any, name: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[names.setdefault(id(value), name)] = value
            return {"array": names[id(value)]}
        if isinstance(value, Record):
            encoded = {field: encode(item, f"{name}.{field}") for field, item in value.fields().items()}
            return {"record": type(value).__name__, "fields": encoded}
        return [encode(item, f"{name}.{i}") for i, item in enumerate(value)] if isinstance(value, tuple) else value

    tree = encode(record, "model")
    content = save(
        arrays, {_KEY: json.dumps({"format": FORMAT_VERSION, "checksum": _checksum(tree, arrays), "model": tree})}
    )
    with atomic_write(path) as temporary:
        temporary.write_bytes(content)


def read_record(path: str | os.PathLike[str], kind: type[Record]) -> Any:
    """Read a record of this kind. Only the classes of `Record.kinds` are made, and each checks its own arrays."""
    try:
        with Path(path).open("rb") as probe:
            if os.fstat(probe.fileno()).st_size > MAX_BYTES:
                raise LineamentError(f"larger than the limit of {MAX_BYTES:,} bytes for a model")
        with safe_open(os.fspath(path), "numpy") as file:
            if _KEY not in (metadata := file.metadata() or {}):
                raise LineamentError("not a Lineament model")
            content = json.loads(metadata[_KEY])
            if content["format"] > FORMAT_VERSION:
                raise LineamentError(f"a model of format {content['format']}, which needs a later release of Lineament")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if content["checksum"] != _checksum(content["model"], arrays):
            raise LineamentError("damaged model: it has changed since it was saved")
        tree = content["model"]
        for version in range(content["format"], FORMAT_VERSION):
            tree = MIGRATIONS[version](tree, arrays)
        if not isinstance(record := _decode(tree, arrays), kind):
            raise LineamentError("not a Lineament model")
    except LineamentError as error:
        raise LineamentError(f"{path}: {error}") from error
    except OSError as error:
        raise LineamentError(f"{path}: {error.strerror or error}") from error
    except SafetensorError as error:
        raise LineamentError(f"{path}: not a Lineament model, or one that was cut short") from error
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise LineamentError(f"{path}: damaged model: {error!r}") from error
    return record


def _checksum(tree: Any, arrays: dict[str, np.ndarray]) -> int:
    checksum = zlib.crc32(json.dumps(tree).encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].tobytes(), checksum)
    return checksum


def _decode(tree: Any, arrays: dict[str, np.ndarray]) -> Any:
    @functools.cache  # so that a record which was shared is shared again
    def record(text: str) -> Record:
        value = json.loads(text)
        return Record.kinds[value["record"]](**{name: decode(item) for name, item in value["fields"].items()})

    def decode(value: Any) -> Any:
        if isinstance(value, dict):
            return arrays[value["array"]] if "array" in value else record(json.dumps(value))
        return tuple(map(decode, value)) if isinstance(value, list) else value

    return decode(tree)
