"""A run's results as labels or as rows of CSV, with all that was read of their objects."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TextIO

import numpy as np

from lineament.batch.planning import Plan
from lineament.batch.tasks import Result
from lineament.dataset import Sample
from lineament.formats.common.table import as_text, csv_text, image_name
from lineament.formats.lineament_csv import header, row
from lineament.storage.output import is_stream


def as_sample(result: Result, work: Plan) -> Sample:
    """The fit as a label, with its box and its scale. What a person said of a point stands, found or not."""
    image, fit = Path(str(result.image)), result.fit
    label = work.labels.get((image, result.object))
    scale = work.scale or (label and label.scale) or work.scales.get(image) or result.scale
    if not label:
        box = hints[result.object].box if (hints := work.hints.get(image)) and not result.error else None
        return Sample(image, fit.points, box, fit.hidden, scale, checked=False)
    known = ~np.isnan(label.points[:, 0])
    points = np.where(known[:, None], label.points, fit.points)
    hidden = np.where(known, False if label.hidden is None else label.hidden, fit.hidden)
    checked = label.checked and bool(known.all() or not fit.found)
    return replace(label, image=image, points=points, hidden=hidden, scale=scale, checked=checked)


def write_rows(results: Iterable[Result], work: Plan, file: TextIO, path: Path | None, covariance: bool) -> None:
    """Write each row as it comes to `file`, which will be `path`, or with none is the standard output."""
    origin = None if path is None or is_stream(path) else path
    has_hidden = any(label.hidden is not None for label in work.labels.values())
    has_box = any(hint.box for hints in work.hints.values() for hint in hints)
    has_specimen = any(label.specimen for label in work.labels.values())
    for count, result in enumerate(results):
        sample = as_sample(result, work)
        hidden = np.zeros_like(result.fit.hidden) if sample.hidden is None else sample.hidden
        cells = row(
            image_name(str(result.image), origin),
            result.object,
            result.status,
            replace(result.fit, points=sample.points, hidden=hidden, names=work.names),
            covariance,
            hidden=has_hidden,
            box=has_box and sample.box,
            scale=sample.scale,
            checked=sample.checked,
        )
        if not count:
            columns = header(len(hidden), covariance, hidden=has_hidden, box=has_box)
            file.write(csv_text([columns + ["specimen"] * has_specimen]))
        file.write(csv_text([cells + [as_text(sample.specimen)] * has_specimen]))
        file.flush()
