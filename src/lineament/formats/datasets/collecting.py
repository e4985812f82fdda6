"""Which files of a folder are labels, and the entries in them."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from lineament.errors import LineamentError
from lineament.formats.common.document import HEAD, Document, NotLabels
from lineament.formats.common.format import Entry, Format, Holds
from lineament.formats.datasets.registry import BINARY_FORMATS, LABEL_SUFFIXES, READERS, recognise
from lineament.storage.output import FITS
from lineament.storage.paths import identity, walk
from lineament.storage.receipts import is_untouched

_DEEPLABCUT_COPIES = ("training-datasets", "evaluation-results", "dlc-models")
_TEXT_READERS = [format for format in READERS if format.suffix == ".txt"]


class Label(NamedTuple):
    entry: Entry
    file: Path
    format: Format

    @property
    def is_sidecar(self) -> bool:
        """Whether the file is about one image alone."""
        return self.format.file_for_each != "set" or (self.format.name == "imagej" and not self.entry.image)

    @property
    def origin(self) -> tuple[object, ...]:
        """What the labels that were written together have in common."""
        return self.format.name, self.file.parent if self.is_sidecar else self.file


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was passed over or looks odd, but does no harm."""
    unused: list[str] = field(default_factory=list)
    """What the label files hold beside what was read, and what a new file of these labels will therefore lack."""
    files: list[Path] = field(default_factory=list)
    """Every label, box and image file that was used."""
    formats: list[str] = field(default_factory=list)


class _File(NamedTuple):
    document: Document
    format: Format
    entries: list[Entry]
    holds_fits: bool


class Collector:
    """Reads each file once, and keeps what there is to say of them."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._seen: set[str] = set()
        self._unused: dict[str, list[str]] = {}
        self.refusals: list[str] = []
        """Why files of known kinds, in folders, were passed over."""

    def labels(self, paths: list[Path]) -> list[Label]:
        labels = []
        for path in sorted(paths, key=Path.is_dir):  # a file that is named is used, whatever its folder makes of it
            files = self._in_folder(path) if path.is_dir() else self._files([path], in_folder=False)
            labels += [(paths.index(path), label) for file in files for label in self._taken(file)]
        for what, places in self._unused.items():
            where = places[0] if len(places) == 1 else f"{places[0]} and {len(places) - 1:,} other places"
            self._findings.unused.append(f"{what} are not read: {where}")
        return [label for _, label in sorted(labels, key=lambda pair: pair[0])]

    def _in_folder(self, folder: Path) -> list[_File]:
        """The best kind of file that a folder has: labels, else their exports, else a model's fits."""
        files = list(self._files(list(self._candidates(folder)), in_folder=True))
        ranks = [2 if file.holds_fits else int(file.format.is_export) for file in files]
        best = min((rank for rank, file in zip(ranks, files, strict=True) if file.entries), default=2)
        kept, exports = [], []
        for rank, file in zip(ranks, files, strict=True):
            if rank <= best:
                kept.append(file)
            elif file.holds_fits:  # a model must not learn from its own output by accident
                corrected = [entry for entry in file.entries if entry.checked and entry.has_points]
                kept += [file._replace(entries=corrected)] * bool(corrected)
                what = "the fits that are not corrected" if corrected else "these are fits, so they"
                self._findings.notes.append(f"{file.document.path}: {what} are passed over; name the file to use them")
            else:
                exports.append(file)
        if exports:
            example = f"{exports[0].document.path} ({exports[0].format.title})"
            self._findings.notes.append(
                f"{len(exports):,} files that may be exports of the other labels are passed over, such as {example};"
                " name them to use them"
            )
        return kept

    def _candidates(self, folder: Path) -> Iterator[Path]:
        @functools.cache
        def is_copy(place: Path) -> bool:
            if place.name.startswith(_DEEPLABCUT_COPIES) and place.with_name("labeled-data").is_dir():
                self._findings.notes.append(f"{place}: DeepLabCut's own copies and results are passed over")
                return True
            return False

        for file in walk(folder, LABEL_SUFFIXES | BINARY_FORMATS.keys()):
            is_hdf5 = file.suffix.lower() == ".h5"  # it matters only if it is the one copy of someone's labels
            is_needed = file.name.startswith("CollectedData") or file.stem.endswith(".analysis")
            if is_hdf5 and (not is_needed or file.with_suffix(".csv").exists()):
                continue
            if not any(is_copy(folder / place) for place in file.relative_to(folder).parents[:-1]):
                yield file

    def _files(self, paths: list[Path], in_folder: bool) -> Iterator[_File]:
        for path in paths:
            if identity(path) in self._seen:
                continue
            self._seen.add(identity(path))
            document, file = Document(path), None
            with document.at():
                try:
                    file = self._read(document, in_folder)
                except NotLabels as error:
                    if not in_folder:
                        raise
                    self.refusals.append(f"{path}: {error}")
            if file:
                yield file
            else:
                self._findings.problems += document.problems

    def _read(self, document: Document, in_folder: bool) -> _File | None:
        suffix = document.path.suffix.lower()
        if in_folder and suffix == ".txt":  # most are no labels at all
            format = _text_format(document)
        elif not (format := recognise(document)):
            if not document.text.strip():
                raise LineamentError("the file is empty")
            if not in_folder or suffix not in (".csv", ".json", ".xml"):
                raise LineamentError(f"not labels in any of the formats {', '.join(each.title for each in READERS)}")
            self._findings.notes.append(f"{document.path}: not a label file, so it is passed over")
        if not format:
            return None
        entries = []
        for entry in format.read(document):
            with document.at(entry.source.removeprefix(document.place()).removeprefix(", ")):
                entries.append(entry.validated())
        if Holds.UNCHECKED not in format.holds and format.write and is_untouched(document.path, FITS):
            entries = [replace(entry, checked=False) for entry in entries]
        # A folder's files are all kept until the end, and LabelMe's hold their images.
        bare = Document(document.path)
        bare.problems, bare.notes, bare.unused = document.problems, document.notes, document.unused
        return _File(bare, format, entries, format.holds_fits(document))

    def _taken(self, file: _File) -> list[Label]:
        findings, document = self._findings, file.document
        findings.files.append(document.path)
        findings.formats += [file.format.title] * (file.format.title not in findings.formats)
        findings.problems += document.problems
        findings.notes += document.notes
        for what, place in document.unused:
            self._unused.setdefault(what, []).append(place)
        return [Label(entry, document.path, file.format) for entry in file.entries]


def _text_format(document: Document) -> Format | None:
    try:
        is_text = document.path.stat().st_size <= HEAD and document.text is not None
    except (LineamentError, OSError):
        return None
    return next((format for format in _TEXT_READERS if is_text and format.recognises(document)), None)
