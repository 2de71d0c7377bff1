"""Reads JSON records: a line each, as in Kafka messages, or indented, or in one array."""

import io
import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import orjson
import polars as pl
from numpy.typing import NDArray

from ..errors import FlowprismError
from .convert import Converter, Parsed, rejections
from .layout import Binding
from .recognition import mapped_columns, recognise, why_unrecognised
from .sources import LONGEST_LINE, blocks

UNKNOWN_LAYOUT = "unknown layout"
_SAMPLE = 32  # records that a block's layout and types are guessed from
_MOST_LAYOUTS = 4  # in one block
_BETWEEN = re.compile(r"[\s,\[\]]*")


def read_json(stream: io.BufferedReader, converter: Converter) -> Iterator[Parsed]:
    if stream.peek().startswith(BOM_UTF8):
        stream.read(len(BOM_UTF8))
    if re.match(rb"\s*(\[|\{\s*\n)", stream.peek()):
        documents = _documents(stream)
        while batch := list(islice(documents, 50_000)):
            rows, lines = zip(*batch, strict=True)
            yield from parse_lines(b"\n".join(lines), np.array(rows), converter)
        return
    line = 1
    for block in blocks(stream):
        count = count_lines(block)
        yield from parse_lines(block, np.arange(line, line + count), converter)
        line += count


def count_lines(block: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))) + (not block.endswith(b"\n"))


def parse_lines(block: bytes, rows: NDArray[np.int64], converter: Converter) -> Iterator[Parsed]:
    """Convert a block with a record on each line, numbered by `rows`. Blank lines are passed over."""
    sample = [
        record for line in islice(io.BytesIO(block), _SAMPLE) if isinstance(record := _load(line), dict)
    ]
    binding = _bind(sample, converter)
    if binding and (table := _table(block, binding, sample)) is not None and len(table) == len(rows):
        if not _unaddressed(table, binding).any():
            yield converter.convert(table, pl.Series(rows), binding)
            return
    yield from _parse_carefully(block.split(b"\n"), rows.tolist(), converter)


def _parse_carefully(lines: Sequence[bytes], rows: Sequence[int], converter: Converter) -> Iterator[Parsed]:
    """For a block with broken lines, or with records in more than one layout."""
    refused = []
    records: list[tuple[int, bytes]] = []
    for row, line in zip(rows, lines, strict=False):
        if isinstance(record := _load(line), dict):
            try:
                records.append((row, orjson.dumps(record)))
            except orjson.JSONEncodeError:
                refused.append((row, "nested too deeply", line[:200].decode(errors="replace")))
        elif line.strip():
            refused.append((row, "not a JSON object", line[:200].decode(errors="replace")))

    for _ in range(_MOST_LAYOUTS):
        shapes: dict[tuple[str, ...], Binding | None] = {}
        binding = None
        for _, line in records:
            record = orjson.loads(line)
            if tuple(record) not in shapes and len(shapes) < 1000:
                shapes[tuple(record)] = binding = _bind([record], converter)
            if binding:
                break
        if binding is None:
            break
        table = _table(b"\n".join(line for _, line in records), binding, [])
        if table is None:
            break
        foreign = _unaddressed(table, binding)
        yield converter.convert(
            table.filter(~foreign), pl.Series([row for row, _ in records]).filter(~foreign), binding
        )
        records = [records[index] for index in foreign.arg_true()]
        if not records:
            break
    causes: dict[tuple[str, ...], str] = {}
    for row, line in records:
        names = tuple(orjson.loads(line))
        if names not in causes and len(causes) < 100:
            causes[names] = why_unrecognised(names, converter.reading)
        refused.append((row, UNKNOWN_LAYOUT, causes.get(names, "")))
    yield rejections(sorted(refused))


def _load(line: bytes) -> Any:
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError:
        pass
    try:  # Python writes NaN, and an unused field may hold bytes that are not UTF-8
        return orjson.loads(orjson.dumps(json.loads(line.decode("utf-8-sig", errors="replace"))))
    except (ValueError, RecursionError, TypeError):
        return None


def _bind(sample: Sequence[dict[str, Any]], converter: Converter) -> Binding | None:
    """JSON leaves unset keys out, so fields that the sample lacks are looked for under their usual name."""
    binding = recognise(list({key: None for record in sample for key in record}), converter.reading)
    if binding is None:
        return None
    usual = {field: names.split("|")[0] for field, names in binding.layout.columns.items()}
    unseen = {field: name for field, name in usual.items() if name not in binding.columns.values()}
    return replace(binding, columns={**unseen, **mapped_columns(converter.reading), **binding.columns})


def _table(block: bytes, binding: Binding, sample: Sequence[dict[str, Any]]) -> pl.DataFrame | None:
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


def _unaddressed(table: pl.DataFrame, binding: Binding) -> pl.Series:
    names = {name for field, name in binding.columns.items() if "_ip" in field}
    return table.select(pl.all_horizontal(pl.col(names).is_null())).to_series()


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
