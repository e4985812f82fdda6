"""Clips with exact labels, made by moving labelled images along known paths."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from lineament.dataset import Sample
from lineament.shapes.boxes import size_of

WIDTH, HEIGHT, OBJECT_SIZE = 352, 288, 110
NOISE = 2.5
"""A camera's, in grey levels."""
_NOISE = np.random.default_rng(0).normal(0, NOISE, (4 * HEIGHT, WIDTH)).round().astype(np.int16)


class Clip(NamedTuple):
    frames: list[np.ndarray]
    truth: np.ndarray
    """(frames, n, 2)"""


def moving(sample: Sample, speed: float, length: int, rng: np.random.Generator, *, bounces: bool = False) -> Clip:
    """The object sways, turns, zooms and is squeezed. Its top speed is `speed` object sizes a frame.

    One that `bounces` keeps that speed, and reverses between one frame and the next.
    """
    with Image.open(sample.image) as opened:
        image = opened.convert("L")
    points = np.asarray(sample.points)
    middle, zoom = (points.min(0) + points.max(0)) / 2, OBJECT_SIZE / size_of(points)
    reach = min(0.45, 6 * speed)
    rates = (speed / reach if speed else 0) * np.array([1, *rng.uniform(0.5, 1, 4)])
    waves = np.sin(np.arange(length)[:, None] * rates * (np.pi / 2 if bounces else 1) + rng.uniform(0, 2 * np.pi, 5))
    waves = reach * (np.arcsin(waves) * 2 / np.pi if bounces else waves)
    heading = rng.uniform(0, 2 * np.pi)
    frames, truth = [], []
    for along, turn, growth, squeeze, shear in waves * (OBJECT_SIZE, 0.5, 0.3, 0.15, 0.15):
        rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
        linear = zoom * np.exp(growth) * rotation @ [[1 + squeeze, shear], [shear, 1 - squeeze]]
        shift = (WIDTH / 2 + along * np.cos(heading), HEIGHT / 2 + along * np.sin(heading)) - linear @ middle
        back = np.linalg.inv(linear)
        # Pillow counts from a pixel's corner.
        mapping = np.column_stack([back, 0.5 - back @ (shift + 0.5)]).ravel().tolist()
        frame = image.transform((WIDTH, HEIGHT), Image.Transform.AFFINE, mapping, Image.Resampling.BILINEAR)
        noise = np.roll(_NOISE[rng.integers(3 * HEIGHT) :][:HEIGHT], rng.integers(WIDTH), 1)
        frames.append((np.asarray(frame) + noise).clip(0, 255).astype(np.uint8))
        truth.append(points @ linear.T + shift)
    return Clip(frames, np.array(truth))
