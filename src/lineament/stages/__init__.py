"""Stages: each learns one kind of evidence, and applies it to a belief."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple, Protocol

from lineament.imaging.workspace import Workspace
from lineament.shapes.belief import Belief

if TYPE_CHECKING:
    from lineament.stages.examples import Examples


class Stage(Protocol):
    """A `Record` that improves a belief."""

    @property
    def summary(self) -> str:
        """One line for `info`."""

    def apply(self, workspace: Workspace, belief: Belief) -> Belief: ...


class Learned(NamedTuple):
    """A method's stages, and the versions of them on which it is calibrated."""

    stages: tuple[Stage, ...]
    held_out: Mapping[int, tuple[Stage, ...]]
    """For one fold or more, the same stages as learned without it."""


def learn_with_folds(learn: Callable[["Examples"], tuple[Stage, ...]], examples: "Examples") -> Learned:
    """Learn on everything, and again without each of enough folds to hold out 100 objects."""
    return Learned(learn(examples), {fold: learn(examples.without(fold)) for fold in examples.held_folds(100)})


def apply_stages(stages: tuple[Stage, ...], workspace: Workspace, belief: Belief) -> Belief:
    for stage in stages:
        belief = stage.apply(workspace, belief)
    return belief
