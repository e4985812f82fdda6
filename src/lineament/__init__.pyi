from .batch import fit_images as fit_images
from .dataset import Dataset as Dataset
from .dataset import Sample as Sample
from .dataset import Scheme as Scheme
from .errors import LineamentError as LineamentError
from .evaluation.evaluating import cross_validate as cross_validate
from .evaluation.evaluating import evaluate as evaluate
from .evaluation.report import write_report as write_report
from .fit import Fit as Fit
from .formats import read_dataset as read_dataset
from .formats import write_dataset as write_dataset
from .measuring import Measurements as Measurements
from .measuring import measure as measure
from .measuring import to_dataframe as to_dataframe
from .model import Model as Model
from .model import load as load
from .plotting.drawing import draw as draw
from .responses import draw_responses as draw_responses
from .responses import response_maps as response_maps
from .tracking import Tracker as Tracker
from .tracking import track as track
from .training.pipeline import train as train

__version__: str
