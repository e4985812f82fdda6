"""`fast` and `sdm`: the regression cascade that the detector uses too, carried on to finer levels."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Interval

from lineament.core.progress import Progress, silent
from lineament.stages.cascade.learning import LEVELS, learn_cascade
from lineament.stages.examples import Examples
from lineament.stages.stage import Learned


@dataclass(frozen=True)
class CascadeSettings:
    levels: Annotated[int, Interval(ge=2, le=4), "How many resolutions, each finer than the last, it takes."] = 3
    features: Annotated[Literal["orientation"], "The cascade reads orientation cells only."] = "orientation"

    def learn(self, examples: Examples, progress: Progress = silent) -> Learned:
        return learn_cascade(examples, progress, LEVELS[: self.levels])
