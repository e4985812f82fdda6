"""Training the networks side by side, with checkpoints, and measuring their errors on a held-out fold."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lineament.core.progress import Progress
from lineament.imaging.workspace import Workspace
from lineament.shapes.belief import Belief
from lineament.shapes.boxes import size_of
from lineament.shapes.similarity import as_complex, as_points, fit_poses
from lineament.stages.examples import Examples
from lineament.stages.network.augmentation import NetworkSpec
from lineament.stages.network.checkpoint import Checkpoint
from lineament.stages.network.stage import Network
from lineament.stages.network.trainer import HELD_OUT_FOLD, Trainer, one_thread_each
from lineament.stages.stage import Learned

PASSES = (4, 0.06), (3, 0.04), (1, 0.0)
"""For each network, the most passes, and the movement below which one is the last."""
MAD_TO_DEVIATION = 1.48
STEPS_A_ROUND, SECONDS_A_CHECKPOINT, VALIDATION_FITS = 100, 30, 200


def learn_networks(
    examples: Examples,
    specs_for: Callable[[np.ndarray], tuple[NetworkSpec, ...]],
    checkpoint_path: str,
    progress: Progress,
) -> Learned:
    """`specs_for` gives the networks for a mean shape, which is the checkpoint's if there is one."""
    mean, checkpoint, saved = examples.shape_model.mean, None, {}
    if checkpoint_path:
        recipe = [tuple(spec._replace(size=0)) for spec in specs_for(mean)]
        checkpoint = Checkpoint(checkpoint_path, examples, repr([examples.seed, *recipe]))
        saved = checkpoint.read()
        mean = saved.get("mean", mean)
    validation = examples.select(examples.held([HELD_OUT_FOLD]))
    with one_thread_each():
        trainers = [Trainer(examples, spec, mean, (examples.seed, i)) for i, spec in enumerate(specs_for(mean))]
        for index, trainer in enumerate(trainers if saved else ()):
            trainer.restore({name[2:]: array for name, array in saved.items() if name.startswith(f"{index}/")})
        _train(trainers, examples, validation, checkpoint, progress)
    held_out, _ = _validated(trainers, validation)
    finals = [trainer.network() for trainer in trainers]
    stages = [replace(stage, trunk=final.trunk, head=final.head) for stage, final in zip(held_out, finals, strict=True)]
    return Learned(tuple(stages), {HELD_OUT_FOLD: held_out})


def _train(
    trainers: list[Trainer], examples: Examples, validation: Examples, checkpoint: Checkpoint | None, progress: Progress
) -> None:
    """Advance the networks side by side. Each learns from simulated starts, so none waits for another."""
    steps, written = trainers[0].spec.steps, -math.inf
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


def _validated(trainers: list[Trainer], validation: Examples) -> tuple[tuple[Network, ...], float]:
    """The networks that never saw `validation`, with the uncertainty that each has there, and their mean error."""
    model, count = validation.shape_model, len(validation)
    starts = validation.starts(-(-VALIDATION_FITS // count), np.random.default_rng(validation.seed))
    chosen = np.linspace(0, count * starts.shape[1] - 1, VALIDATION_FITS).astype(int)
    objects = chosen // starts.shape[1]
    beliefs = [Belief.around(model, points) for points in starts.reshape(-1, *model.mean.shape)[chosen]]
    truths, known = validation.shapes[objects], validation.known[objects]
    workspaces, stages = [Workspace(validation.images[i]) for i in objects], []
    for trainer, (passes, tolerance) in zip(trainers, PASSES, strict=True):
        stage = replace(trainer.network(held_out=True), passes=passes, tolerance=tolerance)
        beliefs = list(map(stage.apply, workspaces, beliefs))
        offsets = as_complex(truths - [belief.points for belief in beliefs])
        misses = offsets / fit_poses(model.mean, truths)[0]
        # Medians ignore the failures, which no Gaussian describes.
        deviations = MAD_TO_DEVIATION * np.median(
            abs(as_points(misses).reshape(len(misses), -1) @ model.basis.T), axis=0
        )
        underestimate = np.median((abs(misses) / [belief.expected_error for belief in beliefs]).mean(1, where=known))
        precision = np.diag(1 / (deviations**2 + model.noise))
        stages.append(replace(stage, precision=precision, error_unit=stage.error_unit * float(underestimate)))
    return tuple(stages), float((abs(offsets) / size_of(truths)[:, None])[known].mean())
