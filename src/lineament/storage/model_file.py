"""The model file: safetensors arrays, with a tree of records that refers to them as JSON metadata."""

import dataclasses
import json
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from lineament.errors import LineamentError
from lineament.records import Record
from lineament.storage.atomic import atomic_write

FORMAT_VERSION = 1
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
            fields = [field.name for field in dataclasses.fields(value)]  # type: ignore[arg-type]
            encoded = {field: encode(getattr(value, field), f"{name}.{field}") for field in fields}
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
            if content["format"] != FORMAT_VERSION:
                raise LineamentError(f"a model of format {content['format']}, which needs a later release of Lineament")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if content["checksum"] != _checksum(content["model"], arrays):
            raise LineamentError("damaged model: it has changed since it was saved")
        try:
            record = _decode(content["model"], arrays, {})
        except LineamentError as error:
            raise LineamentError(f"damaged model: {error}") from error
        if not isinstance(record, kind):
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


def _decode(value: Any, arrays: dict[str, np.ndarray], made: dict[str, Record]) -> Any:
    if isinstance(value, list):
        return tuple(_decode(item, arrays, made) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    key = json.dumps(value)
    if key not in made:
        made[key] = Record.kinds[value["record"]](**{k: _decode(v, arrays, made) for k, v in value["fields"].items()})
    return made[key]
