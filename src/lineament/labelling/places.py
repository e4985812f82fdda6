"""Where a labelling job's files are."""

from pathlib import Path
from typing import NamedTuple

from lineament.errors import LineamentError
from lineament.formats import FORMATS, format_for


class Places(NamedTuple):
    """All but the source take their names from the output."""

    source: Path
    output: Path
    format: str

    @staticmethod
    def of(source: Path, output: Path | None = None, format: str | None = None) -> "Places":
        """By default the output lies beside the source, so that the same work opens from any directory."""
        if not source.exists():
            raise LineamentError(f"{source}: no such file or folder")
        if output:
            return Places(source, output, format_for(output, format).name)
        named = source.resolve() if source.name in ("", "..") else source
        beside = named.parent / f"{named.name if named.is_dir() else named.stem}-labels.csv"
        places = Places(source, beside, "csv")
        return Places(source, places.labels(format or "csv"), format_for(beside, format).name)

    def labels(self, format: str) -> Path:
        """The file, or the folder of files, for labels in any format."""
        target = format_for(self.output, format)
        if target.name == self.format:
            return self.output
        if target.file_for_each != "set":
            return self._named(f".{target.name}" + "-files" * (f".{target.name}" == target.suffix))
        path = self._named(target.suffix)
        is_plain = format_for(path) is target and path != self.output
        return path if is_plain else self._named(f".{target.name}{target.suffix}")

    @property
    def work(self) -> Path:
        return self._named(".work")

    @property
    def model(self) -> Path:
        return self._named(".lineament")

    @property
    def frames(self) -> Path:
        return self._named(".frames")

    def _named(self, ending: str) -> Path:
        target, name = FORMATS[self.format], self.output.resolve().name
        for own in (target.suffix, f".{target.name}-files", f".{target.name}"):
            name = name[: -len(own)] if name.lower().endswith(own) else name
        return (self.output if self.output.name not in ("", "..") else self.output.resolve()).with_name(name + ending)
