"""Reads GoFlow2's binary format, in which each record is a FlowMessage after its length."""

import io
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from ..errors import FlowprismError
from ..records import address_texts
from . import sources
from .collectors import GOFLOW2_ADDRESSES, GOFLOW2_NUMBERS
from .convert import Converter
from .parsed import IN_MESSAGE, UNKNOWN_LAYOUT, Parsed, merged
from .recognition import recognise, require_mapped, why_unrecognised
from .wire_format import BYTES, VARINT, Places, Wire, frames

BROKEN = "broken protobuf"
_NO_LENGTH = "it is cut short, or does not start with its length"
_FIELDS = {name: (number, BYTES) for name, number in GOFLOW2_ADDRESSES.items()}
_FIELDS |= {name: (number, VARINT) for name, number in GOFLOW2_NUMBERS.items()}
_AT_ONCE = 1 << 13  # records: their columns stay in the processor's cache


def is_protobuf(head: bytes) -> bool:
    """Whether one of a file's first records is sound and has a source address."""
    starts, ends = (np.array(places[:100], np.int64) for places in frames(head, 0, len(head))[:2])
    lengths, _, sound = Wire(head).fields(starts, ends, [_FIELDS["src_addr"]])
    return bool((sound & np.isin(lengths[0], (4, 16))).any())


def read_protobuf(stream: io.BufferedReader, converter: Converter) -> Iterator[Parsed]:
    """A record's row is its number in the file."""
    row, rest = 1, b""
    while block := stream.read(sources.BLOCK):
        data = rest + block
        starts, ends, used = frames(data, 0, len(data))
        rows, row, rest = np.arange(row, row + len(starts)), row + len(starts), data[used:]
        if len(rest) > sources.LONGEST_LINE + 3:
            raise FlowprismError(
                f"record {row} has no length, or one over the limit of {sources.LONGEST_LINE >> 20} MiB"
            )
        parsed = _records(Wire(data), np.array(starts, np.int64), np.array(ends, np.int64), rows, converter)
        if parsed.binding:
            require_mapped(parsed.binding, converter.reading)
        yield parsed
    if rest:
        yield merged([], [(row, BROKEN, f"{_NO_LENGTH}; {len(rest):,} bytes are left")])


def protobuf_messages(block: bytes, starts: Places, ends: Places, converter: Converter) -> Parsed:
    """Reads the messages that lie between these places. A row is a message and an index, by `IN_MESSAGE`."""
    wire = Wire(block)
    lengths, bodies = wire.varints(starts)
    # A message that starts with the tag of `type` has no length: 8 bytes could not hold two addresses.
    bare = lengths == _FIELDS["type"][0] << 3
    bodies = np.where(bare, starts, bodies)
    single = (bare | (lengths == (ends - bodies).view(np.uint64))) & (ends - bodies <= sources.LONGEST_LINE)
    spans = [np.stack([bodies[single], ends[single], np.flatnonzero(single) * IN_MESSAGE])]
    refused = []
    for message in np.flatnonzero(~single).tolist():
        firsts, lasts, used = frames(block, int(starts[message]), int(ends[message]))
        rows = range(message * IN_MESSAGE, message * IN_MESSAGE + len(firsts))
        spans.append(np.array([firsts, lasts, rows], np.int64))
        if used < ends[message] or not firsts:
            refused.append((rows.stop, BROKEN, _NO_LENGTH))
    found = np.concatenate(spans, 1)
    found = found[:, np.argsort(found[2])] if spans[1:] else found
    return merged([_records(wire, found[0], found[1], found[2], converter)], refused)


def _records(wire: Wire, starts: Places, ends: Places, rows: Places, converter: Converter) -> Parsed:
    binding = recognise(list(_FIELDS), converter.reading)
    if binding is None or not len(rows):
        why = why_unrecognised(list(_FIELDS), converter.reading) if len(rows) else ""
        return merged([], ((row, UNKNOWN_LAYOUT, why) for row in rows.tolist()))
    names = list(dict.fromkeys(binding.columns.values()))
    pieces = [
        wire.fields(starts[at : at + _AT_ONCE], ends[at : at + _AT_ONCE], [_FIELDS[name] for name in names])
        for at in range(0, len(rows), _AT_ONCE)
    ]
    values, places, sound = (np.concatenate(parts, -1) for parts in zip(*pieces, strict=True))
    as_text = {name for field, name in binding.columns.items() if "_ip" not in field}
    if not set(binding.essential) <= GOFLOW2_ADDRESSES.keys() - as_text:  # both ends must be of one type
        as_text = set(names)
    table = {}
    for name, value, place in zip(names, values[:, sound], places[:, sound], strict=True):
        if name not in GOFLOW2_ADDRESSES:
            table[name] = pl.Series(value)
            continue
        addresses, given = wire.addresses(place, value)
        halves = pl.DataFrame(addresses, ["high", "low"], orient="row").to_struct()
        column = address_texts(addresses) if name in as_text and len(addresses) else halves
        table[name] = pl.select(pl.when(pl.Series(given)).then(column)).to_series()
    binding = replace(binding, layout=replace(binding.layout, name="goflow2-protobuf"))
    parsed = converter.convert(pl.DataFrame(table), pl.Series(rows[sound]), binding)
    return merged([parsed], ((row, BROKEN, "") for row in rows[~sound].tolist()))
