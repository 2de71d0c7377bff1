"""Sorts JSON records by layout, and finds each field under whichever key a record has for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from itertools import islice
from operator import and_

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..flows import EXTRA, MEASURES
from ..settings import Reading
from .convert import Converter
from .events import event_cells, is_event
from .json_lines import Lines, Record, read_keys
from .layout import TIME_FIELDS, Binding, plain
from .parsed import UNKNOWN_LAYOUT, Parsed, Refusal, merged
from .recognition import forbidden_key, mapped_columns, recognise, why_skipped, why_unrecognised

_SAMPLE = 32  # records that a block's layout and types are guessed from
_MOST_LAYOUTS = 16  # in one block


@dataclass(frozen=True)
class Table:
    cells: pl.DataFrame
    rows: NDArray[np.int64]
    binding: Binding


@dataclass(frozen=True)
class Records:
    tables: list[Table]  # one a layout
    refused: list[Refusal]
    skipped: Sequence[Refusal] = ()  # records that have no addresses, and need none

    def converted(self, converter: Converter) -> Parsed:
        parts = [converter.convert(t.cells, pl.Series(t.rows), t.binding) for t in self.tables]
        return merged(parts, self.refused, self.skipped)


def split(lines: Lines, reading: Reading) -> Records:
    """Each pass takes the records that have one layout's addresses. As a rule the first takes them all."""
    tables: list[Table] = []
    refused: list[Refusal] = []
    bind = cache(lambda keys: recognise(keys, reading))
    sample = [record for _, record in islice(lines.records([]), _SAMPLE)]
    binding = bind(tuple({key: None for record in sample for key in record}))
    for _ in range(_MOST_LAYOUTS):
        if binding is None:
            sample = list(islice((record for _, record in lines.records([]) if bind(_set_keys(record))), 1))
            if not sample or not (binding := bind(_set_keys(sample[0]))):
                break
        table = _read(replace(lines, nested=binding.layout.nested), binding, sample, reading, refused)
        foreign = _foreign(table, reading)
        if not foreign.any():
            return Records([*tables, table], refused)
        tables.append(Table(table.cells.filter(~foreign), table.rows[~foreign], table.binding))
        lines, binding = lines.only(table.rows[foreign]), None

    why = cache(
        lambda keys: ("no src_ip", "") if bind(keys) else (UNKNOWN_LAYOUT, why_unrecognised(keys, reading))
    )
    unknown, skipped = [], []
    events: list[tuple[int, Record]] = []
    for row, record in lines.records(refused):
        batch = record.get("metrics")  # Telegraf's
        if (
            isinstance(batch, list)
            and batch
            and all(isinstance(item, dict) and is_event(item) for item in batch)
        ):
            events += ((row, item) for item in batch)
        elif is_event(record):
            events.append((row, record))
        elif reason := why_skipped(record, reading):
            skipped.append((row, reason, ""))
        else:
            unknown.append((row, *why(tuple(record))))
    if events and not reading.extras:
        cells, found = event_cells([record for _, record in events], reading)
        tables.append(Table(cells, np.array([row for row, _ in events]), found))
    else:
        unknown += ((row, *why(tuple(record))) for row, record in events)
    return Records(tables, refused + unknown, skipped)


def _foreign(table: Table, reading: Reading) -> NDArray[np.bool_]:
    """The records of other layouts. Ours and Suricata's share the names of addresses, so one key decides."""
    foreign = reduce(and_, (table.cells[name].is_null() for name in table.binding.essential))
    if table.binding.layout.twin_kinds:
        foreign |= table.cells[table.binding.columns["kind"]].is_null()
    if key := forbidden_key(table.binding.layout, reading):
        foreign |= table.cells[key].is_not_null()
    return foreign.to_numpy()


def _set_keys(record: Record) -> tuple[str, ...]:
    return tuple(key for key, value in record.items() if value is not None)


def _read(
    lines: Lines, binding: Binding, sample: Sequence[Record], reading: Reading, refused: list[Refusal]
) -> Table:
    """JSON leaves unset keys out, so a key that the sample lacks may still turn up."""
    spellings = _spellings(binding, reading)
    types: dict[str, type[pl.DataType]] = {}
    fallbacks = {}  # each key that is looked for costs time, so these wait until a record needs them
    for field, keys in spellings.items():
        last = keys.index(binding.columns.get(field, keys[-1]))
        types |= {key: _type(field, key, sample) for key in keys[: last + 1]}
        fallbacks[keys[last]] = keys[last + 1 :]
    if forbidden := forbidden_key(binding.layout, reading):
        types.setdefault(forbidden, pl.String)
    cells, rows = read_keys(lines, types, refused)
    zeros = binding.layout.zero_is_unset
    cells = _without_zeros(cells, zeros)
    cells = _without_zeros(cells.with_columns(_in_gaps(lines, cells, rows, fallbacks)), zeros)
    found = [column.name for column in cells if column.count()]

    columns, merges = {}, {}
    for field, keys in spellings.items():
        present = [key for key in keys if key in found] or keys[:1]
        columns[field] = present[0]
        if present[1:]:
            merges[present[0]] = pl.coalesce(cells[key].cast(pl.String) for key in present)
    names = list(dict.fromkeys([*binding.names, *found]))
    if mixed := {key for key in merges if key not in columns} & binding.layout.units.keys():
        units = {key: unit for key, unit in binding.layout.units.items() if key not in mixed}
        binding = replace(binding, layout=replace(binding.layout, units=units))  # each value's size must tell
    return Table(cells.with_columns(**merges), rows, replace(binding, columns=columns, names=names))


def _without_zeros(cells: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    present = [cells[key] for key in keys if key in cells.columns]
    return (
        cells.with_columns(c.set(c.cast(pl.Float64, strict=False) == 0, None) for c in present)
        if present
        else cells
    )


def _in_gaps(
    lines: Lines, cells: pl.DataFrame, rows: NDArray[np.int64], fallbacks: dict[str, list[str]]
) -> list[pl.Series]:
    """Columns for the keys that stand in for others, read only from the records that lack those."""
    gaps = [key for key, others in fallbacks.items() if others and cells[key].has_nulls()]
    types = {other: pl.String for key in gaps for other in fallbacks[key] if other not in cells.columns}
    if not types:
        return []
    where = np.flatnonzero(np.logical_or.reduce([cells[key].is_null().to_numpy() for key in gaps]))
    further, _ = read_keys(lines.only(rows[where]), types, [])
    return [column.clear(len(rows)).scatter(where, column) for column in further if column.count()]


def _spellings(binding: Binding, reading: Reading) -> dict[str, list[str]]:
    """For each field, the keys that may hold it, best first: as declared, and as the sample spells them."""
    mapped = mapped_columns(reading)
    taken = {plain(name) for field, name in mapped.items() if field != "site"}
    seen: dict[str, list[str]] = {}
    for key in binding.names:
        seen.setdefault(plain(key), []).append(key)
    spellings = {
        field: {
            key: None
            for name in names.split("|")
            if plain(name) and (field in mapped or plain(name) not in taken)
            for key in (name, *seen.get(plain(name), ()))
        }
        for field, names in {**binding.layout.columns, **mapped}.items()
    }
    return {field: list(keys) for field, keys in spellings.items() if keys}


def _type(field: str, key: str, sample: Sequence[Record]) -> type[pl.DataType]:
    """Numbers are quicker read as numbers. A float would round a large counter, so only times may be one."""
    kinds = {type(record.get(key)) for record in sample} - {type(None)}
    if kinds == {int}:
        return pl.UInt64
    real = field.startswith((*TIME_FIELDS, "duration", EXTRA, *MEASURES)) and kinds in ({float}, {int, float})
    return pl.Float64 if real else pl.String
