"""Flows back to text, in our own layout: what `replay` sends, and what the generator writes."""

import numpy as np
import polars as pl

from .addresses import IPV4_PREFIX, Addresses, to_text
from .flows import EXTRA, MEASURES, SECOND, extras_of
from .windows.grouping import group

_AS_THEY_ARE = (
    "src_port",
    "dst_port",
    "protocol",
    "packets",
    "bytes",
    "reverse_packets",
    "reverse_bytes",
    "tcp_flags",
    "exporter",
)


def address_texts(addresses: Addresses) -> pl.Series:
    distinct = group(addresses[:, 0], addresses[:, 1])
    addresses = addresses[distinct.first]
    octets = [pl.lit(pl.Series(addresses[:, 1] >> shift & 255)) for shift in (24, 16, 8, 0)]
    texts = pl.select(pl.concat_str(octets, separator=".")).to_series()
    others = np.flatnonzero((addresses[:, 0] != 0) | (addresses[:, 1] >> 32 != IPV4_PREFIX >> 32))
    if len(others):
        texts = texts.scatter(others, [to_text(address) for address in addresses[others]])
    return texts.gather(distinct.of_row)


def as_records(flows: pl.DataFrame) -> pl.DataFrame:
    """Reading these records gives the same flows. Columns that would add nothing are left out."""
    start, end, duration = pl.col("start"), pl.col("end"), pl.col("duration")
    label = pl.col("attack").replace_strict({True: "attack", False: "benign"}, return_dtype=pl.String)
    further = {"label": pl.col("label") if "label" in flows.columns else label}
    further |= {"site": pl.col("site")} if "site" in flows.columns else {}
    if "device" in flows.columns:
        records = flows.select(_seconds(end).alias("time"), "device", *MEASURES, **further)
        return records.select(column.name for column in records if column.count())
    if extras := extras_of(flows):
        own = (pl.col(EXTRA + name).alias(name) for name in extras)
        return flows.select("record", _seconds(end).alias("received"), *own, **further)
    implied = ((end - start) / SECOND).cast(pl.Float32)
    records = flows.select(
        start=_seconds(start),
        end=_seconds(pl.when(start.is_not_null() & (duration.is_not_null() | (end != start))).then(end)),
        received=_seconds(pl.when(start.is_null()).then(end)),
        duration=pl.when(duration.ne_missing(implied)).then(duration),
        **{
            f"{side}_ip": address_texts(flows.select(f"{side}_high", f"{side}_low").to_numpy())
            for side in ("src", "dst")
        },
        **{name: pl.col(name) for name in _AS_THEY_ARE},
        **further,
    )
    return records.select(column.name for column in records if column.count())


def _seconds(microseconds: pl.Expr) -> pl.Expr:
    return (microseconds / SECOND).round(6)
