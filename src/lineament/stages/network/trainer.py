"""Training one network with PyTorch. Nothing that fits imports this file."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lineament.core.simd import LANES
from lineament.imaging.convolution import Layer
from lineament.stages.examples import Examples
from lineament.stages.network.augmentation import Augmenter, NetworkSpec
from lineament.stages.network.optimiser import descend, fresh_state
from lineament.stages.network.stage import LOG_ERROR, OUTPUTS, Network

RATE, WARM_UP, COOLING = 2.5e-3, 50, 0.8
"""The learning rate rises for so many steps, and falls to nothing over the last share of them."""
HELD_OUT_FOLD, HELD_OUT_SHARE = 0, 0.55
"""This fold is left out for this share of the steps."""
JOINT, JOINT_GAIN = 64, 0.15
"""The width of a local network's joint head, and the factor that lets the votes learn ahead of it."""
LIKELIHOOD_WEIGHT = 0.05
"""Small, so that learning the expected error takes little from learning the step."""

Weights = dict[str, Tensor]
"""Matrices with a row for each output. The last column holds the biases."""


@contextmanager
def one_thread_each() -> Iterator[None]:
    """Networks this small gain little from more, and their sums would depend on the number of threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Trainer:
    """A network and its optimiser. Each step depends on the state and the seed alone, so training can be resumed."""

    def __init__(self, examples: Examples, spec: NetworkSpec, mean: np.ndarray, seed: tuple[int, ...]) -> None:
        self.spec, self.mean, self.seed, self.step = spec, mean, seed, 0
        self.augmenter = Augmenter(examples, spec, mean)
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        # Where bfloat16 is emulated, it is slower than float32.
        is_native = self.device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
        self.trunk_type = torch.bfloat16 if is_native else torch.float32
        first = _first_weights(spec, len(mean), np.random.default_rng(seed))
        weights = {name: torch.tensor(array, dtype=torch.float32, device=self.device) for name, array in first.items()}
        self.groups: dict[str, Weights] = {f"{name} optimiser": fresh_state(value) for name, value in weights.items()}
        self.groups["held-out"] = {name: value.clone() for name, value in weights.items()}
        self.groups["weights"] = {name: value.requires_grad_() for name, value in weights.items()}

    def advance(self, until: int) -> None:
        """Train until this many steps have been taken in all."""
        weights, folds, steps = self.groups["weights"], self.augmenter.examples.folds, self.spec.steps
        while self.step < until:
            self.step += 1
            holding_out = self.step <= HELD_OUT_SHARE * steps
            among = np.flatnonzero((folds != HELD_OUT_FOLD) | (not holding_out))
            batch = self.augmenter.batch(among, np.random.default_rng([*self.seed, self.step]))
            loss = self.loss(*(torch.from_numpy(array).to(self.device) for array in batch))
            gradients = torch.autograd.grad(loss, list(weights.values()))
            clipping = 1 / torch.stack([gradient.norm() for gradient in gradients]).norm().clamp(min=1)
            rate = RATE * min(self.step / WARM_UP, 1, (1 - (self.step - 1) / steps) / COOLING)
            for (name, value), gradient in zip(weights.items(), gradients, strict=True):
                descend(value, gradient * clipping, self.groups[f"{name} optimiser"], self.step, rate)
                if holding_out:  # an average of recent weights is nearly as good as a cooled network
                    self.groups["held-out"][name].lerp_(value.detach(), min(20 / self.step, 1))

    def loss(self, patches: Tensor, steps: Tensor, weights: Tensor) -> Tensor:
        """The mean distance, and a likelihood that teaches the expected error without excusing the hard points."""
        outputs = self.outputs(patches)
        distances = ((outputs[..., :LOG_ERROR] - steps / self.spec.error).square().sum(-1) + 1e-4).sqrt()
        log_errors = outputs[..., LOG_ERROR]
        surprisal = distances.detach() * (-log_errors.clamp(min=-5)).exp() + log_errors
        return ((distances + LIKELIHOOD_WEIGHT * surprisal) * weights).mean()

    def outputs(self, patches: Tensor) -> Tensor:
        """(batch, n, `OUTPUTS`) for (batch, patches, side, side)."""
        weights, batch = self.groups["weights"], len(patches)
        x = patches.to(self.trunk_type).flatten(0, 1)[..., None]
        for index, (window, stride, _) in enumerate(self.spec.convolutions):
            x = _convolve(x, weights[f"convolution {index}"].to(self.trunk_type), window, stride)
            x = x.relu() if index < len(self.spec.convolutions) - 1 else x.float().view(batch, -1, x.shape[-1])
        if not self.spec.local:
            return _dense(x.relu(), weights["output"]).view(batch, -1, OUTPUTS)
        own = weights["messages"]
        messages = torch.baddbmm(own[:, None, :, -1], (x + weights["points"]).relu().transpose(0, 1), own[..., :-1].mT)
        messages = messages.transpose(0, 1)
        gains = 2 * torch.sigmoid(-2 * messages[..., LOG_ERROR, None])
        messages = torch.where(torch.arange(LANES, device=self.device) == LOG_ERROR, messages, messages * gains)
        joint = _dense(_dense(messages.flatten(1), weights["joint"]), weights["output"])
        return messages[..., :OUTPUTS] + JOINT_GAIN * joint.view(batch, -1, OUTPUTS)

    def network(self, held_out: bool = False) -> Network:
        """The stage as it is now, or as it was before it saw the held-out fold. Its uncertainty is a guess."""
        spec, group = self.spec, self.groups["held-out" if held_out else "weights"]
        weights = {name: value.numpy(force=True) for name, value in group.items()}

        def layer(
            matrix: np.ndarray, window: int = 1, stride: int = 1, rectified: bool = False, more: object = 0
        ) -> Layer:
            matrix = matrix.reshape(-1, *matrix.shape[-2:])
            kernels = matrix[..., :-1].mT.reshape(len(matrix), window, window, -1, matrix.shape[1])
            return Layer.rounded(kernels, matrix[..., -1] + more, stride, rectified)

        trunk = []
        for index, (window, stride, _) in enumerate(spec.convolutions):
            own_biases = weights.get("points", 0) if index == len(spec.convolutions) - 1 else 0
            trunk.append(layer(weights[f"convolution {index}"], window, stride, True, own_biases))
        head = [layer(weights["output"])]
        if spec.local:
            trunk.append(layer(weights["messages"]))
            head = [layer(weights["joint"]), layer(JOINT_GAIN * weights["output"])]
        view, precision = (self.mean, spec.local, spec.size, spec.side), np.eye(4) / spec.error**2
        return Network(*view, spec.error, tuple(trunk), tuple(head), precision, spec.error)

    def state(self) -> dict[str, np.ndarray]:
        groups = self.groups.items()
        arrays = {
            f"{group}/{name}": value.numpy(force=True) for group, values in groups for name, value in values.items()
        }
        return arrays | {"step": np.array([self.step])}

    @torch.no_grad()
    def restore(self, state: dict[str, np.ndarray]) -> None:
        self.step = int(state["step"][0])
        for group, values in self.groups.items():
            for name, value in values.items():
                value.copy_(torch.tensor(state[f"{group}/{name}"]))


def _first_weights(spec: NetworkSpec, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Random weights that keep the activations' scale, and outputs of zero."""

    def matrix(*shape: int, gain: float) -> np.ndarray:
        return np.insert(rng.normal(0, gain / np.sqrt(shape[-1]), shape), shape[-1], 0, axis=-1)

    weights, channels = {}, 1
    for index, (window, _, outputs) in enumerate(spec.convolutions):
        weights[f"convolution {index}"], channels = matrix(outputs, window * window * channels, gain=1.1), outputs
    if spec.local:
        weights["points"], weights["messages"] = np.zeros((count, channels)), matrix(count, LANES, channels, gain=0.6)
        weights["messages"][:, :OUTPUTS] = 0
        weights["joint"], channels = matrix(JOINT, count * LANES, gain=0.6), JOINT
    return weights | {"output": matrix(OUTPUTS * count, channels, gain=0)}


def _dense(x: Tensor, matrix: Tensor) -> Tensor:
    return functional.linear(x, matrix[:, :-1].contiguous(), matrix[:, -1].contiguous())


def _convolve(x: Tensor, matrix: Tensor, window: int, stride: int) -> Tensor:
    """Of (patches, side, side, channels). PyTorch's own is slow on one channel, and where there is one place."""
    if window == x.shape[1]:
        return _dense(x.flatten(1), matrix)[:, None, None]
    if x.shape[-1] == 1:
        return _dense(x[..., 0].unfold(1, window, stride).unfold(2, window, stride).flatten(3), matrix)
    kernels = matrix[:, :-1].contiguous().view(len(matrix), window, window, -1).permute(0, 3, 1, 2)
    return functional.conv2d(x.permute(0, 3, 1, 2), kernels, matrix[:, -1].contiguous(), stride).permute(0, 2, 3, 1)
