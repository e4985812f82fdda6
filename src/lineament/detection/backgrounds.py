"""The pictures from which the detector learns what is not the object.

Training photos hold objects that nobody labelled. So the negatives come from generated clutter, from photos turned to
angles at which the object was never seen, and from the photos as they are, less whatever looks like the object.
"""

from typing import NamedTuple

import numpy as np

from lineament.detection.detector import turns_of
from lineament.imaging.clutter import clutter
from lineament.imaging.workspace import Workspace
from lineament.shapes.similarity import as_complex, as_points, fit_poses
from lineament.stages.examples import Examples, Scene

CLUTTER_PICTURES = 40
OVERLAP = 0.7
SMALLEST_IN_SCENES = 22.0
"""In pixels: a third of a scene's usual object, so that negatives are of all the sizes that a search meets."""


class Background(NamedTuple):
    """A picture to draw negatives from."""

    workspace: Workspace
    objects: np.ndarray
    """(objects, 2) complex: the centre, and the scale and turn, of those that are labelled."""
    is_empty: bool
    """Whether it certainly has no other object."""
    turns: tuple[float, ...]
    """At which it is scanned."""


def make_backgrounds(examples: Examples, rng: np.random.Generator) -> list[Background]:
    mean, angles = examples.shape_model.mean, np.array(examples.placement.angles)

    def background(scene: Scene, quarter_turns: int) -> Background:
        image, shapes = scene.image, as_complex(scene.shapes)
        for _ in range(quarter_turns):
            image, shapes = np.rot90(image), -1j * (shapes - (image.shape[1] - 1))
        factors, shifts = fit_poses(mean, as_points(shapes))
        is_empty = np.cos(angles[:, None] - angles - quarter_turns * np.pi / 2).max() < 0.3
        return Background(
            Workspace(np.ascontiguousarray(image)),
            np.hstack([shifts, factors]),
            bool(is_empty),
            tuple(rng.choice(turns_of(angles), 1)),
        )

    turns: list[tuple[int, ...]] = [(0, 2, 1, 3)] * len(examples.scenes)
    scenes = examples.scenes[:: max(len(examples.scenes) // examples.scaled(len(examples.scenes) + 25), 1)]
    if len(examples.scenes) > 80:
        turns = [(0, 2) if number % 2 else (0, 1 + number % 4) for number in range(len(turns))]
    photos = [background(scene, turn) for scene, some in zip(scenes, turns, strict=False) for turn in some]
    generated = [
        Workspace(clutter(300, 220, rng)) for _ in range(min(examples.scaled(CLUTTER_PICTURES), CLUTTER_PICTURES))
    ]
    return photos + [Background(workspace, np.empty((0, 2), complex), True, (0.0,)) for workspace in generated]


def is_on_object(
    background: Background, centres: np.ndarray, poses: np.ndarray, turns: np.ndarray | float | None = 0.0
) -> np.ndarray:
    """Whether fits from these places might well end on a labelled object.

    Poses are complex, and turned by `turns` more. With None, any turn will do.
    """
    sizes = abs(poses)
    object_centres, factors = background.objects.T[..., None]
    is_near = (abs(centres - object_centres) < 0.5 * abs(factors)) & (abs(np.log(sizes / abs(factors))) < 0.6)
    return (is_near & (turns is None or np.cos(np.angle(poses / factors) + turns) > 0.4)).any(0)


def overlaps_object(background: Background, centres: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Whether these places are so close to a labelled object that no unlabelled one can be there."""
    object_centres, factors = background.objects.T[..., None]
    return (abs(centres - object_centres) < OVERLAP * np.maximum(abs(factors), abs(poses))).any(0)
