"""Reads a collector's messages: each holds one JSON record, several lines of them, or an array."""

from collections.abc import Sequence

import numpy as np
import orjson
import polars as pl

from ..errors import FlowprismError
from .convert import Converter, Parsed, rejections
from .json_records import count_lines, parse_lines

LARGEST_MESSAGE = 16 << 20


def read_messages(values: Sequence[bytes | None], converter: Converter) -> Parsed:
    """`row` counts the messages from 0, and a further column, `index`, the records within each."""
    lines: Sequence[bytes] = values  # type: ignore[assignment]
    message = np.arange(len(values))
    block = b"\n".join(lines) if all(values) else b""
    if not block or count_lines(block) != len(values) or block.endswith(b"\n") or b"[" in block:
        records = [_records(value) for value in values]
        lines = [line for found in records for line in found]
        message = message.repeat([len(found) for found in records])
        block = b"\n".join(lines) + b"\n"
    rows = np.arange(len(lines))
    try:
        parts = list(parse_lines(block, rows, converter))
    except FlowprismError as error:
        parts = [rejections((row, "ambiguous date", str(error)) for row in range(len(lines)))]
    if sum(len(part.flows) + len(part.dropped) for part in parts) < len(lines):
        parts.append(
            rejections((row, "empty message", "") for row, line in enumerate(lines) if not line.strip())
        )

    index = pl.Series("index", rows - np.searchsorted(message, message), pl.Int32)

    def placed(frames: list[pl.DataFrame]) -> pl.DataFrame:
        frame = pl.concat([frame for frame in frames if len(frame)] or frames[:1], how="diagonal")
        frame = frame if frame["row"].is_sorted() else frame.sort("row")
        return frame.with_columns(index.gather(frame["row"]), row=pl.Series(message).gather(frame["row"]))

    binding = next((part.binding for part in parts if part.binding), None)
    return Parsed(placed([part.flows for part in parts]), placed([part.dropped for part in parts]), binding)


def _records(value: bytes | None) -> list[bytes]:
    """At least one line, so that even an empty message is accounted for."""
    value = (value or b"").strip()
    if len(value) > LARGEST_MESSAGE:
        return [b"a message of %d bytes, over the limit" % len(value)]
    if b"\n" not in value and not value.startswith(b"["):
        return [value]
    try:
        whole = orjson.loads(value)
        return [orjson.dumps(item) for item in (whole if isinstance(whole, list) else [whole])] or [b""]
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return [line for line in value.split(b"\n") if line.strip()]
