"""A run's results as rows of CSV, or as labels."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from lineament.batch.tasks import Result
from lineament.dataset import Dataset, Sample
from lineament.formats.common.table import csv_text, image_name
from lineament.formats.lineament_csv import header, row
from lineament.model import Model
from lineament.storage.output import growing_table, is_stream


def write_rows(
    results: Iterable[Result], path: Path | None, model: Model, covariance: bool, folder: Path | None = None
) -> None:
    """Write each row as it comes, to a file or else the standard output. Until the end, a file lies in `folder`."""
    columns, origin = [header(model.point_count, covariance)], None if path is None or is_stream(path) else path
    with growing_table(path, folder) as file:
        for result in results:
            cells = row(image_name(str(result.image), origin), result.object, result.status, result.fit, covariance)
            file.write(csv_text([*columns, cells]))
            file.flush()
            columns = []


def as_dataset(results: Iterable[Result], model: Model, labels: Mapping[tuple[Path, int], Sample]) -> Dataset:
    """The fits as labels. One that completes a label keeps that label's box, scale and hidden points."""
    samples = []
    for result in results:
        box, hidden, scale = None, result.fit.hidden, None
        if label := labels.get((Path(str(result.image)), result.object)):
            box, hidden, scale = label.box, hidden if label.hidden is None else hidden | label.hidden, label.scale
        samples.append(Sample(result.image, result.fit.points, box, hidden, scale))
    return Dataset(samples, model.names)
