"""A run's results on their way to a file that appears whole, from a folder that lets a broken run go on."""

import csv
import secrets
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TextIO

from lineament.batch.journal import Journal
from lineament.batch.tasks import Result
from lineament.dataset import Dataset, Sample
from lineament.formats import image_name
from lineament.formats.results import header, row
from lineament.model import Model
from lineament.storage.atomic import atomic_write

CSV_TEXT: dict[str, Any] = {"encoding": "utf-8", "errors": "surrogateescape", "newline": ""}


def write_rows(results: Iterable[Result], file: TextIO, path: Path | None, model: Model, covariance: bool) -> None:
    """Write each row as it comes. Images are named from the folder of `path`, or with none, as they were given."""
    writer = csv.writer(file, lineterminator="\n")
    columns = [header(model.point_count, covariance)]
    for result in results:
        assert isinstance(result.image, Path)
        cells = row(image_name(result.image, path), result.object, result.status, result.fit, covariance)
        writer.writerows([*columns, cells])
        file.flush()
        columns = []


def as_dataset(results: Iterable[Result], model: Model, labels: Mapping[tuple[Path, int], Sample]) -> Dataset:
    """The fits as labels. One that completes a label keeps that label's box, scale and hidden points."""
    samples = []
    for result in results:
        assert isinstance(result.image, Path)
        box, hidden, scale = None, result.fit.hidden, None
        if label := labels.get((result.image, result.object)):
            box, hidden, scale = label.box, hidden if label.hidden is None else hidden | label.hidden, label.scale
        samples.append(Sample(result.image, result.fit.points, box, hidden, scale))
    return Dataset(samples, model.names)


class Unfinished:
    """The folder `OUTPUT.partial`, which holds the journal and the rows so far until the output is whole.

    As a context, it is removed at the end, unless the run broke off with fits that are worth keeping.
    """

    def __init__(self, output: Path, model: Model, *, resume: bool) -> None:
        self._output, self._model = output, model
        self.folder = Path(f"{output.resolve() if output.name in ('', '..') else output}.partial")
        self.folder.mkdir(parents=True, exist_ok=True)
        self.journal = Journal(self.folder / "journal", model, resume=resume)
        self._remove_rows()

    def write_csv(self, results: Iterable[Result], covariance: bool) -> None:
        # With a name of its own, no two runs can ever write into one file.
        rows = self.folder / f"rows-{secrets.token_hex(4)}.csv"
        with rows.open("x", **CSV_TEXT) as file:
            write_rows(results, file, self._output, self._model, covariance)
        with atomic_write(self._output) as temporary:
            shutil.move(rows, temporary)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error and self.journal.holds_fits:
            error.add_note(f"the fits so far are kept in {self.folder}: add --resume to go on")
            return
        self._remove_rows()
        self.journal.path.unlink(missing_ok=True)
        with suppress(OSError):  # someone has put a file of their own there
            self.folder.rmdir()

    def _remove_rows(self) -> None:
        for rows in self.folder.glob("rows-????????.csv"):
            rows.unlink()
