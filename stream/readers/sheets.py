"""Reads the small tables that people type, or keep in a spreadsheet: the topology, and verdicts."""

import csv
import io
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path

from ..errors import FlowprismError
from .layout import find_column

HEADER_WITHIN = 200  # lines
LARGEST = 64 << 20  # characters
_END = "\uffff"  # a line after the last, which an unclosed quote would swallow


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]  # by field, for each that the header has
    first: str  # the first cell, of whatever column
    beyond: str  # the text past the header's last column


def cells_of(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.strip()
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def require_utf8(lines: Sequence[str]) -> None:
    if any(line.count("\0") > 1 for line in lines[:2]):
        raise FlowprismError("this is not UTF-8 text; if it came from a spreadsheet, save it as CSV UTF-8")


def read_sheet(
    path: Path, columns: Mapping[str, str], suffice: Callable[[Set[str]], bool], needs: str
) -> list[Row]:
    """The rows under the first line whose fields `suffice`. `columns` has each field's names, between "|"."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(LARGEST + 1)
    try:
        if len(text) > LARGEST:
            raise FlowprismError(f"it is larger than {LARGEST >> 20} MB, which is the limit")
        if text.startswith("PK\x03\x04"):
            raise FlowprismError("this is a workbook or an archive; save the sheet as CSV")
        lines = io.StringIO(text).readlines()
        require_utf8(lines)
        for index, line in enumerate(lines[:HEADER_WITHIN]):
            for separator in ",;\t|":
                names = cells_of(line, separator)
                found = {field: find_column(names, wanted) for field, wanted in columns.items()}
                places = {field: names.index(name) for field, name in found.items() if name}
                if suffice(places.keys()):
                    return list(_rows(lines[index + 1 :], index + 1, separator, names, places))
        raise FlowprismError(f"it needs {needs}")
    except FlowprismError as error:
        raise FlowprismError(f"{path}: {error}") from error


def _rows(
    lines: list[str], before: int, separator: str, names: list[str], places: Mapping[str, int]
) -> Iterator[Row]:
    reader = csv.reader([*lines, "\n", _END], delimiter=separator, skipinitialspace=True)
    header, line = [name.strip() for name in names], before + 1
    try:
        for row in reader:
            # Joined files repeat the header and its byte-order mark.
            cells = [cell.strip("\0\ufeff").strip() for cell in row]
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(_END):
                raise csv.Error("a quotation mark is never closed")
            if any(cells) and cells != header and not cells[0].startswith("```"):
                own = {field: "".join(cells[place : place + 1]) for field, place in places.items()}
                yield Row(line, own, cells[0], "".join(cells[len(names) :]))
            line = before + reader.line_num + 1
    except csv.Error as error:
        raise FlowprismError(f"line {line}: {error}") from error
