"""Methods: named recipes for a model's stages.

A method's module has a frozen dataclass `Settings`, `RECIPES` with each name's default settings, and
`learn(examples, settings, progress) -> Learned`. Importing this package imports none of them.
"""

import dataclasses
import importlib
import typing
from types import ModuleType
from typing import Any, Literal, NamedTuple

from lineament.errors import LineamentError


class Method(NamedTuple):
    summary: str
    module: str
    refines: bool = False
    """Whether the parts-based AAM refines its fits, with restarts of the doubtful ones, or only judges them."""
    effort: int = 1
    """A method that trains for minutes can afford this many times the samples for its detector."""


METHODS = {
    "fast": Method("a regression cascade, then a parts-based Bayesian AAM", "cascade", refines=True),
    "deep": Method("small networks, then a parts-based Bayesian AAM", "deep", refines=True, effort=4),
    "prob": Method("the Bayesian AAM, with the texture marginalised out", "aam"),
    "aic": Method("an AAM that alternates between shape and texture", "aam"),
    "sic": Method("an AAM that solves for shape and texture together", "aam"),
    "pic": Method("the project-out AAM", "aam"),
    "dbasm": Method("local detectors with a second-order Bayesian update", "clm"),
    "asm": Method("the active shape model", "clm"),
    "cqf": Method("convex quadratic fitting", "clm"),
    "bclm": Method("the Bayesian constrained local model", "clm"),
    "scms": Method("subspace-constrained mean shift", "clm"),
    "drmf": Method("regression from response maps", "clm"),
    "sdm": Method("a regression cascade alone", "cascade"),
}


def module_of(method: str) -> ModuleType:
    if method not in METHODS:
        raise LineamentError(f"there is no method {method!r}: choose from {', '.join(METHODS)}")
    return importlib.import_module(f"{__name__}.{METHODS[method].module}")


def import_stages() -> None:
    """Import every kind of record that a model file may hold."""
    import pkgutil

    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")


def settings_of(method: str, **changes: Any) -> Any:
    """A method's default settings, with some changed. A value may be text, as on a command line."""
    defaults = module_of(method).RECIPES[method]
    kinds = typing.get_type_hints(type(defaults))
    for name, value in changes.items():
        if name not in kinds:
            raise LineamentError(f"the method {method} has no setting {name!r}: it has {', '.join(kinds)}")
        try:
            changes[name] = _converted(value, kinds[name])
        except (KeyError, TypeError, ValueError):
            raise LineamentError(
                f"the method {method} takes {_wording(kinds[name])} for {name}, not {value!r}"
            ) from None
    return dataclasses.replace(defaults, **changes)


def _converted(value: Any, kind: Any) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is Literal:
        return {str(choice): choice for choice in arguments}[str(value)]
    if origin is tuple:
        items = value.split(",") if isinstance(value, str) else value if hasattr(value, "__len__") else [value]
        kinds = arguments[:1] * len(items) if arguments[-1] is Ellipsis else arguments
        return tuple(_converted(item, kind) for item, kind in zip(items, kinds, strict=True))
    if type(None) in arguments:
        return None if value is None else _converted(value, arguments[0])
    if kind is bool:
        return {"true": True, "false": False}[str(value).lower()]
    return kind(str(value)) if kind is int else kind(value)


def _wording(kind: Any) -> str:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is Literal:
        return " or ".join(map(str, arguments))
    if arguments:
        return _wording(arguments[0]) + (", or several with commas between," if origin is tuple else "")
    return {bool: "true or false", int: "a whole number", float: "a number"}.get(kind, "text")
