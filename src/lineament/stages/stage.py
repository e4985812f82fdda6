"""What a stage is, and what learning some gives."""

from collections.abc import Callable, Mapping
from typing import Annotated, NamedTuple, Protocol, TypeVar

from annotated_types import Len

from lineament.imaging.workspace import Workspace
from lineament.shapes.belief import Belief
from lineament.stages.examples import Examples

HELD_OUT = 100
"""Objects that are enough to calibrate on, where each fold that is held out costs a whole training."""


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


def learn_with_folds(learn: Callable[[Examples], tuple[Stage, ...]], examples: Examples) -> Learned:
    """Learn on everything, and again without each of enough folds to hold out `HELD_OUT` objects."""
    return Learned(learn(examples), {fold: learn(examples.without(fold)) for fold in examples.held_folds(HELD_OUT)})


def run_stages(stages: tuple[Stage, ...], workspace: Workspace, belief: Belief) -> Belief:
    for stage in stages:
        belief = stage.apply(workspace, belief)
    return belief


# A method's setting that has a value for each level, or for each step.
Value = TypeVar("Value")
EachLevel = Annotated[tuple[Value, ...], Len(1, 8)]
EachStep = Annotated[tuple[Value, ...], Len(1, 16)]
