"""Reads a collector's messages. Each is JSON, protobuf or delimited text, and holds one record or several."""

import re
from collections.abc import Sequence
from typing import cast

import numpy as np
import orjson
import polars as pl
from numpy.typing import NDArray

from .convert import Converter
from .json_lines import Lines, as_line
from .json_records import split
from .parsed import IN_MESSAGE, Parsed, merged
from .protobuf import protobuf_messages
from .text_messages import text_messages

LARGEST_MESSAGE = 16 << 20
_JSON = re.compile(rb"^(\xef\xbb\xbf)?[ \t\r]*[{\[]|\A\s*\Z", re.MULTILINE)
# Text has no control characters. Protobuf has one early on: its first tag, or the length of an address.
_CONTROL = np.array([byte < 32 and not chr(byte).isspace() for byte in range(256)])
_HEAD = np.arange(32)
_BATCH = b'{"metrics":'  # of Telegraf's


def read_messages(values: Sequence[bytes | None], converter: Converter) -> Parsed:
    """`row` counts the messages from 0, and a further column, `index`, the records within each."""
    contents = cast(Sequence[bytes], values) if all(values) else [value or b"" for value in values]
    block = b"\n".join(contents)
    if not block.startswith(b'{"') or not _one_object_each(lines := Lines.of(block), len(contents)):
        return _mixed(contents, block, converter)
    parsed = split(lines, converter.reading).converted(converter)
    return parsed.renumbered(
        pl.Series(lines.rows), pl.zeros(len(contents), pl.Int32, eager=True).alias("index")
    )


def _one_object_each(lines: Lines, messages: int) -> bool:
    """Whether the messages can be read just as they are joined, as is usual with JSON."""
    data, starts = np.frombuffer(lines.block, np.uint8), lines.starts
    if len(starts) != messages or (lines.ends - starts).max() > LARGEST_MESSAGE:
        return False
    batches = starts[data.take(starts + len(_BATCH) - 1, mode="clip") == _BATCH[-1]]
    for step, byte in enumerate(_BATCH):
        batches = batches[data.take(batches + step, mode="clip") == byte]
    return bool(not len(batches) and _opens_object(data, starts).all())


def _opens_object(data: NDArray[np.uint8], starts: NDArray[np.int64]) -> NDArray[np.bool_]:
    first, second = (data.take(starts + step, mode="clip") for step in (0, 1))
    opens: NDArray[np.bool_] = (first == ord("{")) & (second == ord('"'))
    return opens


def _mixed(contents: Sequence[bytes], block: bytes, converter: Converter) -> Parsed:
    """Each message goes to the reader that its first bytes call for."""
    data = np.frombuffer(block or b" ", np.uint8)
    sizes = np.fromiter(map(len, contents), np.int64, len(contents))
    starts = np.cumsum(sizes + 1) - sizes - 1
    objects, too_large = _opens_object(data, starts), sizes > LARGEST_MESSAGE
    heads = data.take(starts[:, None] + _HEAD, mode="clip")
    binary = (_CONTROL[heads] & (sizes[:, None] > _HEAD)).any(1) & ~objects & ~too_large
    text = ~(objects | binary | too_large)
    text[text] = [not _JSON.search(contents[message]) for message in np.flatnonzero(text).tolist()]
    parts = []
    if len(chosen := np.flatnonzero(binary)):
        parsed = protobuf_messages(block, starts[chosen], (starts + sizes)[chosen], converter)
        parts.append(_among(parsed, chosen))
    for which, read in ((text, text_messages), (~(text | binary | too_large), _json_messages)):
        if len(chosen := np.flatnonzero(which)):
            parts.append(_among(read([contents[message] for message in chosen.tolist()], converter), chosen))
    whole = merged(
        parts, ((int(row) * IN_MESSAGE, "message too large", "") for row in np.flatnonzero(too_large))
    )
    place = {"row": pl.col("row") // IN_MESSAGE, "index": (pl.col("row") % IN_MESSAGE).cast(pl.Int32)}
    return Parsed(whole.flows.with_columns(**place), whole.dropped.with_columns(**place), whole.binding)


def _among(parsed: Parsed, messages: NDArray[np.int64]) -> Parsed:
    """Rows that count some of the messages, made to count all of them."""
    row = pl.col("row")
    row = pl.lit(pl.Series("row", messages)).gather(row // IN_MESSAGE) * IN_MESSAGE + row % IN_MESSAGE
    return Parsed(parsed.flows.with_columns(row), parsed.dropped.with_columns(row), parsed.binding)


def _json_messages(values: Sequence[bytes], converter: Converter) -> Parsed:
    records = [_records(value) for value in values]
    lines = [line for found in records for line in found]
    message, rows = np.arange(len(values)).repeat([len(found) for found in records]), np.arange(len(lines))
    parsed = split(Lines.of(b"\n".join(lines) + b"\n"), converter.reading).converted(converter)
    if len(parsed.flows) + len(parsed.dropped) < len(lines):
        parsed = merged([parsed], ((row, "empty message", "") for row, line in enumerate(lines) if not line))
    return parsed.renumbered(pl.Series(message * IN_MESSAGE + rows - np.searchsorted(message, message)))


def _records(value: bytes) -> list[bytes]:
    """At least one line, so that even an empty message is accounted for."""
    value = value.strip()
    if b"\n" not in value and not value.startswith((b"[", _BATCH)):
        return [value]
    try:
        whole = orjson.loads(value)
    except orjson.JSONDecodeError:
        return [line for line in value.split(b"\n") if line.strip()]
    if value.startswith(_BATCH) and isinstance(whole["metrics"], list):
        whole = whole["metrics"]
    return [as_line(item) for item in (whole if isinstance(whole, list) else [whole])] or [b""]
