"""Verdicts and times as people type them: on the command line, or in a spreadsheet."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from ..errors import FlowprismError
from ..flows import iso_time
from ..readers.cells import Cells
from ..readers.headers import HEADER_WITHIN, cells_of
from ..readers.layout import find_column
from ..readers.layouts import FLOWPRISM
from ..readers.times import TimeReader
from ..settings import Reading
from .verdicts import to_message

LARGEST_FILE = 64 << 20
_COLUMNS = {
    "verdict": "verdict|label",
    "id": "id|alert|alert_id|incident|incident_id",
    "node": "node|host|address|ip",
    "start": "start|from|start_time",
    "end": "end|to|end_time",
    "time": "time",
    "site": "site",
    "note": "note|comment",
}


def _times(texts: Sequence[str], reading: Reading, separator: str = "") -> Cells:
    cells = pl.Series([text or None for text in texts], dtype=pl.String)
    return (
        TimeReader(reading, True).read(cells, None, FLOWPRISM, separator) if cells.count() else Cells(cells)
    )


def read_time(text: str, reading: Reading) -> int:
    if (time := _times([text], reading).values[0]) is None:
        raise FlowprismError(f"{text!r} is not a date and time such as 2026-01-05T08:30, or is ambiguous")
    return int(time)


def read_verdicts(path: Path, reading: Reading) -> list[tuple[int, bytes]]:
    """Each row's line and message, sound or not."""
    if path.stat().st_size > LARGEST_FILE:
        raise FlowprismError(f"{path} is larger than {LARGEST_FILE >> 20} MB, the limit for verdicts")
    lines = io.StringIO(path.read_text("utf-8-sig", "replace")).readlines()
    first, separator, places = _header(lines, path)
    reader = csv.reader(lines[first:], delimiter=separator, skipinitialspace=True)
    try:
        rows = [(first + reader.line_num, row) for row in reader if "".join(row).strip()]
    except csv.Error as error:
        raise FlowprismError(f"{path}, line {first + reader.line_num}: {error}") from error
    columns = {
        field: ["".join(row[place : place + 1]).strip() for _, row in rows] for field, place in places.items()
    }
    for field in {"start", "end", "time"} & set(columns):
        try:
            times = _times(columns[field], reading, separator).values
        except FlowprismError as error:
            raise FlowprismError(f"{path}: {error}") from error
        columns[field] = [
            text if time is None else iso_time(time) for text, time in zip(columns[field], times, strict=True)
        ]
    return [
        (line, to_message(**{field: values[index] for field, values in columns.items()}))
        for index, (line, _) in enumerate(rows)
        if columns["verdict"][index]  # an export of alerts that is judged only in part
    ]


def _header(lines: Sequence[str], path: Path) -> tuple[int, str, dict[str, int]]:
    """The index of the first row, the separator, and each field's column. Titles are passed over."""
    for index, line in enumerate(lines[:HEADER_WITHIN]):
        for separator in ",;\t|":
            names = cells_of(line, separator)
            found = {field: find_column(names, wanted) for field, wanted in _COLUMNS.items()}
            if found["verdict"] and (found["id"] or found["node"]):
                return (
                    index + 1,
                    separator,
                    {field: names.index(name) for field, name in found.items() if name},
                )
    raise FlowprismError(
        f"{path} needs a header with `verdict`, and either `id` or `node`, `start` and `end`"
    )
