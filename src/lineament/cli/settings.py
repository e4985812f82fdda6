"""A method's settings as options. They are looked up only when a command runs, so that `--help` stays quick."""

import ast
import dataclasses
import inspect
from collections import deque
from itertools import pairwise

from lineament.errors import LineamentError
from lineament.methods import settings_of


def split_settings(arguments: list[str], method: str) -> tuple[list[str], dict[str, str]]:
    """Part the paths from the settings, which are `--name value` or `--name=value`, or for a switch `--[no-]name`."""
    defaults = _defaults(method)
    paths, settings, rest = [], {}, deque(arguments)
    while rest:
        argument = rest.popleft()
        if not argument.startswith("-"):
            paths.append(argument)
            continue
        option, equals, value = argument.partition("=")
        name = option.removeprefix("--").replace("-", "_")
        if not equals and isinstance(defaults.get(switch := name.removeprefix("no_")), bool):
            has_value = name == switch and rest and rest[0].lower() in ("true", "false")
            name, value = switch, rest.popleft() if has_value else str(name == switch).lower()
        elif name not in defaults:
            known = ", ".join(map(_option, defaults)) or "none"
            raise LineamentError(f"there is no option {option}; those of the method {method} are {known}")
        elif not equals:
            if not rest or rest[0].startswith("--"):
                raise LineamentError(f"{option} needs a value")
            value = rest.popleft()
        settings[name] = value
    if not paths:
        raise LineamentError("name the label files to train on, or their folder")
    return paths, settings


def describe_settings(method: str) -> list[tuple[str, str]]:
    """Each option with its default, and what it means."""
    meanings = _field_docstrings(type(settings_of(method)))
    return [
        (_with_default(name, default), " ".join(meanings.get(name, "").split()))
        for name, default in _defaults(method).items()
    ]


def _defaults(method: str) -> dict[str, object]:
    settings = settings_of(method)
    return {field.name: getattr(settings, field.name) for field in dataclasses.fields(settings)}


def _option(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _with_default(name: str, default: object) -> str:
    if isinstance(default, bool):
        return f"{_option(name)} {str(default).lower()}"
    if default is None or default == "":
        return f"{_option(name)} ..."
    return f"{_option(name)} {','.join(map(str, default)) if isinstance(default, tuple) else default}"


def _field_docstrings(settings: type) -> dict[str, str]:
    """Python keeps no docstring of a field, so they are read from the source."""
    docstrings = {}
    for base in filter(dataclasses.is_dataclass, reversed(settings.__mro__)):
        for pair in pairwise(next(ast.iter_child_nodes(ast.parse(inspect.getsource(base)))).body):  # type: ignore[attr-defined]
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    docstrings[name] = text
    return docstrings
