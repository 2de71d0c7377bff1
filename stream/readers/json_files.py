"""Cuts a JSON file into records: a line each, or indented, or in one array."""

import io
import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import polars as pl

from ..errors import FlowprismError
from ..runtime import ahead
from .convert import Converter
from .json_lines import Lines
from .json_records import split
from .parsed import Parsed
from .recognition import require_mapped
from .sources import LONGEST_LINE, blocks

_DOCUMENTS = re.compile(rb"\s*(\[\s*([{\]]|No matching flows)|\{\s*\n)")
_BETWEEN = re.compile(r"(?:[\s,\[\]]+|No matching flows)*+")  # nfdump says so inside an empty array


def read_json(stream: io.BufferedReader, converter: Converter) -> Iterator[Parsed]:
    if stream.peek().startswith(BOM_UTF8):
        stream.read(len(BOM_UTF8))
    numbered = _document_blocks if _DOCUMENTS.match(stream.peek()) else _line_blocks
    binding = None
    found: dict[str, str] = {}  # the fields that some record has a key for
    pieces = ((split(lines, converter.reading), starts) for lines, starts in ahead(numbered(stream)))
    for records, starts in ahead(pieces):
        for table in records.tables:
            binding = table.binding
            found |= {field: name for field, name in binding.columns.items() if name in binding.names}
        parsed = records.converted(converter)
        if starts is not None:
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


def _document_blocks(stream: io.BufferedReader) -> Iterator[tuple[Lines, pl.Series | None]]:
    """Records can share a line, so they are counted, and the line of each is given beside them."""
    documents = _documents(stream)
    while batch := list(islice(documents, 50_000)):
        starts, lines = zip(*batch, strict=True)
        yield Lines.of(b"\n".join(lines)), pl.Series(starts)


def _documents(stream: io.BufferedReader) -> Iterator[tuple[int, bytes]]:
    """Each top-level object or array element, on one line, with the line that it began on."""
    source = io.TextIOWrapper(stream, encoding="utf-8", errors="replace")
    decoder, text, at, line, more = json.JSONDecoder(), "", 0, 1, True
    while True:
        if more and len(text) - at < LONGEST_LINE:
            piece = source.read(4 * LONGEST_LINE)
            text, at, more = text[at:] + piece, 0, bool(piece)
        start = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
        line += text.count("\n", at, start)
        if start > at:
            at = start
            continue
        if at == len(text):
            source.detach()
            return
        try:
            _, at = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise FlowprismError(
                f"the JSON record that starts on line {line} is broken or too large"
            ) from error
        yield line, text[start:at].replace("\n", " ").encode()
        line += text.count("\n", start, at)
