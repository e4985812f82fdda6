"""SOAP (Vyas et al. 2024): Adam, run in the eigenvectors of each weight matrix's gradient covariances.

Its steps cost little on networks this small, and it needs far fewer of them than Adam.
"""

import torch
from torch import Tensor

MOMENTUM, SQUARES, COVARIANCES = 0.93, 0.99, 0.96
LARGEST_ROTATED = 450
"""A side that is longer keeps its own axes."""
REFRESH = 50
DECAY = 0.25


def fresh_state(weights: Tensor) -> dict[str, Tensor]:
    """What the optimiser remembers of (..., rows, columns) weights."""
    state = {"momentum": torch.zeros_like(weights), "squares": torch.zeros_like(weights)}
    for side, length in zip(("rows", "columns"), weights.shape[-2:], strict=True):
        if length <= LARGEST_ROTATED:
            state[f"{side}_axes"] = torch.eye(length, device=weights.device).repeat(*weights.shape[:-2], 1, 1)
            state[f"{side}_covariance"] = state[f"{side}_axes"] * 1e-12
    return state


@torch.no_grad()
def descend(weights: Tensor, gradient: Tensor, state: dict[str, Tensor], step: int, rate: float) -> None:
    """Take step number `step`, counted from 1, in place."""
    if step < REFRESH or step % 4 == 0:
        for side, matrix in (("rows", gradient), ("columns", gradient.mT)):
            if f"{side}_axes" in state:
                state[f"{side}_covariance"].lerp_(matrix @ matrix.mT, 1 - COVARIANCES)
    if step in (2, 5, 10, 20) or step % (REFRESH if step < 1000 else 2 * REFRESH) == 0:
        _refresh_axes(state)
    gradient = _rotated(gradient, state)
    state["momentum"].lerp_(gradient, 1 - MOMENTUM)
    state["squares"].lerp_(gradient.square(), 1 - SQUARES)
    direction = _rotated(state["momentum"] * (state["squares"] + 1e-20).rsqrt_(), state, back=True)
    weights.mul_(1 - rate * DECAY).sub_(direction, alpha=rate * (1 - SQUARES**step) ** 0.5 / (1 - MOMENTUM**step))


def _rotated(matrix: Tensor, state: dict[str, Tensor], back: bool = False) -> Tensor:
    if (axes := state.get("rows_axes")) is not None:
        matrix = (axes if back else axes.mT) @ matrix
    if (axes := state.get("columns_axes")) is not None:
        matrix = matrix @ (axes.mT if back else axes)
    return matrix


def _refresh_axes(state: dict[str, Tensor]) -> None:
    """One round of orthogonal iteration, with the axes kept in the order of their variances."""
    momentum = _rotated(state["momentum"], state, back=True)
    for side in ("rows", "columns"):
        if (axes := state.get(f"{side}_axes")) is not None:
            images = state[f"{side}_covariance"] @ axes
            images += axes * (1e-7 * images.abs().amax((-2, -1), keepdim=True) + 1e-15)  # a dead unit has no variance
            order = (images * axes).sum(-2, keepdim=True).argsort(descending=True, stable=True)
            state[f"{side}_axes"] = torch.linalg.qr(images.take_along_dim(order, -1)).Q.contiguous()
            order, dimension = (order.mT, -2) if side == "rows" else (order, -1)
            state["squares"] = state["squares"].take_along_dim(order, dimension)
    state["momentum"] = _rotated(momentum, state)
