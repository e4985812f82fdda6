"""A planned run from start to end: the checks on its outputs, and the way of its results to them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lineament.batch.journal import Journal
from lineament.batch.planning import Plan
from lineament.batch.review import Review
from lineament.batch.running import run
from lineament.batch.tasks import Result
from lineament.batch.writing import as_dataset, write_rows
from lineament.core.progress import Notify, Progress, silent
from lineament.errors import LineamentError
from lineament.formats import format_for, write_dataset
from lineament.formats.datasets.guard import Guard
from lineament.model import Model
from lineament.plotting.drawing import check_drawing
from lineament.storage.output import check_writable, is_stream

ERRORS = "with an error"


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
        check_writable(path, is_folder=path is not None and format.file_for_each != "set" and not path.is_file())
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
    path, counts, guard = output.path, Counter[str](), Guard(work.inputs, output.force)
    for file in (path, output.report, *work.drawings.values()):
        guard.check(file)
    for drawing in work.drawings.values():
        check_drawing(drawing, output.force)
    for note in work.notes:
        notify(f"note: {note}")
    review, fit = Review(model), partial(run, model, jobs=jobs, scheduler=scheduler)

    def watched(stream: Iterator[list[Result]]) -> Iterator[Result]:
        progress("Fitting", 0, len(work.images))
        for done, results in enumerate(stream, 1):
            for result in results:
                counts[ERRORS if result.error else result.status] += 1
                if result.error:
                    notify(f"error: {result.image}: {result.error}")
                if output.report:
                    review.add(result)
                yield result
            progress("Fitting", done, len(work.images))

    with Journal(path, model, resume=output.resume) if path and not is_stream(path) else nullcontext() as journal:
        if journal and journal.holds_fits:
            notify("Resuming." if output.resume else f"note: starting again, where --resume would go on with {path}")
        elif output.resume:
            notify(f"note: {path} has no unfinished run, so this one starts from the first image")
        with closing(journal.through(work.tasks(), fit) if journal else fit(work.tasks())) as stream:
            if path and output.format != "csv":
                data = as_dataset(watched(stream), model, work.labels)
                for loss in write_dataset(data, path, format=output.format, force=output.force):
                    notify(f"note: {loss}")
            else:
                write_rows(watched(stream), path, model, output.covariance, journal.folder if journal else None)
        if output.report:
            review.write(output.report, jobs=jobs)
    return counts
