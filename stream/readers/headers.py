"""Finds the header of delimited text, and with it the separator and the layout."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from ..errors import FlowprismError
from ..settings import Reading
from .layout import Binding
from .layouts import FLOWPRISM
from .recognition import recognise, recognise_row, require_mapped, why_unrecognised
from .sheets import cells_of, require_utf8

MOST_COLUMNS = 2000
_SEPARATORS = ",\t;| "
_SURELY_A_HEADER = 7  # known names
_NEVER_LEFT_OFF = ("start", "src_ip", "dst_ip", "src_ip6", "dst_ip6", "packets", "bytes")


@dataclass(frozen=True)
class Header:
    binding: Binding
    separator: str
    padded: bool = False  # three spaces separate fields too, as in IoT-23

    @property
    def fewest(self) -> int:
        """The cells that a row must have. People leave off empty ones at the end; collectors only a label."""
        names, columns = self.binding.names, self.binding.columns
        if self.binding.layout is FLOWPRISM:
            return 1 + max(names.index(name) for field, name in columns.items() if field in _NEVER_LEFT_OFF)
        return len(names) - (names[-1] == columns.get("label"))


def find_header(lines: Sequence[str], reading: Reading) -> tuple[Header, int]:
    """The header, and the index of the first line of records. Titles above it are passed over."""
    require_utf8(lines)
    for index, line in enumerate(lines):
        if header := as_header(line, reading):
            return header, index + 1
    for line in lines:
        for separator in _SEPARATORS:
            if binding := recognise_row(cells_of(line, separator)[:MOST_COLUMNS], reading):
                require_mapped(binding, reading)
                return Header(binding, separator), _titles(lines, separator) if binding.extras else 0
    for separators in (_SEPARATORS[:-1], " "):
        rows = [cells_of(line.removeprefix("#fields\t"), mark) for line in lines for mark in separators]
        if (widest := max(map(len, rows))) > 1:
            break
    raise FlowprismError(why_unrecognised(next(row for row in rows if 2 * len(row) >= widest), reading))


def _titles(lines: Sequence[str], separator: str) -> int:
    """How many lines stand above a table without a header. As bad records, they would renumber the rest."""
    rows = ([cell for cell in cells_of(line, separator) if cell.strip()] for line in lines)
    return next(index for index, cells in enumerate(rows) if len(cells) > 2 or "".join(cells)[:1].isdigit())


def later_headers(lines: pl.Series, header: Header, reading: Reading) -> dict[int, Header]:
    """By index. Files that were joined end to end repeat the header, and its columns may have changed."""
    names = [name.strip() for name in header.binding.essential]
    if names[0].isdigit():
        return {}
    found = lines.str.contains_any(names[:1], ascii_case_insensitive=True).arg_true()
    found = found.filter(
        lines.gather(found).str.contains_any(names[1:] or names, ascii_case_insensitive=True)
    )
    candidates = lines.gather(found)
    headers = {line: as_header(line, reading) for line in candidates.unique(maintain_order=True)[:100]}
    return {
        index: later for index, line in zip(found, candidates, strict=True) if (later := headers.get(line))
    }


def as_header(line: str, reading: Reading) -> Header | None:
    padded = line.startswith("#fields") and "   " in line
    line = re.sub(r"^\ufeff?(#fields\W|#)?", "", line.replace("   ", "\t") if padded else line)
    for separator in _SEPARATORS:
        names = cells_of(line, separator)
        if 2 <= len(names) <= MOST_COLUMNS and (binding := recognise(names, reading)):
            # A title can mention a source and a destination; a header has many known names.
            few = len(binding.columns) < min(len(names) / 2, _SURELY_A_HEADER)
            if binding.layout.json_only or (separator == " " and few and "src_ip" not in reading.columns):
                continue
            require_mapped(binding, reading)
            return Header(binding, separator, padded)
    return None
