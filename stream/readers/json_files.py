"""Cuts a JSON file into records: a line each, or indented, or in one array."""

import io
import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..errors import FlowprismError
from ..runtime import side_by_side
from . import sources
from .convert import Converter
from .json_lines import NOT_AN_OBJECT, Lines
from .json_records import Records, split
from .parsed import Parsed
from .recognition import require_mapped
from .sources import LONGEST_LINE, blocks

_DOCUMENTS = re.compile(
    rb"(?P<title>(?:[^\n{}]*+\n){0,20}?)\s*+(\[\s*+([{\]]|No matching flows)|\{\s*\n|\{[^\n]*\}\r\{)"
)
# nfdump says so inside an empty array.
_BETWEEN = re.compile(rb"(?:[\s,\[\]]+|No matching flows|```)*+")
_OTHER = re.compile(_BETWEEN.pattern + rb'("(?:[^"\\]|\\.)*+"|[^\s,\[\]]*)')


def read_json(stream: io.BufferedReader, converter: Converter) -> Iterator[Parsed]:
    if stream.peek().startswith(BOM_UTF8):
        stream.read(len(BOM_UTF8))
    start = _DOCUMENTS.match(stream.peek())
    numbered = _document_blocks(stream, start["title"]) if start else _line_blocks(stream)
    binding = None
    found: dict[str, str] = {}  # the fields that some record has a key for
    pieces = side_by_side(lambda block: (*block, split(block[0], converter.reading)), numbered)
    for lines, starts, records in pieces:
        for table in records.tables:
            binding = table.binding
            found |= {field: name for field, name in binding.columns.items() if name in binding.names}
        parsed = records.converted(converter)
        if starts is not None:
            _require_sound(lines, records, starts)
            parsed = parsed.renumbered(starts)
        yield parsed
    if binding:  # only now is it known that no record has a key
        require_mapped(replace(binding, columns=found), converter.reading)


def _line_blocks(stream: io.BufferedReader) -> Iterator[tuple[Lines, pl.Series | None]]:
    line = 1
    for block in blocks(stream):
        lines = Lines.of(block, line)
        yield lines, None
        line += len(lines.rows)


def _document_blocks(stream: io.BufferedReader, title: bytes) -> Iterator[tuple[Lines, pl.Series | None]]:
    """Records can share a line, so they are counted, and the line of each is given beside them."""
    block, line, more = b"", 1 + stream.read(len(title)).count(b"\n"), True
    while more:
        more = bool(piece := stream.read(sources.BLOCK))
        block += piece
        starts, ends = _objects(block)
        done = int(ends[-1]) if len(ends) else 0
        # What stands between the objects, or after the last, is a record too, unless it only separates them.
        gaps = zip([0, *ends.tolist()], [*starts.tolist(), done if more else len(block)], strict=True)
        odd = [gap for gap in gaps if not _BETWEEN.fullmatch(block, *gap)]
        spans = [*zip(starts.tolist(), ends.tolist(), strict=True)]
        spans += (found.span(1) for gap in odd for found in _OTHER.finditer(block, *gap) if found[1])
        spans.sort()
        newlines = Lines.of(block).ends
        if spans:
            flat = block.replace(b"\n", b" ")
            numbers = line + np.searchsorted(newlines, [start for start, _ in spans])
            yield Lines.of(b"\n".join([flat[start:end] for start, end in spans])), pl.Series(numbers)
        line += int(np.searchsorted(newlines, done))
        if len(block := block[done:]) > LONGEST_LINE:
            passed = _BETWEEN.match(block).end()  # type: ignore[union-attr]
            block, line = block[passed:], line + block.count(b"\n", 0, passed)
            if len(block) > LONGEST_LINE:
                raise _broken(line)


def _objects(block: bytes) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each whole object that is inside no other starts and ends."""
    if b"\\" in block:
        block = block.replace(b"\\\\", b"  ").replace(b'\\"', b"  ")
    data = np.frombuffer(block, np.uint8)
    braces = np.flatnonzero((data == ord("{")) | (data == ord("}")))
    braces = braces[np.searchsorted(np.flatnonzero(data == ord('"')), braces) % 2 == 0]
    opens = data[braces] == ord("{")
    depth = np.cumsum(2 * opens - 1)
    sound = np.minimum.accumulate(depth) >= 0
    ends = braces[sound & ~opens & (depth == 0)] + 1
    return braces[opens & (depth == 1)][: len(ends)], ends


def _require_sound(lines: Lines, records: Records, numbers: pl.Series) -> None:
    """After a stray quote or brace, nothing says where the next record starts."""
    refused = np.array([row for row, why, _ in records.refused if why == NOT_AN_OBJECT], np.int64)
    suspect = lines.only(np.union1d(refused, np.flatnonzero(lines.ends - lines.starts > LONGEST_LINE)))
    for row, text in zip(suspect.rows.tolist(), io.BytesIO(suspect.block), strict=False):
        try:
            json.loads(text[:LONGEST_LINE].decode(errors="replace"))
        except (ValueError, RecursionError) as error:
            raise _broken(numbers[row]) from error


def _broken(line: int) -> FlowprismError:
    return FlowprismError(f"the JSON record that starts on line {line} is broken or too large")
