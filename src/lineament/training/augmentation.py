"""Bent and relit copies of the objects, which stand in for those that a small set lacks."""

import math

import numpy as np

from lineament.imaging.bending import Bend, Push, nodes_at
from lineament.imaging.distortions import LATTICE_STEP, LEAST_LIGHTING, MOST_LIGHTING, relight, render_lattice
from lineament.imaging.sampling import as_source
from lineament.shapes.boxes import bounds, size_of
from lineament.shapes.similarity import as_points
from lineament.training.crops import Crop

EXAMPLES, MOST_COPIES = 500, 60
"""Copies bring a set to about this many examples, but one object cannot be made to teach more than so many do."""
SHEAR, BENDS = 0.055, {0.8: 0.035, 0.4: 0.022, 0.16: 0.012}
"""Standard deviations for a single object, in object sizes: of stretching, and of bending for each spacing of knots."""
FADING = 0.3
"""Bends and relighting shrink with this power of the number of objects, as those show more of the real variation."""
LOCAL = 0.012
"""But none shrinks below this. Without such bends, stages learn to trust the mean shape over the image."""
PUSHES, PUSH, PUSH_WIDTH = 1, 0.08, 0.1
"""So many points of each copy are also pushed out of place, by up to so many sizes, with a bend of this deviation."""
COPY_SIZE, COPY_MARGIN = 224, 0.6
"""A copy's object has this many pixels at most, and so many sizes of its surroundings."""


def copy_count(objects: int, effort: float) -> int:
    return min(int(EXAMPLES * min(effort, 1)) // objects, math.ceil(MOST_COPIES * min(effort, 1)))


def bent_copy(crop: Crop, objects: int, rng: np.random.Generator) -> Crop:
    """`objects` is the number of independent ones in the set. The more there are, the less a copy is bent."""
    size, (x0, y0, x1, y1) = float(size_of(crop.points)), bounds(crop.points)
    centre, across = np.array([x0 + x1, y0 + y1]) / 2, min(size, COPY_SIZE)
    half = np.array([x1 - x0, y1 - y0]) / size / 2 + COPY_MARGIN
    xs, ys = (np.arange(-reach, reach + LATTICE_STEP / across, LATTICE_STEP / across) for reach in half)
    fading = objects**-FADING
    amounts = {spacing: max(amount * fading, min(amount, LOCAL)) for spacing, amount in BENDS.items()}
    shape = (crop.points - centre) / size
    moves = as_points(rng.uniform(0, PUSH, PUSHES) * np.exp(1j * rng.uniform(0, math.tau, PUSHES)))
    pushes = tuple(Push(rng.choice(shape) + move, move, PUSH_WIDTH) for move in moves)
    bend = Bend.random(rng, SHEAR * fading, amounts, half.max())._replace(pushes=pushes)

    factor = 2 ** max(round(math.log2(size / across)), 0)
    lattice = bend.on_grid(xs, ys)
    frame = render_lattice(as_source(crop.image), min(factor, *crop.image.shape), lattice * size + centre)
    relight(
        frame,
        rng.uniform(LEAST_LIGHTING, MOST_LIGHTING) * fading,
        np.resize(rng.standard_normal(10_007, np.float32), frame.size),
    )

    low, high = frame.min(), frame.max()
    image = ((frame - low) * (255 / ((high - low) or 1))).astype(np.uint8)
    box, whole = ((((each.reshape(2, 2) - centre) / size + half) * across).ravel() for each in (crop.box, crop.frame))
    return Crop(
        image, nodes_at(lattice, shape, LATTICE_STEP / across) * LATTICE_STEP, box, whole, crop.known, crop.visible
    )
