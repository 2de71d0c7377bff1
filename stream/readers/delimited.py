"""Reads CSV and its relatives, Zeek's logs among them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from ..errors import FlowprismError
from ..settings import Reading
from .convert import Converter, Parsed, rejections
from .layout import Binding
from .recognition import recognise, recognise_row, require_mapped, why_unrecognised
from .sources import LONGEST_LINE, blocks

HEADER_WITHIN = 200  # lines
MOST_COLUMNS = 2000
_SEPARATORS = ",\t;| "
_LONGEST_CELL = 20  # lines
_BLANK = r'^[\s,;|"]*$'


@dataclass(frozen=True)
class _Header:
    binding: Binding
    separator: str
    padded: bool  # three spaces separate fields too, as in IoT-23


def read_delimited(stream: io.BufferedReader, converter: Converter) -> Iterator[Parsed]:
    text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace")
    header, line = None, 1
    for block in blocks(text):
        for _ in range(_LONGEST_CELL if '"' in block and block.count('"') % 2 else 0):
            block += (more := text.readline(LONGEST_LINE))  # the block may end inside a quoted cell
            if more.count('"') % 2:
                break
        lines = pl.read_lines(block.encode(), name="text", row_index_name="row")
        lines = lines.with_columns(pl.col("row").cast(pl.Int64) + line)
        line += len(lines)
        if header is None:
            header, first = _find_header(lines["text"].head(HEADER_WITHIN).to_list(), converter.reading)
            lines = lines[first:]
        # Files that were joined end to end repeat the header, and its columns may have changed.
        changes = _later_headers(lines["text"], header, converter.reading)
        for after, until in pairwise([-1, *changes, len(lines)]):
            header = changes.get(after, header)
            yield from _parse(lines[after + 1 : until], header, converter)
    text.detach()


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.strip()
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def _as_header(line: str, reading: Reading) -> _Header | None:
    padded = line.startswith("#fields") and "   " in line
    line = re.sub(r"^\ufeff?(#fields\W|#)?", "", line.replace("   ", "\t") if padded else line)
    for separator in _SEPARATORS:
        names = _cells(line, separator)
        if 2 <= len(names) <= MOST_COLUMNS and (binding := recognise(names, reading)):
            # A title can mention a source and a destination; a header is mostly known names.
            if separator == " " and 2 * len(binding.columns) < len(names):
                continue
            require_mapped(binding, reading)
            return _Header(binding, separator, padded)
    return None


def _find_header(lines: Sequence[str], reading: Reading) -> tuple[_Header, int]:
    """The header, and the index of the first line of records. Titles above it are passed over."""
    if any("\0" in line for line in lines[:2]):
        raise FlowprismError("this is not UTF-8 text; if it came from a spreadsheet, save it as CSV UTF-8")
    for index, line in enumerate(lines):
        if header := _as_header(line, reading):
            return header, index + 1
    for line in lines:
        for separator in _SEPARATORS:
            if binding := recognise_row(_cells(line, separator)[:MOST_COLUMNS], reading):
                require_mapped(binding, reading)
                rows = (
                    i for i, row in enumerate(lines) if 2 * len(_cells(row, separator)) > len(binding.names)
                )
                return _Header(binding, separator, False), next(rows)
    tables = [
        _cells(line.removeprefix("#fields\t"), separator) for line in lines for separator in _SEPARATORS[:-1]
    ]
    widest = max(map(len, tables))
    raise FlowprismError(why_unrecognised(next(row for row in tables if 2 * len(row) > widest - 1), reading))


def _later_headers(lines: pl.Series, header: _Header, reading: Reading) -> dict[int, _Header]:
    names = [name.strip() for field, name in header.binding.columns.items() if "_ip" in field]
    if names[0].isdigit():
        return {}
    found = lines.str.contains_any(names, ascii_case_insensitive=True).arg_true()
    headers = {
        line: _as_header(line, reading) for line in lines.gather(found).unique(maintain_order=True)[:100]
    }
    return {index: later for index in found if (later := headers.get(lines[index]))}


def _parse(lines: pl.DataFrame, header: _Header, converter: Converter) -> Iterator[Parsed]:
    """Well-formed lines are split in bulk, and the few others one by one."""
    binding, separator, text = header.binding, header.separator, pl.col("text")
    if header.padded:
        lines = lines.with_columns(text.str.replace_all("   ", "\t", literal=True))
    if separator == " ":
        lines = lines.with_columns(text.str.strip_chars().str.replace_all(" +", " "))
    mark = f"\\x{ord(separator):02x}"
    cell = f'(?:[^"{mark}]*|"(?:[^"]|"")*")'
    lines = lines.filter(~text.str.contains(_BLANK + "|^#"))
    if lines["text"].str.contains('"', literal=True).any():
        unquoted = text.str.replace_all('"[^"]*"', "")
        fits = text.str.contains(f"^{cell}(?:{mark}{cell})*$")
    else:
        unquoted, fits = text, pl.lit(True)
    whole = lines.select(
        fits & (unquoted.str.count_matches(separator, literal=True) == len(binding.names) - 1)
    )
    regular, irregular = lines.filter(whole.to_series()), lines.filter(~whole.to_series())

    positions = {name: binding.names.index(name) for name in binding.columns.values()}
    table = pl.DataFrame(schema={str(position): pl.String for position in sorted(positions.values())})
    if len(regular):
        table = pl.read_csv(
            regular["text"].str.join("\n").cast(pl.Binary)[0],
            has_header=False,
            separator=separator,
            schema={str(position): pl.String for position in range(len(binding.names))},
            columns=sorted(positions.values()),
        )
    table = table.with_columns(regular["row"])
    if len(irregular):
        mended, refused = _one_by_one(irregular, len(binding.names), separator)
        kept = [[*(cells[int(position)] for position in table.columns[:-1]), row] for row, cells in mended]
        table = pl.concat([table, pl.DataFrame(kept, table.schema, orient="row")]).sort("row")
        yield rejections(refused)
    named = pl.DataFrame({name: table[str(position)] for name, position in positions.items()})
    yield converter.convert(named, table["row"], binding, separator)


def _one_by_one(
    lines: pl.DataFrame, width: int, separator: str
) -> tuple[list[tuple[int, list[str]]], list[tuple[int, str, str]]]:
    """Rows with a stray quote, a line break in a cell, or the wrong number of cells."""
    rows, texts = lines["row"].to_list(), lines["text"].to_list()
    mended, refused = [], []
    index = 0
    while index < len(rows):
        cells, used = _cells(texts[index], separator), 1
        if texts[index].count('"') % 2:
            near = range(index + 1, min(index + _LONGEST_CELL, len(rows)))
            last = next(
                (i for i in near if texts[i].count('"') % 2 and rows[i] - rows[index] < _LONGEST_CELL), index
            )
            joined = _cells(" ".join(texts[index : last + 1]), separator)
            if len(joined) == width and len(_cells(texts[last], separator)) < width:
                cells, used = joined, last + 1 - index
        if len(cells) >= width and not "".join(cells[width:]).strip():
            mended.append((rows[index], cells))
        else:
            refused.append(
                (rows[index], f"too {'few' if len(cells) < width else 'many'} fields", texts[index])
            )
        index += used
    return mended, refused
