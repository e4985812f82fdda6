"""The state of a training run, in a file of arrays that serves only the same data and settings."""

import os
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from lineament.errors import LineamentError
from lineament.imaging.sampling import resample
from lineament.shapes.boxes import bounds
from lineament.stages.examples import Examples
from lineament.storage.output import atomic_write

FORMAT = "lineament checkpoint 1"


class Checkpoint:
    def __init__(self, path: str | os.PathLike[str], examples: Examples, settings: str) -> None:
        self.path, self.metadata = Path(path), {"format": FORMAT, "settings": settings}
        self.data = _describe(examples)

    def read(self) -> dict[str, np.ndarray]:
        """What was last written, or nothing. Any other file is refused, so that it is never overwritten."""
        if not self.path.exists():
            return {}
        try:
            with safe_open(self.path, "numpy") as file:
                metadata = file.metadata() or {}
                if metadata.get("format") != FORMAT:
                    raise self.refusal("is not a checkpoint")
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, OSError) as error:
            raise self.refusal(f"cannot be read as a checkpoint ({error})") from error
        for name, tolerance in (("labels", 1e-4), ("folds", 0), ("images", 0.25)):
            kept, given = arrays.get(name, np.empty(0)), self.data[name]
            if kept.shape != given.shape or not np.allclose(kept, given, 0, tolerance, equal_nan=True):
                raise self.refusal(f"is the checkpoint of a training run with other {name}")
        if metadata != self.metadata:
            raise self.refusal("is the checkpoint of a training run with other settings or another seed")
        return arrays

    def write(self, arrays: dict[str, np.ndarray]) -> None:
        contiguous = {name: np.ascontiguousarray(array) for name, array in (arrays | self.data).items()}
        with atomic_write(self.path) as temporary:
            temporary.write_bytes(save(contiguous, self.metadata))

    def refusal(self, cause: str) -> LineamentError:
        return LineamentError(f"{self.path}: {cause}; delete it, or name another checkpoint")


def _describe(examples: Examples) -> dict[str, np.ndarray]:
    """The labels and a thumbnail of each object, both relative to its box, so that the way of cropping is no matter."""
    labels = np.where(examples.known[..., None], examples.shapes, np.nan)
    boxes = bounds(labels)
    sizes, thumbnails = (boxes[:, 2:] - boxes[:, :2]).max(1), np.empty((len(labels), 4, 4), np.float32)
    for source, box, size, thumbnail in zip(examples.sources, boxes.tolist(), sizes.tolist(), thumbnails, strict=True):
        frame = resample(source, (size / 64, 0.0, box[0], box[1]), 64, 64)
        thumbnail[:] = (frame.reshape(4, 16, 4, 16).mean((1, 3)) - frame.mean()) / (frame.std() + 1e-3)
    labels = (labels - boxes[:, None, :2]) / sizes[:, None, None]
    return {"labels": labels.astype(np.float32), "folds": examples.folds.astype(np.int32), "images": thumbnails}
