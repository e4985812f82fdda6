"""`deep`: a whole-object network, then a coarse and a fine local network."""

import importlib.util
import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge

from lineament.core.progress import Progress, silent
from lineament.errors import LineamentError
from lineament.stages.examples import Examples
from lineament.stages.network.augmentation import NetworkSpec
from lineament.stages.stage import Learned

STEPS_A_ROOT, MOST_STEPS = 225, 60_000
"""Steps grow with the root of the number of objects: more objects take longer to learn, but not in proportion."""


@dataclass(frozen=True)
class NetworkSettings:
    steps: Annotated[int, Ge(0), "Training steps for each network. 0 gives 1,400 for 40 objects, 9,000 for 1,600."] = 0
    checkpoint: Annotated[str, "A file in which training keeps its state, to go on after an interruption."] = ""

    def learn(self, examples: Examples, progress: Progress = silent) -> Learned:
        if importlib.util.find_spec("torch") is None:
            raise LineamentError("training a deep model needs PyTorch: pip install 'lineament[deep]'")
        from lineament.stages.network.learning import learn_networks

        steps = self.steps or int(round(min(STEPS_A_ROOT * math.sqrt(len(examples)), MOST_STEPS), -2))
        return learn_networks(examples, lambda mean: network_specs(mean, steps), self.checkpoint, progress)


def network_specs(mean: np.ndarray, steps: int) -> tuple[NetworkSpec, ...]:
    whole = (4, 2, 16), (3, 2, 32), (3, 1, 48), (3, 2, 64), (4, 1, 128), (1, 1, 128)
    return (
        NetworkSpec(False, 35 / float(np.ptp(mean, axis=0).max()), 48, whole, error=0.1, batch=64, steps=steps),
        NetworkSpec(True, 56.0, 16, ((8, 4, 32), (3, 1, 96), (1, 1, 64)), error=0.026, batch=32, steps=steps),
        NetworkSpec(True, 120.0, 16, ((4, 2, 16), (3, 2, 32), (3, 1, 64)), error=0.015, batch=20, steps=steps),
    )
