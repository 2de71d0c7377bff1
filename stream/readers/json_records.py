"""Reads JSON records: a line each, as in Kafka messages, or indented, or in one array."""

import io
import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import orjson
import polars as pl
from numpy.typing import NDArray

from ..errors import FlowprismError
from ..runtime import ahead
from ..settings import Reading
from .convert import Converter, Parsed, rejections
from .layout import Binding
from .recognition import mapped_columns, recognise, why_unrecognised
from .sources import LONGEST_LINE, blocks

UNKNOWN_LAYOUT = "unknown layout"
_SAMPLE = 32  # records that a block's layout and types are guessed from
_MOST_LAYOUTS = 4  # in one block
_MOST_SHAPES = 200  # sets of keys that are tried in one block
_BETWEEN = re.compile(r"[\s,\[\]]*")

Rows = NDArray[np.int64]


@dataclass(frozen=True)
class _Table:
    cells: pl.DataFrame
    rows: Rows
    binding: Binding


def read_json(stream: io.BufferedReader, converter: Converter) -> Iterator[Parsed]:
    if stream.peek().startswith(BOM_UTF8):
        stream.read(len(BOM_UTF8))
    numbered = _document_blocks if re.match(rb"\s*(\[|\{\s*\n)", stream.peek()) else _line_blocks
    split = (
        part for block, rows in ahead(numbered(stream)) for part in _split(block, rows, converter.reading)
    )
    return _converted(ahead(split), converter)


def parse_lines(block: bytes, rows: Rows, converter: Converter) -> Iterator[Parsed]:
    """Convert a block with a record on each line, numbered by `rows`. Blank lines are passed over."""
    return _converted(_split(block, rows, converter.reading), converter)


def count_lines(block: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))) + (not block.endswith(b"\n"))


def _converted(parts: Iterable[_Table | Parsed], converter: Converter) -> Iterator[Parsed]:
    for part in parts:
        yield (
            part
            if isinstance(part, Parsed)
            else converter.convert(part.cells, pl.Series(part.rows), part.binding)
        )


def _split(block: bytes, rows: Rows, reading: Reading) -> Iterator[_Table | Parsed]:
    sample = [
        record for line in islice(io.BytesIO(block), _SAMPLE) if isinstance(record := _load(line), dict)
    ]
    binding = _bind(sample, reading)
    cells = _cells(block, binding, sample) if binding else None
    if binding and cells is not None and len(cells) == len(rows) and not _unaddressed(cells, binding).any():
        yield _Table(cells, rows, binding)
    else:
        yield from _split_carefully(block.split(b"\n"), rows.tolist(), reading)


def _split_carefully(
    lines: Sequence[bytes], rows: Sequence[int], reading: Reading
) -> Iterator[_Table | Parsed]:
    """For a block with broken lines, or with records in more than one layout."""
    refused = []
    records: list[tuple[int, bytes]] = []
    for row, line in zip(rows, lines, strict=False):
        try:
            if isinstance(record := _load(line), dict):
                # The copy frees the kilobytes that orjson allocates for even a short result.
                records.append((row, bytes(memoryview(orjson.dumps(record)))))
            elif line.strip():
                refused.append((row, "not a JSON object", line[:200].decode(errors="replace")))
        except orjson.JSONEncodeError:
            refused.append((row, "nested too deeply", line[:200].decode(errors="replace")))

    unknown: dict[tuple[str, ...], str] = {}  # sets of keys, and why each is no layout
    for _ in range(_MOST_LAYOUTS):
        binding = _first_binding((line for _, line in records), reading, unknown)
        cells = _cells(b"\n".join(line for _, line in records), binding, []) if binding else None
        if binding is None or cells is None:
            break
        foreign = _unaddressed(cells, binding)
        yield _Table(
            cells.filter(~foreign), np.array([row for row, _ in records])[~foreign.to_numpy()], binding
        )
        records = [records[index] for index in foreign.arg_true()]
    for row, line in records:
        why = unknown.get(tuple(orjson.loads(line)))
        refused.append((row, UNKNOWN_LAYOUT, why) if why else (row, "no src_ip", ""))
    yield rejections(sorted(refused))


def _first_binding(
    lines: Iterable[bytes], reading: Reading, unknown: dict[tuple[str, ...], str]
) -> Binding | None:
    for record in map(orjson.loads, lines):
        if tuple(record) not in unknown and len(unknown) < _MOST_SHAPES:
            if binding := _bind([record], reading):
                return binding
            unknown[tuple(record)] = why_unrecognised(tuple(record), reading)
    return None


def _load(line: bytes) -> Any:
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError:
        pass
    try:  # Python writes NaN, and an unused field may hold bytes that are not UTF-8
        return orjson.loads(orjson.dumps(json.loads(line.decode("utf-8-sig", errors="replace"))))
    except (ValueError, RecursionError, TypeError):
        return None


def _bind(sample: Sequence[dict[str, Any]], reading: Reading) -> Binding | None:
    """JSON leaves unset keys out, so fields that the sample lacks are looked for under their usual name."""
    binding = recognise(list({key: None for record in sample for key in record}), reading)
    if binding is None:
        return None
    usual = {field: names.split("|")[0] for field, names in binding.layout.columns.items()}
    unseen = {field: name for field, name in usual.items() if name not in binding.columns.values()}
    return replace(binding, columns={**unseen, **mapped_columns(reading), **binding.columns})


def _cells(block: bytes, binding: Binding, sample: Sequence[dict[str, Any]]) -> pl.DataFrame | None:
    """Only the bound keys are kept. Numbers are read as numbers if the whole block agrees with the sample."""
    as_text = dict.fromkeys(binding.columns.values(), pl.String)
    typed: dict[str, type[pl.DataType]] = dict(as_text)
    for name in as_text:
        kinds = {type(record.get(name)) for record in sample} - {type(None)}
        if kinds and kinds <= {int, float}:
            typed[name] = pl.UInt64 if kinds == {int} else pl.Float64
    for schema in [typed, as_text] if typed != as_text else [as_text]:
        try:
            return pl.read_ndjson(block, schema=schema)
        except pl.exceptions.PolarsError:
            continue
    return None


def _unaddressed(cells: pl.DataFrame, binding: Binding) -> pl.Series:
    names = {name for field, name in binding.columns.items() if "_ip" in field}
    return cells.select(pl.all_horizontal(pl.col(names).is_null())).to_series()


def _line_blocks(stream: io.BufferedReader) -> Iterator[tuple[bytes, Rows]]:
    line = 1
    for block in blocks(stream):
        count = count_lines(block)
        yield block, np.arange(line, line + count)
        line += count


def _document_blocks(stream: io.BufferedReader) -> Iterator[tuple[bytes, Rows]]:
    documents = _documents(stream)
    while batch := list(islice(documents, 50_000)):
        rows, lines = zip(*batch, strict=True)
        yield b"\n".join(lines), np.array(rows)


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
