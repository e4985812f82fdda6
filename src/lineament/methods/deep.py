"""`deep`: a whole-object network, then a coarse and a fine local network."""

import importlib.util
import math
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lineament.errors import LineamentError
from lineament.imaging.workspace import Workspace
from lineament.progress import Progress
from lineament.shapes.belief import Belief
from lineament.shapes.similarity import as_complex, as_points, fit_poses, size_of
from lineament.stages import Learned
from lineament.stages.examples import Examples
from lineament.stages.network import Network
from lineament.stages.network_checkpoint import Checkpoint
from lineament.stages.network_lessons import Design

if TYPE_CHECKING:
    from lineament.stages.network_training import Trainer

PASSES = (4, 0.06), (3, 0.04), (1, 0.0)
"""For each network, the most passes, and the movement below which one is the last."""
STEPS_A_ROUND, SECONDS_A_CHECKPOINT, VALIDATION_FITS = 100, 30, 200


@dataclass(frozen=True)
class Settings:
    steps: int = 0
    """Training steps for each network. 0 chooses from the number of objects: 1,400 for 40, and 9,000 for 1,600."""
    checkpoint: str = ""
    """A file in which training keeps its state, and from which it goes on after an interruption."""

    def __post_init__(self) -> None:
        if self.steps < 0:
            raise LineamentError(f"steps must be 0 or more, not {self.steps}")


RECIPES = {"deep": Settings()}


def designs(mean: np.ndarray, steps: int) -> tuple[Design, ...]:
    whole = (4, 2, 16), (3, 2, 32), (3, 1, 48), (3, 2, 64), (4, 1, 128), (1, 1, 128)
    return (
        Design(False, 35 / float(np.ptp(mean, axis=0).max()), 48, whole, error=0.1, batch=64, steps=steps),
        Design(True, 56.0, 16, ((8, 4, 32), (3, 1, 96), (1, 1, 64)), error=0.026, batch=32, steps=steps),
        Design(True, 120.0, 16, ((4, 2, 16), (3, 2, 32), (3, 1, 64)), error=0.015, batch=20, steps=steps),
    )


def learn(examples: Examples, settings: Settings, progress: Progress) -> Learned:
    if importlib.util.find_spec("torch") is None:
        raise LineamentError("training a deep model needs PyTorch: pip install 'lineament[deep]'")
    from lineament.stages.network_training import HELD_OUT_FOLD, Trainer, one_thread_each

    steps = settings.steps or int(round(min(225 * math.sqrt(len(examples)), 60_000), -2))
    mean, checkpoint, saved = examples.shape_model.mean, None, {}
    if settings.checkpoint:
        recipe = [design._replace(size=0) for design in designs(mean, steps)]
        checkpoint = Checkpoint(Path(settings.checkpoint), examples, repr([examples.seed, *map(tuple, recipe)]))
        saved = checkpoint.read()
        mean = saved.get("mean", mean)
    validation = examples.select(np.flatnonzero(examples.folds == HELD_OUT_FOLD))
    with one_thread_each():
        trainers = [
            Trainer(examples, design, mean, (examples.seed, i)) for i, design in enumerate(designs(mean, steps))
        ]
        if saved:
            for index, trainer in enumerate(trainers):
                trainer.restore({name[2:]: array for name, array in saved.items() if name.startswith(f"{index}/")})
        _train(trainers, examples, validation, checkpoint, progress)
    held_out, _ = _validated(trainers, validation)
    finals = [trainer.network() for trainer in trainers]
    stages = [replace(stage, trunk=final.trunk, head=final.head) for stage, final in zip(held_out, finals, strict=True)]
    return Learned(tuple(stages), {HELD_OUT_FOLD: held_out})


def _train(
    trainers: list["Trainer"],
    examples: Examples,
    validation: Examples,
    checkpoint: Checkpoint | None,
    progress: Progress,
) -> None:
    """Advance the networks side by side. Each learns from simulated starts, so none waits for another."""
    steps, written = trainers[0].design.steps, -math.inf
    progress("Training networks", trainers[0].step, steps)
    while trainers[0].step < steps:
        until = min(trainers[0].step + STEPS_A_ROUND, steps)
        examples.map(lambda trainer: trainer.advance(until), trainers)  # noqa: B023
        if checkpoint and (until == steps or time.monotonic() > written + SECONDS_A_CHECKPOINT):
            states = {
                f"{i}/{name}": array for i, trainer in enumerate(trainers) for name, array in trainer.state().items()
            }
            checkpoint.write(states | {"mean": trainers[0].mean})
            written = time.monotonic()
        progress(f"Training networks: held-out error {_validated(trainers, validation)[1]:.4f}", until, steps)


def _validated(trainers: list["Trainer"], validation: Examples) -> tuple[tuple[Network, ...], float]:
    """The networks that never saw `validation`, with the uncertainty that each has there, and their mean error."""
    model, count = validation.shape_model, len(validation)
    starts = validation.starts(-(-VALIDATION_FITS // count), np.random.default_rng(validation.seed))
    chosen = np.linspace(0, count * starts.shape[1] - 1, VALIDATION_FITS).astype(int)
    objects, vague = chosen // starts.shape[1], Belief.around(model, model.mean)
    beliefs = [vague._replace(points=points) for points in starts.reshape(-1, *model.mean.shape)[chosen]]
    truths, known = validation.shapes[objects], validation.known[objects]
    workspaces, stages = [Workspace(validation.images[i]) for i in objects], []
    for trainer, (passes, settled) in zip(trainers, PASSES, strict=True):
        stage = replace(trainer.network(held_out=True), passes=passes, settled=settled)
        beliefs = list(map(stage.apply, workspaces, beliefs))
        offsets = as_complex(truths - [belief.points for belief in beliefs])
        misses = offsets / fit_poses(model.mean, truths)[0]
        # Medians ignore the failures, which no Gaussian describes.
        deviations = 1.48 * np.median(abs(as_points(misses).reshape(len(misses), -1) @ model.basis.T), axis=0)
        surprise = np.median((abs(misses) / [belief.doubt for belief in beliefs]).mean(1, where=known))
        precision = np.diag(1 / (deviations**2 + model.noise))
        stages.append(replace(stage, precision=precision, doubt_unit=stage.doubt_unit * float(surprise)))
    return tuple(stages), float((abs(offsets) / size_of(truths)[:, None])[known].mean())
