"""A label file, parsed on demand as lines, JSON or XML, with the problems found in it."""

import csv
import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import XMLParser

from lineament.errors import LineamentError

MAX_LABEL_BYTES = 1_000_000_000
HEAD = 1 << 20
"""As much of a file as it takes to hold the header for the most points allowed."""

_DECLARED = re.compile(
    rb"""\s*<\?xml[^>]*encoding=["'](?!ISO-8859-1["'])([\w-]+)"""
)  # imglab declares that of any file
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)")
_DECIMAL = {mark: re.compile(rf"\d\{mark}\d") for mark in ".,"}
_GROUPED = re.compile(r"(?<![\d.,])[1-9]\d{0,2}[.,]\d{3}(?![\d.,])")


class NotLabels(LineamentError):
    """A file of a known kind that holds no labels we can use. In a folder it is passed over."""


class Document:
    def __init__(self, path: Path, head_only: bool = False) -> None:
        self.path = path
        self._head_only = head_only
        self.problems: list[str] = []
        self.notes: list[str] = []
        self.unused: list[tuple[str, str]] = []
        """What was seen and not read, each with its place."""
        self._marks: set[str] = set()
        self._grouped = ""

    def place(self, where: int | str = "") -> str:
        """The file and a line number or other place in it, for messages."""
        return f"{self.path}, line {where}" if isinstance(where, int) else f"{self.path}{where and ', '}{where}"

    @contextmanager
    def at(self, where: int | str = "") -> Iterator[str]:
        """Read one part of the file. A fault in it is recorded, and reading goes on after the block."""
        place = self.place(where)
        try:
            yield place
        except LineamentError as error:
            self.problems.append(str(error) if str(error).startswith(self.place()) else f"{place}: {error}")
        except OSError as error:
            self.problems.append(f"{place}: {error.strerror}")
        except KeyError as error:
            self.problems.append(f"{place}: {error} is missing")
        except (ValueError, TypeError, IndexError, AttributeError, OverflowError, RecursionError, csv.Error) as error:
            self.problems.append(f"{place}: not laid out as its format requires ({error})")

    def note(self, text: str) -> None:
        if (line := f"{self.place()}: {text}") not in self.notes:
            self.notes.append(line)

    def pass_over(self, what: str, where: int | str = "") -> None:
        self.unused.append((what, self.place(where)))

    def fault(self, where: int | str, cause: str) -> LineamentError:
        return LineamentError(f"{self.place(where)}: {cause}")

    @cached_property
    def text(self) -> str:
        from bs4 import UnicodeDammit

        if self.path.stat().st_size > MAX_LABEL_BYTES and not self._head_only:
            raise LineamentError(f"larger than the limit of {MAX_LABEL_BYTES:,} bytes for a label file")
        with self.path.open("rb") as file:
            data = b"".join(file.readlines(HEAD)) if self._head_only else file.read()
        if not data:
            return ""
        declared = [match[1].decode()] if (match := _DECLARED.match(data)) else []
        text = UnicodeDammit(data, user_encodings=["utf-8", *declared, "cp1252", "latin-1"]).unicode_markup
        if text is None or "\0" in text:
            raise LineamentError("a binary file, where labels are text")
        return text

    @cached_property
    def lines(self) -> list[tuple[int, str]]:
        """The lines that are not blank, stripped, with their numbers."""
        lines = enumerate(map(str.strip, re.split(r"\r\n?|\n", self.text)), 1)
        return [(number, line) for number, line in lines if line]

    @cached_property
    def json(self) -> dict[str, Any]:
        """The file's JSON object. Empty if it is not JSON."""
        return self._parsed() if re.match(r'\s*\{\s*"', self.text) else {}

    @cached_property
    def json_list(self) -> list[Any]:
        """The file's JSON list of objects. Empty if it is not one."""
        return self._parsed() if re.match(r'\s*\[\s*\{\s*"', self.text) else []

    def _parsed(self) -> Any:
        try:
            return json.loads(self.text)
        except json.JSONDecodeError as error:
            raise self.fault(error.lineno, f"damaged JSON ({error.msg})") from None

    @cached_property
    def xml(self) -> Element:
        """The file's root element, nameless if it is not XML. Each element has its line in the attribute `@`."""
        if not re.match(r"\s*<", self.text):
            return Element("")

        def element(tag: str, attributes: dict[str, str]) -> Element:
            return Element(tag, attributes | {"@": str(parser.parser.CurrentLineNumber + blank_lines)})

        text = self.text.lstrip()
        blank_lines = self.text.count("\n", 0, len(self.text) - len(text))
        text = escaped_ampersands(text)  # imglab escapes nothing
        parser = XMLParser(target=TreeBuilder(element_factory=element))
        try:
            parser.feed(text)
            return parser.close()
        except DefusedXmlException:
            raise LineamentError("declares XML entities, which are never expanded") from None
        except ParseError as error:
            cause = str(error).partition(":")[0]
            raise self.fault(error.position[0] + blank_lines, f"damaged XML ({cause})") from None

    def numbers(self, cells: Sequence[str], where: int) -> list[float]:
        """Coordinates with decimal points or decimal commas. An empty cell is NaN."""
        joined = " ".join(cells)
        self._marks.update(mark for mark, pattern in _DECIMAL.items() if mark in joined and pattern.search(joined))
        if not self._grouped and (grouped := _GROUPED.search(joined)):
            self._grouped = f"{self.place(where)}: {grouped[0]!r}"
        try:
            values = [number(cell) for cell in cells]
        except LineamentError as error:
            raise self.fault(where, str(error)) from None
        if self._grouped and len(self._marks) == 2:
            self._marks.add("reported")
            raise LineamentError(
                f"{self._grouped} is ambiguous, as the file has both points and commas inside numbers: "
                "save it with one decimal mark and no thousands separator"
            )
        return values

    def point(self, line: str, where: int) -> list[float]:
        """The x and y on a line of their own."""
        cells = line.replace(";", " ").split()
        if len(cells) == 1 and "," in line and "." not in line and not line.endswith(","):
            raise self.fault(where, f"{line!r} is ambiguous: put a space between x and y")
        cells = cells[0].split(",") if len(cells) == 1 else [cell.rstrip(",") for cell in cells if cell != ","]
        values = self.numbers(cells, where)
        if len(values) != 2 or not all(cells):
            cause = "3-D points cannot be used" if len(values) == 3 else "a point is two numbers, x and y"
            raise self.fault(where, f"{cause}: {line[:60]!r}")
        return values


def escaped_ampersands(text: str) -> str:
    return _BARE_AMPERSAND.sub("&amp;", text)


def number(text: str) -> float:
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        if text.strip().lower() in ("", "na", "n/a", "#n/a", "null"):
            return math.nan
        raise LineamentError(f"{text[:40]!r} is not a number") from None


def line_of(element: Element) -> int:
    return int(element.attrib["@"])


def stated_size(image: Element) -> tuple[float, float] | None:
    width, height = number(image.get("width", "0")), number(image.get("height", "0"))
    return (width, height) if width and height else None
