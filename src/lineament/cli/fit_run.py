"""One run of `lineament fit`: the checks on its outputs, the way of its results to them, and what it says."""

import io
import logging
import sys
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path

from lineament.batch.planning import Plan
from lineament.batch.running import run
from lineament.batch.tasks import NOT_FOUND, OK, Result, Task
from lineament.batch.writing import CSV_TEXT, Unfinished, as_dataset, write_rows
from lineament.cli.messages import counted, say, working
from lineament.cli.options import check_writable, is_stream
from lineament.drawing import is_drawing
from lineament.errors import LineamentError
from lineament.formats import Guard, format_for, write_dataset
from lineament.model import Model
from lineament.progress import Progress


@dataclass(frozen=True)
class Output:
    path: Path | None
    format: str = "csv"
    covariance: bool = False
    resume: bool = False
    force: bool = False

    @staticmethod
    def checked(path: Path | None, name: str | None, *, covariance: bool, resume: bool, force: bool) -> "Output":
        path = None if path == Path("-") else path
        is_file = path is not None and not is_stream(path)
        format = format_for(path or "", name or (None if is_file else "csv"))
        if not is_file and (resume or format.name != "csv"):
            raise LineamentError(f"{'--resume' if resume else format.title} needs a file to write: name it with -o")
        if covariance and format.name != "csv":
            raise LineamentError(f"{path}: {format.title} cannot hold --covariance; write a .csv file")
        check_writable(path, is_folder=path is not None and format.file_for_each != "set" and not path.is_file())
        return Output(path, format.name, covariance, resume, force)


def check_drawing(path: Path, force: bool) -> None:
    if not force and path.exists() and not is_drawing(path):
        raise LineamentError(f"{path}: this is no earlier drawing; choose another folder, or replace it with --force")


class FitRun:
    def __init__(
        self, model: Model, work: Plan, output: Output, report: Path | None, jobs: int | None, scheduler: str | None
    ) -> None:
        self._model, self._work, self._output, self._report = model, work, output, report
        self._jobs, self._scheduler = jobs, scheduler
        self._counts: Counter[str] = Counter()
        if scheduler:  # it logs tracebacks of what we recover from, or tell in a line
            logging.getLogger("distributed.client").disabled = True
        self._review = None
        if report:
            from lineament.evaluation.review import Review

            self._review = Review(model)

    def complete(self) -> bool:
        """Do the work, and return whether every image could be read."""
        self._guard()
        for note in self._work.notes:
            say(f"note: {note}")
        path = self._output.path
        if path is None or is_stream(path):
            self._stream(path)
            self._write_report()
        else:
            with Unfinished(path, self._model, resume=self._output.resume) as unfinished:
                self._save(path, unfinished)
                self._write_report()
        if path or self._report or len(self._work.images) > 1:
            say(self._summary())
        return not self._counts["errors"]

    def _guard(self) -> None:
        guard = Guard(self._work.inputs, self._output.force)
        guard.check(self._output.path)
        guard.check(self._report)
        for drawing in self._work.drawings.values():
            guard.check(drawing)
            check_drawing(drawing, self._output.force)

    def _stream(self, path: Path | None) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(**CSV_TEXT)
        with (
            working(shown=len(self._work.images) > 1 and not sys.stdout.isatty()) as progress,
            closing(self._run(self._work.tasks())) as stream,
            path.open("w", **CSV_TEXT) if path else nullcontext(sys.stdout) as file,
        ):
            write_rows(self._watched(stream, progress), file, None, self._model, self._output.covariance)

    def _save(self, path: Path, unfinished: Unfinished) -> None:
        output = self._output
        if unfinished.journal.holds_fits:
            say("Resuming." if output.resume else f"note: starting again, where --resume would go on with {path}")
        elif output.resume:
            say(f"note: {path} has no unfinished run, so this one starts from the first image")
        with (
            working(shown=len(self._work.images) > 1) as progress,
            closing(unfinished.journal.through(self._work.tasks(), self._run)) as stream,
        ):
            results = self._watched(stream, progress)
            if output.format == "csv":
                unfinished.write_csv(results, output.covariance)
                return
            data = as_dataset(results, self._model, self._work.labels)
        for loss in write_dataset(data, path, format=output.format, force=output.force):
            say(f"note: {loss}")

    def _run(self, tasks: Iterator[Task]) -> Generator[list[Result], None, None]:
        return run(self._model, tasks, jobs=self._jobs, scheduler=self._scheduler)

    def _watched(self, stream: Iterator[list[Result]], progress: Progress) -> Iterator[Result]:
        progress("Fitting", 0, len(self._work.images))
        for done, results in enumerate(stream, 1):
            for result in results:
                self._counts["errors" if result.error else result.status] += 1
                if result.error:
                    say(f"error: {result.image}: {result.error}")
                if self._review:
                    self._review.add(result)
                yield result
            progress("Fitting", done, len(self._work.images))

    def _write_report(self) -> None:
        if self._review and self._report:
            self._review.write(self._report, jobs=self._jobs)

    def _summary(self) -> str:
        parts = [f"Fitted {counted(self._counts[OK], 'object')} in {counted(len(self._work.images), 'image')}"]
        for kind, words in ((NOT_FOUND, NOT_FOUND), ("errors", "with an error")):
            parts += [f"{self._counts[kind]:,} {words}"] if self._counts[kind] else []
        written = [str(path) for path in (self._output.path, self._report) if path]
        return "; ".join(parts) + (f". Wrote {' and '.join(written)}" if written else "")
