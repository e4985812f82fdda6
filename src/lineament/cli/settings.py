"""A method's settings as options."""

from collections import deque

import numpy as np

from lineament.errors import LineamentError
from lineament.methods import describe_settings


def split_settings(arguments: list[str], method: str) -> tuple[list[str], dict[str, str]]:
    """Part the paths from the settings, which are `--name value` or `--name=value`, or for a switch `--[no-]name`."""
    defaults = {name: default for name, default, _ in describe_settings(method)}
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


def _option(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def settings_help(method: str) -> list[tuple[str, str]]:
    """Each option with its default, and what it means."""
    return [
        (f"{_option(name)} {','.join(map(str, np.atleast_1d(default))).lower() or '...'}", meaning)
        for name, default, meaning in describe_settings(method)
    ]
