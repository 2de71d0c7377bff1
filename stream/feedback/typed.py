"""Verdicts and times as people type them: on the command line, or in a spreadsheet."""

import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from ..errors import FlowprismError
from ..flows import iso_time
from ..readers.cells import Cells
from ..readers.layouts import FLOWPRISM
from ..readers.sheets import read_sheet
from ..readers.times import TimeReader
from ..settings import Reading
from .verdicts import to_message

_COUNT_OF_DAYS = re.compile(r"\d{5}([.,]\d+)?")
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


def _times(texts: Sequence[str], reading: Reading) -> Cells:
    cells = pl.Series([text or None for text in texts], dtype=pl.String)
    return TimeReader(reading, True).read(cells, None, FLOWPRISM, "") if cells.count() else Cells(cells)


def read_time(text: str, reading: Reading) -> int:
    if (time := _times([text], reading).values[0]) is None:
        raise FlowprismError(f"{text!r} is not a date and time such as 2026-01-05T08:30, or is ambiguous")
    return int(time)


def read_verdicts(path: Path, reading: Reading) -> list[tuple[int, bytes]]:
    """Each row's line and message, sound or not."""
    rows = read_sheet(
        path,
        _COLUMNS,
        lambda found: "verdict" in found and bool(found & {"id", "node"}),
        "a header with `verdict`, and either `id` or `node`, `start` and `end`",
    )
    rows = [row for row in rows if row.cells["verdict"]]  # an export of alerts may be judged only in part
    if not rows:
        raise FlowprismError(f"{path} has no row with a verdict")
    for field in (field for field in ("start", "end", "time") if field in rows[0].cells):
        for row in rows:
            if _COUNT_OF_DAYS.fullmatch(row.cells[field]):
                raise FlowprismError(
                    f"{path}, line {row.line}: the {field} {row.cells[field]} looks like a spreadsheet's "
                    "count of days; format the column as a date and time"
                )
        try:
            times = _times([row.cells[field] for row in rows], reading).values
        except FlowprismError as error:
            raise FlowprismError(f"{path}: {error}") from error
        for row, time in zip(rows, times, strict=True):
            row.cells[field] = row.cells[field] if time is None else iso_time(time)
    return [(row.line, to_message(**row.cells)) for row in rows]
