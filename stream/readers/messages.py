"""Reads a collector's messages: each holds one JSON record, several lines of them, or an array."""

import re
from collections.abc import Sequence
from typing import cast

import numpy as np
import orjson
import polars as pl

from .convert import Converter
from .json_lines import Lines, as_line, count_lines
from .json_records import split
from .parsed import Parsed, merged

LARGEST_MESSAGE = 16 << 20
_ARRAY = re.compile(rb"\n[ \t\r\f\v]*\[")


def read_messages(values: Sequence[bytes | None], converter: Converter) -> Parsed:
    """`row` counts the messages from 0, and a further column, `index`, the records within each."""
    lines = cast(Sequence[bytes], values)
    message = np.arange(len(values))
    block = b"\n".join(lines) if all(values) else b""
    if not _one_record_each(lines, block):
        records = [_records(value or b"") for value in values]
        lines = [line for found in records for line in found]
        message = message.repeat([len(found) for found in records])
        block = b"\n".join(lines) + b"\n"
    rows = np.arange(len(lines))
    parsed = split(Lines(block, rows), converter.reading).converted(converter)
    if len(parsed.flows) + len(parsed.dropped) < len(lines):
        blank = (row for row, line in enumerate(lines) if not line.strip())
        parsed = merged([parsed], ((row, _why_blank(values[message[row]] or b""), "") for row in blank))

    index = pl.Series("index", rows - np.searchsorted(message, message), pl.Int32)
    return parsed.renumbered(pl.Series(message), index)


def _one_record_each(values: Sequence[bytes], block: bytes) -> bool:
    """Whether the messages can be read just as they are joined in `block`."""
    if not block or block.endswith(b"\n") or count_lines(block) != len(values):
        return False
    if b"[" in block and (values[0].lstrip().startswith(b"[") or _ARRAY.search(block)):
        return False
    return len(block) <= LARGEST_MESSAGE or max(map(len, values)) <= LARGEST_MESSAGE


def _records(value: bytes) -> list[bytes]:
    """At least one line, so that even an empty message is accounted for."""
    value = value.strip() if len(value) <= LARGEST_MESSAGE else b""
    if b"\n" not in value and not value.startswith(b"["):
        return [value]
    try:
        whole = orjson.loads(value)
    except orjson.JSONDecodeError:
        return [line for line in value.split(b"\n") if line.strip()]
    return [as_line(item) for item in (whole if isinstance(whole, list) else [whole])] or [b""]


def _why_blank(value: bytes) -> str:
    return "message too large" if len(value) > LARGEST_MESSAGE else "empty message"
