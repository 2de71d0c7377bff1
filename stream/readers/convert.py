"""Turns a table of a layout's cells into flows, and says why any row could not become one."""

import polars as pl

from .. import compiled
from ..addresses import IPV4_PREFIX
from ..flows import DEFAULT_SITE, EXTRA, MEASURES, SCHEMA, SCTP, SECOND, TCP, UDP
from ..settings import Reading
from . import cells, derived
from .cells import Cells
from .codes import flags_from_text, label_reader
from .kinds import Kinds
from .layout import COUNTER_FIELDS, FLAG_FIELDS, TIME_FIELDS, UNITS, Binding, Layout, plain
from .parsed import DROPPED, Parsed
from .tables import WORDS
from .telemetry import read_measure
from .times import AMBIGUOUS_DATE, TimeReader
from .volumes import Volumes

LONGEST_NAME = 100  # of a site or an exporter
_TYPES = pl.Schema(
    dict.fromkeys(TIME_FIELDS, pl.Int64()) | dict.fromkeys(COUNTER_FIELDS, pl.UInt64()) | SCHEMA
)
_READING_TYPES = {"device": pl.String(), **dict.fromkeys(MEASURES, pl.Float32())}


class Converter:
    def __init__(self, reading: Reading, one_file: bool = False) -> None:
        """The rows of one file may settle how the others are read. Messages may not."""
        self.reading = reading
        self._times = TimeReader(reading, one_file)
        self._kinds = Kinds(reading.suricata_events, one_file)
        self._volumes = Volumes(reading, one_file)

    def convert(self, table: pl.DataFrame, rows: pl.Series, binding: Binding, separator: str = "") -> Parsed:
        """`table` has the binding's columns, as text or typed, and `rows` numbers its rows.

        `separator` is that of delimited text, whose numbers a spreadsheet may have written.
        """
        compiled.expect(len(table))
        raw = {field: table[name] for field, name in binding.columns.items() if table[name].count()}
        read = {field: self._read(field, column, binding, separator) for field, column in raw.items()}
        read |= _extras({field: table[binding.columns[field]] for field in binding.extras}, separator)
        values = {
            "attack" if field == "label" else field: found.values for field, found in read.items() if found
        }
        further = self._further(raw, binding)
        frame = pl.DataFrame({"row": rows.cast(pl.Int64), **values, **_addresses(raw, len(table))})
        types = _TYPES | (_READING_TYPES if binding.is_telemetry else {})
        frame = frame.with_columns(
            pl.lit(None, dtype).alias(name) for name, dtype in types.items() if name not in frame.columns
        )

        # A field that does not apply to a record, such as an ICMP flow's port, never rejects it.
        has_ports = frame["protocol"].is_in([TCP, UDP, SCTP]).fill_null(True)
        is_tcp = (frame["protocol"] == TCP).fill_null(True)
        applies = {"src_port": has_ports, "dst_port": has_ports} | dict.fromkeys(
            ("tcp_flags", *FLAG_FIELDS), is_tcp
        )
        faults = {f"{end}_ip": frame[f"{end}_low"].is_null() for end in ("src", "dst")}
        if binding.is_telemetry:
            faults = {"device": frame["device"].is_null(), "start": frame["start"].is_null()}
            if plain(binding.columns.get("label", "")) == "failure":  # it is blank while all is well
                frame = frame.with_columns(pl.col("attack").fill_null(False))
        elif binding.extras:
            faults = {}
        faults |= {
            field: (found.bad & applies.get(field, True)) | faults.get(field, False)
            for field, found in read.items()
            if found and found.bad is not None
        }
        skips = self._kinds.reasons(raw, binding.layout)
        dropped = _dropped(
            pl.int_range(len(table), eager=True), raw, skips, faults
        )  # records can share a row

        flows = derived.without_impossible_times(frame).with_columns(
            *derived.consistent_times(),
            *derived.both_directions(frame),
            *(pl.when(has_ports).then(pl.col(port)).alias(port) for port in ("src_port", "dst_port")),
            tcp_flags=pl.when(is_tcp).then(derived.tcp_flags(frame, binding.layout.omits_ack)),
        )
        flows = self._volumes.estimated(flows, binding.layout).select(
            *(pl.col(name).cast(dtype) for name, dtype in SCHEMA.items()),
            "row",
            *binding.extras,
            *("device", *MEASURES) * binding.is_telemetry,
            *["values"] * (self.reading.as_written and "values" in raw),
            *["sampling_rate"] * self._volumes.keeps_rates,
            **further,
        )
        if self.reading.site_field or "site" in self.reading.columns:
            site = pl.col("site") if "site" in frame.columns else pl.lit(None, pl.String)
            flows = flows.hstack(frame.with_columns(site=site.fill_null(DEFAULT_SITE)).select("site"))
        if len(dropped):
            flows = flows.filter(~pl.int_range(len(flows)).is_in(dropped["row"].implode()))
            dropped = dropped.with_columns(rows.cast(pl.Int64).gather(dropped["row"]).alias("row"))
        return Parsed(flows.rechunk(), dropped, binding)

    def _further(self, raw: dict[str, pl.Series], binding: Binding) -> dict[str, pl.Expr]:
        def text(*fields: str) -> pl.Expr:
            found = next((raw[field] for field in fields if field in raw), None)
            return pl.lit(found).cast(pl.String).str.strip_chars().str.head(LONGEST_NAME)

        further = {"record": text("record")} if binding.extras else {}
        return further | ({"attack_name": text("attack_name", "label")} if self.reading.attack_names else {})

    def _read(self, field: str, raw: pl.Series, binding: Binding, separator: str) -> Cells | None:
        layout = binding.layout
        unit = self.reading.units.get(field) or (
            None
            if field in self.reading.columns
            else layout.units.get(field, layout.units.get(binding.columns[field]))
        )
        if field in TIME_FIELDS:
            return self._times.read(raw, unit, layout, separator)
        if field == "duration":
            return _durations(raw, unit, layout, separator)
        if field in COUNTER_FIELDS or field in FLAG_FIELDS:
            return cells.whole_numbers(raw, pl.UInt64, separator)
        if field == "sampling_rate":  # one that cannot be read is unknown
            return Cells(cells.whole_numbers(raw, pl.UInt64, separator).values)
        if field == "kind":
            return Cells(raw.cast(pl.String)) if layout.frame_kinds or layout.rated_kinds else None
        if field in ("src_port", "dst_port"):
            return cells.whole_numbers(raw, pl.UInt16, separator, cells.port_from_name)
        if field in MEASURES:
            return read_measure(field, raw, separator)
        if field == "values":
            return Cells(raw.cast(pl.UInt32))
        if field == "protocol":
            return cells.protocols(raw, separator)
        if field == "tcp_flags":
            if layout.flags is flags_from_text or field in self.reading.columns:
                found = cells.whole_numbers(raw, pl.UInt16, separator, flags_from_text)
                return Cells(found.values % 256, found.bad)
            return cells.mend(raw, cells.nulls(len(raw), pl.UInt8), layout.flags)
        if field == "label":
            read_label = label_reader({**layout.labels, **self.reading.labels})
            return cells.mend(raw, cells.nulls(len(raw), pl.Boolean), read_label, unset=frozenset())
        if field in ("site", "state", "exporter", "device"):
            text = raw.cast(pl.String).str.strip_chars().str.head(LONGEST_NAME)
            return Cells(text.set(text == "", None))
        return None  # read elsewhere


def _extras(raw: dict[str, pl.Series], separator: str) -> dict[str, Cells]:
    """A table's own columns. Flow meters write `Infinity` for a rate that is unknown."""
    words = {field for field in raw if plain(field.removeprefix(EXTRA)) in WORDS}
    decimal_commas = separator == ";" and any(column.str.contains(",").any() for column in raw.values())
    read = {}
    for field, column in raw.items():
        if field in words:
            read[field] = Cells(
                column.cast(pl.String).str.strip_chars().str.to_lowercase().str.head(LONGEST_NAME)
            )
            continue
        if decimal_commas:
            column = column.str.replace_all(".", "", literal=True)
        column = column.set(column.cast(pl.Float64, strict=False).is_infinite().fill_null(False), None)
        found = cells.real_numbers(column, separator, whole=False)
        read[field] = Cells(found.values.clip(-1e30, 1e30).cast(pl.Float32), found.bad)
    return read


def _durations(raw: pl.Series, unit: str | None, layout: Layout, separator: str) -> Cells:
    """In seconds. One that cannot be true is unset, and the flow is kept."""
    if raw.dtype == pl.Duration:
        raw, unit = raw.dt.total_microseconds(), "us"
    unit = unit or "s"
    found = cells.real_numbers(raw, separator, whole=unit in ("us", "ns", layout.units.get("duration")))
    seconds = found.values * UNITS[unit]
    if wrap := layout.duration_wrap:
        under = (wrap - seconds).round(6)
        seconds = under.zip_with(under.is_between(0, 300).fill_null(False), seconds)
    return Cells(seconds.set(~seconds.is_between(0, derived.LONGEST_FLOW / SECOND), None), found.bad)


def _addresses(raw: dict[str, pl.Series], length: int) -> dict[str, pl.Series]:
    def read(*ends: str) -> tuple[pl.Series, pl.Series]:
        if numeric := [raw[end] for end in ends if end in raw and raw[end].dtype == pl.Struct]:
            both = pl.concat([raw.get(end, numeric[0].clear(length)) for end in ends])
            return both.struct.field("high"), both.struct.field("low")
        unset = cells.nulls(length, pl.String)
        return cells.addresses(pl.concat([raw.get(end, unset).cast(pl.String) for end in ends]))

    high, low = read("src_ip", "dst_ip")
    if "src_ip6" in raw or "dst_ip6" in raw:  # for where the first pair is unset or filled with zeros
        high6, low6 = read("src_ip6", "dst_ip6")
        use6 = (low.fill_null(IPV4_PREFIX) == IPV4_PREFIX) & ((high6 | low6) != 0).fill_null(False)
        high, low = high6.zip_with(use6, high), low6.zip_with(use6, low)
    return {
        "src_high": high[:length],
        "src_low": low[:length],
        "dst_high": high[length:],
        "dst_low": low[length:],
    }


def _dropped(
    rows: pl.Series, raw: dict[str, pl.Series], skips: dict[str, dict[str, str]], faults: dict[str, pl.Series]
) -> pl.DataFrame:
    """Each unusable row, with the first reason that holds for it."""
    parts = [pl.DataFrame(schema=DROPPED)]

    def add(where: pl.Series, text: pl.Series, reason: pl.Expr, rejected: bool) -> None:
        found = pl.DataFrame({"row": rows, "text": text.cast(pl.String)}).filter(where)
        parts.append(found.select("row", reason=reason, text=pl.col("text").str.head(200), rejected=rejected))

    for field, reasons in skips.items():
        cell = raw[field].cast(pl.String)
        add(cell.is_in(list(reasons)), cell, pl.col("text").replace(reasons), rejected=False)
    for field, bad in faults.items():
        if bad.any():
            name = field.removeprefix(EXTRA)
            text = pl.col("text").fill_null("").str.strip_chars()
            reason = (
                pl.when(text == "")
                .then(pl.lit(f"no {name}"))
                .when(text.str.contains(AMBIGUOUS_DATE) & (field in TIME_FIELDS))
                .then(pl.lit(f"bad or ambiguous {field}"))
                .otherwise(pl.lit(f"bad {name}"))
            )
            add(
                bad,
                raw.get(field, raw.get(f"{field}6", cells.nulls(len(rows), pl.String))),
                reason,
                rejected=True,
            )
    return pl.concat(parts).unique("row", keep="first").sort("row") if parts[1:] else parts[0]
