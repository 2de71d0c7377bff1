"""Reads messages of delimited text: lines under a header in the same message, or lines that need none."""

import re
from collections.abc import Sequence
from functools import cache

import polars as pl

from ..errors import FlowprismError
from .convert import Converter
from .delimited import BLANK_OR_COMMENT, parse_lines
from .headers import Header, as_header
from .layouts import LAYOUTS
from .parsed import IN_MESSAGE, Parsed, Refusal, merged
from .recognition import by_position

NOT_KNOWN = "not JSON or a known layout"
_HAS_VALUES = re.compile(r"\d\.\d|\d\d[-:]\d\d|::")  # as records do, and headers do not
_PASSED_OVER = re.compile(BLANK_OR_COMMENT)
_MOST_TRIED = 20  # lines of a message that are tried as a header


def text_messages(values: Sequence[bytes], converter: Converter) -> Parsed:
    """A row is a message and an index, by `IN_MESSAGE`. No message lends its header to another."""
    reading = converter.reading
    header_of = cache(lambda line: as_header(line, reading))
    standing = [
        (re.compile(layout.headerless_row), Header(by_position(layout, reading), layout.separator))
        for layout in LAYOUTS
        if layout.separator and not reading.extras
    ]
    groups: dict[int, tuple[Header, list[tuple[int, str]]]] = {}  # by the header's identity
    refused: list[Refusal] = []
    skipped: list[Refusal] = []
    for message, value in enumerate(values):
        own, tried, row = None, 0, message * IN_MESSAGE
        for line in value.decode("utf-8-sig", errors="replace").replace("\r", "").split("\n"):
            if line and tried < _MOST_TRIED and not _HAS_VALUES.search(line):
                tried += 1
                try:
                    if found := header_of(line):
                        own = found
                        continue
                except FlowprismError as error:
                    own, line = None, str(error)
            if _PASSED_OVER.search(line):
                continue
            if header := own or next((header for shape, header in standing if shape.search(line)), None):
                groups.setdefault(id(header), (header, []))[1].append((row, line))
            else:
                refused.append((row, NOT_KNOWN, line))
            row += 1
        if row == message * IN_MESSAGE:
            skipped.append((row, "no records", ""))
    schema = {"row": pl.Int64, "text": pl.String}
    parts = [
        parse_lines(pl.DataFrame(lines, schema, orient="row"), header, converter, None)
        for header, lines in groups.values()
    ]
    return merged(parts, refused, skipped)
