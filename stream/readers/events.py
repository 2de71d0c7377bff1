"""Reads gNMIc's events and Telegraf's metrics. Their keys are OpenConfig paths, so no table can list them."""

import base64
import re
import struct
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import polars as pl

from ..settings import Reading
from .json_lines import Record
from .layout import Binding, Layout, plain
from .recognition import mapped_columns

# The end of a path, without its punctuation and module names.
_PATHS = {
    "in_power": r"(?<!target)inputpower(total)?(instant)?$",
    "out_power": r"(?<!target)outputpower(total)?(instant)?$",
    "osnr": r"osnr(instant)?$",
    "ber": r"prefecber(instant)?$",
    "q": r"qvalue(instant)?$",
}
# The tags that name a port within its device, the most general first.
_PORTS = ("component_name", "amplifier_name", "name", "channel_index", "index")
_FIELDS = ("start", "device", "site", "kind", *_PATHS)
_OTHER = "other"
LAYOUTS = {
    key: Layout(name, {field: field for field in _FIELDS}, not_flows={_OTHER: "no optical reading"})
    for key, name in (("values", "gnmic"), ("fields", "telegraf"))
}


def is_event(record: Record) -> bool:
    return (
        isinstance(record.get("tags"), dict)
        and "timestamp" in record
        and bool({*LAYOUTS, "deletes"} & record.keys())
    )


@lru_cache(maxsize=4096)
def _measure(path: str) -> str | None:
    path = plain(re.sub(r"[\w-]+:", "", path))
    return next((measure for measure, pattern in _PATHS.items() if re.search(pattern, path)), None)


def _text(value: object) -> str | None:
    """Some devices send a float's four bytes, in base64."""
    if isinstance(value, str) and len(value) == 8 and value.endswith("=="):
        with suppress(ValueError, struct.error):
            return repr(struct.unpack(">f", base64.b64decode(value, validate=True))[0])
    return None if value is None else str(value)[:100]


def event_cells(records: Sequence[Record], reading: Reading) -> tuple[pl.DataFrame, Binding]:
    """One row an event. With `as_written`, one without an optical value is kept too, to be counted."""
    mapped, rows = mapped_columns(reading), []
    for record in records:
        tags, values = record["tags"], record.get("values", record.get("fields"))
        values = values if isinstance(values, dict) else {}
        # Telegraf keeps the start of the path in a tag.
        stem = str(tags.get("path", ""))[-200:]
        row = {_measure(f"{stem}/{path[-200:]}"): _text(value) for path, value in values.items()}
        row.pop(None, None)
        host = re.sub(
            r"^\[(.*)\]:\d+$|^([^:]*):\d+$", r"\1\2", str(tags.get(mapped.get("device", "source")) or "")
        )
        port = [str(tags[tag]) for tag in _PORTS if tag in tags and row and "device" not in mapped]
        rows.append(
            row
            | {
                "start": _text(record["timestamp"]),
                "device": "/".join([host, *port]) if host else None,
                "site": _text(tags.get(mapped.get("site"))),
                "kind": None if row or reading.as_written else _OTHER,
                "values": str(len(values)),
            }
        )
    layout = LAYOUTS["fields" if "fields" in records[0] else "values"]
    columns = {**layout.columns, "values": "values"}
    return pl.DataFrame(rows, dict.fromkeys(columns, pl.String)), Binding(layout, columns, list(columns))
