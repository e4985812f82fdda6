"""Learn the landmarks of any object from a few labelled images, then find them in photos and video."""

import importlib
from typing import TYPE_CHECKING, Any

# Names are imported when first used, so that the command starts at once.
if TYPE_CHECKING:
    from lineament.batch import fit_images as fit_images
    from lineament.dataset import Dataset as Dataset
    from lineament.dataset import Sample as Sample
    from lineament.drawing import draw as draw
    from lineament.errors import LineamentError as LineamentError
    from lineament.evaluation.evaluating import evaluate as evaluate
    from lineament.evaluation.report import write_report as write_report
    from lineament.fitting import Fit as Fit
    from lineament.formats import read_dataset as read_dataset
    from lineament.formats import write_dataset as write_dataset
    from lineament.model import Model as Model
    from lineament.model import load as load
    from lineament.responses import draw_responses as draw_responses
    from lineament.responses import response_maps as response_maps
    from lineament.tracking import Tracker as Tracker
    from lineament.tracking import track as track
    from lineament.training import train as train

_HOMES = {
    "Dataset": "dataset",
    "Fit": "fitting",
    "LineamentError": "errors",
    "Model": "model",
    "Sample": "dataset",
    "Tracker": "tracking",
    "draw": "drawing",
    "draw_responses": "responses",
    "evaluate": "evaluation.evaluating",
    "fit_images": "batch",
    "load": "model",
    "read_dataset": "formats",
    "track": "tracking",
    "response_maps": "responses",
    "train": "training",
    "write_dataset": "formats",
    "write_report": "evaluation.report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
