"""Takes chosen keys out of JSON lines in bulk, and finds the lines that are not JSON objects."""

import io
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np
import orjson
import polars as pl
from numpy.typing import NDArray

from .. import compiled
from .layouts import LAYOUTS
from .parsed import Refusal

Types = Mapping[str, type[pl.DataType]]  # by key
Record = dict[str, Any]

NOT_AN_OBJECT = "not a JSON object"
_NESTED = {layout.spelling: layout.nested for layout in LAYOUTS if layout.nested}
_PIECE = 1 << 18  # bytes: a broken line sends this much through Python, line by line


@dataclass(frozen=True)
class Lines:
    block: bytes
    ends: NDArray[np.int64]  # of each line, before its newline
    rows: NDArray[np.int64]  # the number of each line, rising
    nested: tuple[str, ...] = ()  # keys that hold objects, into which a key such as `flow.end` reaches

    @classmethod
    def of(cls, block: bytes, first: int = 0) -> Self:
        data = np.frombuffer(block, np.uint8)
        if compiled.wanted():
            from ..compiled.text import newlines

            ends = newlines(data)
        else:
            ends = np.flatnonzero(data == ord("\n"))
        ends = ends if block.endswith(b"\n") else np.append(ends, len(block))
        return cls(block, ends, np.arange(first, first + len(ends)))

    @property
    def starts(self) -> NDArray[np.int64]:
        return np.append(0, self.ends + 1)[:-1]

    def only(self, rows: NDArray[np.int64]) -> Self:
        """The lines with these numbers."""
        index = np.searchsorted(self.rows, rows)
        starts, ends = self.starts[index], self.ends[index]
        block = b"\n".join(
            self.block[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)
        )
        return replace(self, block=block, ends=np.cumsum(ends - starts + 1) - 1, rows=rows)

    def records(self, refused: list[Refusal]) -> Iterator[tuple[int, Record]]:
        """Each object and its row. Blank lines are passed over, and the others are added to `refused`."""
        for row, line in zip(self.rows, io.BytesIO(self.block), strict=False):
            if isinstance(record := _load(line), dict):
                yield (
                    int(row),
                    next((_flat(record, keys) for mark, keys in _NESTED.items() if mark in record), record),
                )
            elif line.strip():
                refused.append((int(row), NOT_AN_OBJECT, line.strip()[:200].decode(errors="replace")))


def as_line(value: Any) -> bytes:
    try:
        # The copy frees the kilobytes that orjson allocates for even a short result.
        return bytes(memoryview(orjson.dumps(value)))
    except orjson.JSONEncodeError:
        return b"(nested too deeply)"


def read_keys(lines: Lines, types: Types, refused: list[Refusal]) -> tuple[pl.DataFrame, NDArray[np.int64]]:
    """A column a key, and the rows that were read. A column is text if any value is not of its type."""
    if (cells := _in_bulk(lines, types)) is not None:
        return cells, lines.rows
    frames, rows = zip(*(_read_piece(piece, types, refused) for piece in _pieces(lines)), strict=True)
    return pl.concat(frames, how="vertical_relaxed"), np.concatenate(rows)


def _pieces(lines: Lines) -> Iterator[Lines]:
    stream, first = io.BytesIO(lines.block), 0
    while piece := stream.read(_PIECE) + stream.readline():
        own = Lines.of(piece, first)
        yield replace(own, rows=lines.rows[first : first + len(own.rows)], nested=lines.nested)
        first += len(own.rows)


def _read_piece(lines: Lines, types: Types, refused: list[Refusal]) -> tuple[pl.DataFrame, NDArray[np.int64]]:
    as_text = dict.fromkeys(types, pl.String)
    for schema in (types, as_text):
        if (cells := _in_bulk(lines, schema)) is not None:
            return cells, lines.rows
    records = dict(lines.records(refused))
    columns = {key: [_text(record.get(key)) for record in records.values()] for key in types}
    return pl.DataFrame(columns, as_text), np.array(list(records), np.int64)


def _in_bulk(lines: Lines, types: Types) -> pl.DataFrame | None:
    paths = {key: key.split(".") if key.partition(".")[0] in lines.nested else [key] for key in types}
    if compiled.wanted():
        from ..compiled import json_keys

        if columns := json_keys.read(lines.block, lines.ends, {tuple(paths[k]): types[k] for k in types}):
            return pl.DataFrame(dict(zip(types, columns, strict=True)))
    try:
        cells = pl.read_ndjson(lines.block, schema=_tree([(paths[key], types[key]) for key in types]))
        if any(path[1:] for path in paths.values()):
            cells = cells.select(
                reduce(lambda outer, name: outer.struct[name], path[1:], cells[path[0]]).alias(key)
                for key, path in paths.items()
            )
    except pl.exceptions.PolarsError:
        return None
    return cells if len(cells) == len(lines.rows) else None  # blank lines would shift the rows


def _tree(leaves: list[tuple[list[str], type[pl.DataType]]]) -> dict[str, Any]:
    """The schema of the values at these paths."""
    tree: dict[str, Any] = {path[0]: dtype for path, dtype in leaves}
    for key in {path[0] for path, _ in leaves if path[1:]}:
        tree[key] = pl.Struct(
            _tree([(path[1:], dtype) for path, dtype in leaves if path[0] == key and path[1:]])
        )
    return tree


def _flat(record: Record, nested: tuple[str, ...], prefix: str = "") -> Record:
    """The nested objects' values under keys with points."""
    flat: Record = {}
    for key, value in record.items():
        opens = isinstance(value, dict) and prefix + key in nested
        flat |= _flat(value, nested, f"{prefix}{key}.") if opens else {prefix + key: value}
    return flat


def _text(value: Any) -> str | None:
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # as Polars spells it
    if value is None or isinstance(value, str):
        return value
    return str(value).lower() if isinstance(value, int) else as_line(value).decode()


def _load(line: bytes) -> Any:
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError:
        pass
    try:  # Python writes NaN, and an unused field may hold bytes that are not UTF-8
        return orjson.loads(orjson.dumps(json.loads(line.decode("utf-8-sig", errors="replace"))))
    except (ValueError, RecursionError, TypeError):
        return None
