"""Reads CSV and its relatives, Zeek's logs among them."""

import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import polars as pl

from .convert import Converter
from .headers import Header, find_header, later_headers
from .parsed import Parsed, Refusal, merged
from .sheets import HEADER_WITHIN, cells_of
from .sources import LONGEST_LINE, blocks

_LONGEST_CELL = 20  # lines
BLANK_OR_COMMENT = r'^[\s,;|"]*$|^#|^```'
_SPREADSHEET_ERROR = r"^#(N/A|[A-Z/0]+[!?]|#+[,;\t])"  # in the first cell: not a comment


def read_delimited(stream: io.BufferedReader, converter: Converter) -> Iterator[Parsed]:
    text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace")
    header, line = None, 1
    for block in blocks(text):
        if header is None:
            block += "".join(text.readline(LONGEST_LINE) for _ in range(HEADER_WITHIN))
        block += _rest_of_cell(block, text)
        lines = pl.read_lines(block.encode(), name="text", row_index_name="row")
        lines = lines.with_columns(pl.col("row").cast(pl.Int64) + line)
        line += len(lines)
        unfinished = None if block.endswith("\n") else line - 1
        if header is None:
            header, first = find_header(lines["text"].head(HEADER_WITHIN).to_list(), converter.reading)
            lines = lines[first:]
        changes = later_headers(lines["text"], header, converter.reading)
        for after, until in pairwise([-1, *changes, len(lines)]):
            header = changes.get(after, header)
            yield parse_lines(lines[after + 1 : until], header, converter, unfinished)
    text.detach()


def _rest_of_cell(block: str, text: io.TextIOWrapper) -> str:
    """Further lines, until none of the last few can have opened a quoted cell."""
    lines = block[-LONGEST_LINE:].rsplit("\n", _LONGEST_CELL + 1)[-_LONGEST_CELL - 1 :]
    known = len(lines)
    while len(lines) < 10_000 and any(line.count('"') % 2 for line in lines[-_LONGEST_CELL - 1 :]):
        lines.append(text.readline(LONGEST_LINE))
    return "".join(lines[known:])


def parse_lines(lines: pl.DataFrame, header: Header, converter: Converter, unfinished: int | None) -> Parsed:
    """Well-formed lines are split in bulk, and the few others one by one."""
    binding, separator, text = header.binding, header.separator, pl.col("text")
    if header.padded:
        lines = lines.with_columns(text.str.replace_all("   ", "\t", literal=True))
    if separator == " ":
        lines = lines.with_columns(text.str.strip_chars().str.replace_all(" +", " "))
    mark = f"\\x{ord(separator):02x}"
    cell = f'(?:[^"{mark}]*|"(?:[^"]|"")*")'
    lines = lines.filter(~text.str.contains(BLANK_OR_COMMENT) | text.str.contains(_SPREADSHEET_ERROR))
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
    mended, refused = _one_by_one(irregular, header, unfinished)
    if mended:
        kept = [[*(cells[int(position)] for position in table.columns[:-1]), row] for row, cells in mended]
        table = pl.concat([table, pl.DataFrame(kept, table.schema, orient="row")]).sort("row")
    named = pl.DataFrame({name: table[str(position)] for name, position in positions.items()})
    parsed = merged([converter.convert(named, table["row"], binding, separator)], refused)
    return _without_trailer(parsed, lines, binding.layout.trailer)


def _without_trailer(parsed: Parsed, lines: pl.DataFrame, pattern: str) -> Parsed:
    """Only a line that gave no flow can be a trailer, so the pattern can never cost a record."""
    if not pattern or not len(parsed.dropped):
        return parsed
    failed = lines.join(parsed.dropped, on="row", how="semi")
    trailer = pl.col("row").is_in(failed.filter(pl.col("text").str.contains(pattern))["row"].implode())
    dropped = parsed.dropped.with_columns(
        reason=pl.when(trailer).then(pl.lit("trailer")).otherwise("reason"),
        rejected=pl.col("rejected") & ~trailer,
    )
    return replace(parsed, dropped=dropped)


def _one_by_one(
    lines: pl.DataFrame, header: Header, unfinished: int | None
) -> tuple[list[tuple[int, list[str]]], list[Refusal]]:
    """Rows with a stray quote, a line break in a cell, or the wrong number of cells.

    `unfinished` is the row that has no line break. If it is short, it may have been cut inside a cell.
    """
    width, fewest, separator = len(header.binding.names), header.fewest, header.separator
    rows, texts = lines["row"].to_list(), lines["text"].to_list()
    mended, refused = [], []
    index = 0
    while index < len(rows):
        cells, used = cells_of(texts[index], separator), 1
        if texts[index].count('"') % 2:
            near = range(index + 1, min(index + _LONGEST_CELL, len(rows)))
            last = next(
                (i for i in near if texts[i].count('"') % 2 and rows[i] - rows[index] < _LONGEST_CELL), index
            )
            joined = cells_of(" ".join(texts[index : last + 1]), separator)
            if len(joined) == width and len(cells_of(texts[last], separator)) < width:
                cells, used = joined, last + 1 - index
        sound = rows[index] != unfinished and not (used == 1 and texts[index].count('"') % 2)
        if len(cells) >= (fewest if sound else width) and not "".join(cells[width:]).strip():
            mended.append((rows[index], cells + [""] * (width - len(cells))))
        else:
            refused.append(
                (rows[index], f"too {'few' if len(cells) < width else 'many'} fields", texts[index])
            )
        index += used
    return mended, refused
