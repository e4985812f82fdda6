"""Bent and relit copies of the objects, which stand in for those that a small set lacks."""

import math

import numpy as np

from lineament.imaging.bending import Bend
from lineament.imaging.distortions import LATTICE_STEP, LEAST_LIGHTING, MOST_LIGHTING, relight, render_lattice
from lineament.imaging.sampling import as_source
from lineament.shapes.boxes import bounds, size_of
from lineament.training.crops import Crop

EXAMPLES, MOST_COPIES = 400, 60
"""Copies bring a set to about this many examples, but one object cannot be made to teach more than so many do."""
SHEAR, BENDS = 0.04, {0.8: 0.025, 0.4: 0.018, 0.2: 0.006}
"""Standard deviations for a single object, in object sizes: of stretching, and of bending for each spacing of knots."""
FINE = 0.4
"""Bends of this spacing and less stay as they are however many objects there are. Real objects supply the others."""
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
    fading = objects**-FADE
    amounts = {
        spacing: amount * (max(fading, FLOOR) if spacing <= FINE else fading) for spacing, amount in BENDS.items()
    }
    bend = Bend.random(rng, SHEAR * fading, amounts, half.max())

    factor = 2 ** max(round(math.log2(size / across)), 0)
    frame = render_lattice(
        as_source(crop.image), min(factor, min(crop.image.shape)), bend.on_grid(xs, ys) * size + centre
    )
    relight(
        frame,
        rng.uniform(LEAST_LIGHTING, MOST_LIGHTING) * LIGHT,
        np.resize(rng.standard_normal(10_007, np.float32), frame.size),
    )

    def in_copy(places: np.ndarray) -> np.ndarray:
        return (places + half) * across

    low, high = frame.min(), frame.max()
    image = ((frame - low) * (255 / ((high - low) or 1))).astype(np.uint8)
    box, whole = (in_copy((each.reshape(2, 2) - centre) / size).ravel() for each in (crop.box, crop.frame))
    return Crop(image, in_copy(bend.undo((crop.points - centre) / size)), box, whole, crop.known, crop.visible)


FADE, FLOOR, LIGHT = 0.25, 0.5, 1.0
