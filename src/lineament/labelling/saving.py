"""Writing the labels for the user, with or without fits for the rest, and the model."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lineament.core.progress import Notify
from lineament.dataset import Dataset, Sample, Scheme
from lineament.errors import LineamentError
from lineament.formats import label_files, write_labels
from lineament.formats.datasets.objects import has_points
from lineament.labelling.documents import Identity, Object, Origin, Saved
from lineament.labelling.opening import Found
from lineament.labelling.places import Places
from lineament.labelling.session import Session
from lineament.labelling.work import IMPORTED, OURSELVES, Work
from lineament.storage.output import LABELS, Outputs


class RefusedError(LineamentError):
    """An output would replace a file that is not this work's own untouched one."""


class Written(NamedTuple):
    files: list[Path]
    checked: int
    proposed: int
    notes: list[str]


def check_outputs(places: Places, found: Found, force: bool) -> None:
    """Refuse now, for new work, what would be refused after an afternoon."""
    images = found.images or [Path(str(sample.image)) for sample in found.reading.everything]
    with Outputs([places.source, *found.reading.files], force=force) as outputs:
        outputs.claim(places.output, LABELS, label_files(images, places.output, places.format))


def save_on_leaving(session: Session, places: Places, force: bool, notify: Notify) -> list[Path]:
    """Bring the checked labels up to date, unless that would take away the fits that were saved with them."""
    work = session.work
    saved = work.recall("saved", Saved) or Saved(format=places.format, with_fits=False, edits=0)
    if not work.checked() or work.store.edits(OURSELVES, IMPORTED) == saved.edits:
        return []
    if saved.with_fits:
        notify(f"note: {places.labels(saved.format)} lacks your latest edits; to add them, save again on the page")
        return []
    try:
        written = save(session, places, saved.format, with_fits=False, force=force)
    except LineamentError as error:
        error.add_note(f"your work is kept in {places.work}, and the same command goes on with it")
        raise
    for note in written.notes:
        notify(f"note: {note}")
    return written.files


def save(session: Session, places: Places, format: str, *, with_fits: bool, force: bool = False) -> Written:
    """Write the checked objects or, `with_fits`, train on all of them, and write every object and the model.

    Without `force`, only what this same work wrote, and nobody has changed, is replaced.
    """
    work, path = session.work, places.labels(format)
    kind = f"{LABELS} from the work {work.read('identity', Identity).token}"
    with Outputs([places.source], force=force) as outputs:
        try:
            outputs.claim(path, kind, label_files(work.images.values(), path, format))
            outputs.claim(places.model if with_fits else None, kind)
        except LineamentError as error:
            if "--force" not in str(error):
                raise
            raise RefusedError(str(error).rpartition(";")[0]) from None
        while with_fits and session.learner.step(final=True):
            pass
        notes = [session.learner.problem] if with_fits and session.learner.problem else []
        edits, ids = work.store.edits(OURSELVES, IMPORTED), work.scheme.ids
        samples = list(_samples(session, ids, with_fits, notes)) if ids else []
        objects = list(filter(has_points, samples))
        if not objects:
            raise LineamentError("there is nothing to save yet: accept an image first")
        losses = write_labels(outputs, _dataset(work, samples, ids), path, format)
        written = [path]
        if with_fits and (judge := session.learner.judge) and set(judge.ids) <= set(ids):
            names, outlines = work.scheme.names(judge.ids), work.scheme.edges(judge.ids)
            with outputs.writing(places.model) as temporary:
                replace(judge.proposer.model, names=names, outlines=outlines).save(temporary)
            written.append(places.model)
    work.write({"saved": Saved(format=format, with_fits=with_fits, edits=edits)})
    checked = sum(sample.checked for sample in objects)
    return Written(written, checked, len(objects) - checked, notes + losses)


def _dataset(work: Work, samples: list[Sample], ids: list[str]) -> Dataset:
    origin = work.read("origin", Origin)
    curves, twins = (origin.curves, origin.twins) if origin.ids == ids else ((), ())
    return Dataset(samples, work.scheme.names(ids), Scheme(origin.category, work.scheme.edges(ids), curves, twins))


def _with_fits(each: Object, ids: list[str]) -> Object:
    """A checked object that is saved with a proposed point is a proposal."""
    has_fits = not (each.marks.keys() - each.settled.keys()).isdisjoint(ids)
    return each.model_copy(update={"checked": False}) if has_fits else each


def _samples(session: Session, ids: list[str], with_fits: bool, notes: list[str]) -> Iterator[Sample]:
    """An image in which there is no object gives a sample of missing points. Skipping one loses no checked object."""
    work, empty, skipped = session.work, 0, 0
    for image, state in work.states().items():
        takes_fits = with_fits and state != "skipped"
        if not (takes_fits or state == "checked" or work.summary(image).checked):
            skipped += state == "skipped"
            continue
        annotation, problem, scale = work.annotation(image), "", None
        if takes_fits and state in ("new", "incomplete"):
            annotation, _, problem = session.sheet(image)
            notes += [problem] * bool(problem)
        with suppress(LineamentError):  # its labels are worth saving even if the image has gone
            scale = session.scale(image, annotation)
        objects = [_with_fits(each, ids) if takes_fits else each for each in annotation.objects]
        samples = [work.sample(image, each, ids, scale) for each in objects if each.checked or takes_fits]
        empty += not (problem or state == "checked" or any(map(has_points, samples)))
        yield from samples or [work.sample(image, Object(checked=state == "checked"), ids, scale)]
    notes += [f"No object was found in {empty:,} of the images."] * bool(empty)
    notes += [f"Skipped images are left out: {skipped:,}."] * bool(skipped)
