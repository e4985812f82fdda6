"""The methods: each name, and the recipe for its stages."""

import dataclasses
import os
from dataclasses import replace
from typing import Any, NamedTuple, cast, get_args

import numpy as np

from lineament.errors import LineamentError
from lineament.stages.cascade.recipe import CascadeSettings
from lineament.stages.clm.recipe import FEW_MODES, CLMSettings
from lineament.stages.holistic_aam.recipe import AAMSettings
from lineament.stages.network.recipe import NetworkSettings


class Method(NamedTuple):
    summary: str
    recipe: CascadeSettings | NetworkSettings | AAMSettings | CLMSettings
    """Settings, each declared as `Annotated[type, limits..., "what it means"]`, and the `learn` that follows them."""
    refines: bool = False
    """Whether the parts-based AAM refines its fits, with restarts of the doubtful ones, or only scores them."""
    effort: int = 1
    """A method that trains for minutes can afford this many times the samples for its detector."""


_UNANCHORED = CLMSettings(modes=FEW_MODES, dynamics="none", shape_prior="none")

METHODS = {
    "fast": Method("a regression cascade, then a parts-based Bayesian AAM", CascadeSettings(), refines=True),
    "deep": Method("small networks, then a parts-based Bayesian AAM", NetworkSettings(), refines=True, effort=4),
    "prob": Method("the Bayesian AAM, with the texture marginalised out", AAMSettings("prob")),
    "aic": Method("an AAM that alternates between shape and texture", AAMSettings("aic")),
    "sic": Method("an AAM that solves for shape and texture together", AAMSettings("sic")),
    "pic": Method("the project-out AAM", AAMSettings("pic")),
    "dbasm": Method("local detectors with a second-order Bayesian update", CLMSettings()),
    "asm": Method(
        "the active shape model", replace(_UNANCHORED, strategy="wpr", weights="isotropic", shape_prior="clamped")
    ),
    "cqf": Method("convex quadratic fitting", replace(_UNANCHORED, strategy="gr")),
    "bclm": Method("the Bayesian constrained local model", CLMSettings(strategy="gr", dynamics="none")),
    "scms": Method("subspace-constrained mean shift", replace(_UNANCHORED, weights="equal")),
    "drmf": Method("regression from response maps", CLMSettings(update="regression")),
    "sdm": Method("a regression cascade alone", CascadeSettings(levels=4)),
}


def settings_of(method: str, **changes: Any) -> Any:
    """A method's recipe, with some settings changed. A value may be text, as on a command line."""
    if method not in METHODS:
        raise LineamentError(f"there is no method {method!r}: choose from {', '.join(METHODS)}")
    recipe = METHODS[method].recipe
    fields = recipe.__dataclass_fields__
    for name, value in changes.items():
        from pydantic import TypeAdapter, ValidationError

        if name not in fields:
            raise LineamentError(f"the method {method} has no setting {name!r}: it has {', '.join(fields)}")
        if isinstance(getattr(recipe, name), tuple):
            value = value.split(",") if isinstance(value, str) else np.atleast_1d(value).tolist()
        try:
            changes[name] = TypeAdapter(cast(Any, fields[name].type)).validate_python(
                str(value) if isinstance(value, os.PathLike) else value
            )
        except ValidationError as error:
            raise LineamentError(
                f"{name} of {method} cannot be {changes[name]!r}: {error.errors()[0]['msg']}"
            ) from None
    return replace(recipe, **changes)


def describe_settings(method: str) -> list[tuple[str, Any, str]]:
    """Each setting's name, its default and what it means."""
    recipe = settings_of(method)
    return [(each.name, getattr(recipe, each.name), get_args(each.type)[-1]) for each in dataclasses.fields(recipe)]
