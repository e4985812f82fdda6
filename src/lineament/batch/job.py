"""A planned run from start to end: the checks on its outputs, and the way of its results to them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lineament.batch.journal import Journal
from lineament.batch.planning import Plan
from lineament.batch.review import Review, needs_checking
from lineament.batch.running import run
from lineament.batch.tasks import Result
from lineament.batch.writing import as_sample, write_rows
from lineament.core.progress import Notify, Progress, silent
from lineament.dataset import Dataset
from lineament.errors import LineamentError
from lineament.formats import format_for, label_files, label_texts, write_labels
from lineament.formats.lineament_csv import NOT_FOUND, OK
from lineament.model import Model
from lineament.storage.output import DRAWING, FITS, REPORT, Outputs, holds_data, is_stream, labels_from

ERRORS, DOUBTFUL = "with an error", "to check"


@dataclass(frozen=True)
class Output:
    path: Path | None
    format: str = "csv"
    covariance: bool = False
    resume: bool = False
    force: bool = False
    report: Path | None = None

    @staticmethod
    def checked(
        path: Path | None, name: str | None, *, covariance: bool, resume: bool, force: bool, report: Path | None
    ) -> "Output":
        path = None if path == Path("-") else path
        is_file = path is not None and not is_stream(path)
        format = format_for(path or "", name or (None if is_file else "csv"))
        if not is_file and (resume or format.name != "csv"):
            raise LineamentError(f"{'--resume' if resume else format.title} needs a file to write: name it with -o")
        if covariance and format.name != "csv":
            raise LineamentError(f"{path}: {format.title} cannot hold --covariance; write a .csv file")
        return Output(path, format.name, covariance, resume, force, report)


def fit_to_files(
    model: Model,
    work: Plan,
    output: Output,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    notify: Notify = id,
) -> Counter[str]:
    """Do the work and write its outputs. Return how many objects are `OK`, are `NOT_FOUND`, or had `ERRORS`."""
    path, counts, review = output.path, Counter[str](), Review(model)
    fit = partial(run, model, jobs=jobs, scheduler=scheduler)

    def watched(stream: Iterator[list[Result]]) -> Iterator[Result]:
        progress("Fitting", 0, len(work.images))
        for done, results in enumerate(stream, 1):
            for result in results:
                counts[ERRORS if result.error else result.status] += 1
                counts[DOUBTFUL] += needs_checking(result.fit)
                if result.error:
                    notify(f"error: {result.image}: {result.error}")
                if output.report:
                    review.add(result)
                yield result
            progress("Fitting", done, len(work.images))
        if earlier and not counts[OK] + counts[NOT_FOUND]:
            raise LineamentError(f"no image could be used, so {earlier[0]} stays as it was")

    with Outputs(work.inputs, force=output.force) as outputs, ExitStack() as stack:
        earlier = [file for file in _claim(outputs, work, output) if file.is_file() and holds_data(file)]
        for note in work.notes:
            notify(f"note: {note}")
        journal = None
        if path and not is_stream(path):
            journal = stack.enter_context(Journal(path, model, resume=output.resume))
            if journal.holds_fits:
                earlier.append(journal.folder)
                again = f"note: starting again, where --resume would go on with {path}"
                notify("Resuming." if output.resume else again)
            elif output.resume:
                notify(f"note: {path} has no unfinished run, so this one starts from the first image")
        stream = journal.through(work.tasks(), fit) if journal else fit(work.tasks())
        results = watched(stack.enter_context(closing(stream)))
        if path and output.format != "csv":
            data = Dataset((as_sample(result, work) for result in results), work.names, work.scheme)
            losses = write_labels(outputs, data, path, output.format)
        else:
            with outputs.table(path, journal.folder if journal else None) as file:
                write_rows(results, work, file, path, output.covariance)
            pins = Dataset(work.labels.values(), work.names, work.scheme)
            losses = label_texts(pins, path or "", "csv")[1] if pins else []
        for loss in losses:
            notify(f"note: {loss}")
        if output.report:
            with outputs.writing(output.report) as temporary:
                review.write(temporary, jobs=jobs)
    return counts


def _claim(outputs: Outputs, work: Plan, output: Output) -> list[Path]:
    """Return the files that the run's end would replace."""
    files: list[Path] = []
    if path := output.path:
        in_folder = label_files(work.images, path, output.format)
        outputs.claim(path, labels_from([work.pins], path) if work.pins else FITS, in_folder)
        files += [path] if in_folder is None else in_folder
    outputs.claim(output.report, REPORT)
    outputs.claim(work.draw, DRAWING, (work.drawings[image] for image in work.images))
    return files + ([output.report] if output.report else [])
