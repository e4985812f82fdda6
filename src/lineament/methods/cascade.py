"""`fast` and `sdm`: the regression cascade that the detector uses too, carried on to finer levels."""

from dataclasses import dataclass
from typing import Literal

from lineament.progress import Progress
from lineament.stages import Learned
from lineament.stages.cascade import LEVELS, learn_cascade
from lineament.stages.examples import Examples


@dataclass(frozen=True)
class Settings:
    levels: Literal[2, 3, 4] = 3
    """How many views of the object, each finer than the last, the cascade takes."""
    features: Literal["orientation"] = "orientation"
    """The cascade reads orientation cells only."""


RECIPES = {"fast": Settings(), "sdm": Settings(levels=4)}


def learn(examples: Examples, settings: Settings, progress: Progress) -> Learned:
    return learn_cascade(examples, progress, LEVELS[: settings.levels])
