"""Brings counters to one measure: bytes at the IP layer, of all the traffic and not just of a sample.

sFlow and NetFlow v5 carry their sampling rate in every record. NetFlow v9 and IPFIX announce it now and then,
and until they do a collector writes 0. One message cannot show whether a 0 will become 1000, so multiplying
by announced rates would show each announcement as a surge. They are applied only on request, and files follow
the same rule, so that a model trained on files meets the same scale on Kafka.
"""

import logging
import tempfile
from collections.abc import Iterable, Iterator

import polars as pl

from ..flows import TCP, UDP
from ..settings import Reading
from .layout import Layout

log = logging.getLogger(__name__)

HIGHEST_RATE = 1 << 24  # any higher is a broken field, and counts as unknown
ANY_EXPORTER = "*"
_RATE = "sampling_rate"
_COUNTERS = ("packets", "bytes", "reverse_packets", "reverse_bytes")
_MOST = 2**64 - 1
_ETHERNET, _IPV4, _IPV6, _TCP, _UDP = 14, 20, 40, 20, 8  # bytes of each header, without options


class Volumes:
    def __init__(self, reading: Reading, one_file: bool) -> None:
        self._reading = reading
        self._told = False
        # Whether flows keep their rate in a column, for `with_missing_rates`.
        self.keeps_rates = one_file and waits_for_rates(reading)

    def estimated(self, flows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
        """`flows` has the schema's columns, and `kind` and `sampling_rate` where the records do."""
        if self._reading.as_written:
            return flows
        kind = pl.col("kind") if "kind" in flows.columns else pl.lit("")
        if layout.layer == "payload":
            flows = flows.with_columns(_with_headers(way) for way in ("", "reverse_"))
        elif layout.layer == "frame" or layout.frame_kinds:
            framed = kind.is_in(layout.frame_kinds) | (layout.layer == "frame")
            flows = flows.with_columns(_without_frames(way, framed) for way in ("", "reverse_"))
        rate = self._rate(flows, layout, kind)
        if rate is None:
            return flows.with_columns(pl.lit(None, pl.UInt64).alias(_RATE)) if self.keeps_rates else flows
        return _multiplied(flows.with_columns(rate.cast(pl.UInt64).alias(_RATE)))

    def _rate(self, flows: pl.DataFrame, layout: Layout, kind: pl.Expr) -> pl.Expr | None:
        """0 where it is not known yet, and null where there is none to apply."""
        reading, mapped = self._reading, _RATE in self._reading.columns
        if reading.sampling == "none" or not (mapped or _RATE in layout.columns):
            return None
        written = pl.col(_RATE) if _RATE in flows.columns else pl.lit(0)
        written = pl.when(written <= HIGHEST_RATE).then(written).otherwise(0)
        rates = {name: int(rate) for name, rate in reading.sampling_rates.items()}
        if _RATE not in layout.columns:  # in our own layout they may be `replay`'s, and multiplied already
            rates = {}
        given = pl.lit(rates.pop(ANY_EXPORTER, None), pl.UInt64)
        if rates:
            given = pl.col("exporter").replace_strict(rates, default=given, return_dtype=pl.UInt64)
        if mapped or reading.sampling == "all":
            return pl.coalesce(given, written)
        rate = pl.coalesce(given, pl.when(kind.is_in(layout.rated_kinds)).then(written))
        if not self._told and _RATE in flows.columns and flows[_RATE].gt(1).any():
            unapplied = flows.filter(rate.is_null() & (written > 1)).select("exporter", _RATE)
            for exporter, value in unapplied.head(1).rows():
                self._told = True
                log.info(
                    "%s announces a sampling rate of %d, and its counters are taken as written; "
                    "--sampling-rates or --sampling all multiplies them",
                    f"exporter {exporter!r}" if exporter else "an exporter",
                    value,
                )
        return rate


def waits_for_rates(reading: Reading) -> bool:
    wanted = reading.sampling == "all" or (reading.sampling == "auto" and _RATE in reading.columns)
    return wanted and not reading.as_written


def with_missing_rates(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """A flow with no rate takes its exporter's previous one, or else its first. Flows wait on disk."""
    exporter, known = pl.col("exporter").fill_null(""), pl.col(_RATE).replace(0, None)
    rates: dict[str, int] = {}

    def announced(flows: pl.DataFrame, which: pl.Expr) -> dict[str, int]:
        return dict(flows.filter(known.is_not_null()).group_by(exporter).agg(which).rows())

    with tempfile.TemporaryFile(prefix="flowprism-") as spill:
        sizes = []
        for flows in frames:
            rates = announced(flows, known.first()) | rates
            sizes.append(spill.write(flows.write_ipc(None, compression="lz4").getbuffer()))
        spill.seek(0)
        for size in sizes:
            flows = pl.read_ipc(spill.read(size))
            so_far = exporter.replace_strict(rates, default=None, return_dtype=pl.UInt64)
            missing = pl.when(pl.col(_RATE) == 0).then(known.forward_fill().over(exporter).fill_null(so_far))
            yield _multiplied(flows.with_columns(missing.alias(_RATE))).drop(_RATE)
            rates |= announced(flows, known.last())


def _multiplied(flows: pl.DataFrame) -> pl.DataFrame:
    if not flows[_RATE].gt(1).any():
        return flows
    rate = pl.col(_RATE).fill_null(1).clip(1)
    return flows.with_columns(_counter(_wide(name) * rate).alias(name) for name in _COUNTERS)


def _without_frames(way: str, framed: pl.Expr) -> pl.Expr:
    octets, packets = _wide(f"{way}bytes"), _wide(f"{way}packets").fill_null(0)
    # A count that leaves no room for IP headers cannot have included frames.
    fits = framed & (octets >= packets * (_ETHERNET + _IPV4))
    return _counter(pl.when(fits).then(octets - packets * _ETHERNET).otherwise(octets)).alias(f"{way}bytes")


def _with_headers(way: str) -> pl.Expr:
    network = pl.when(pl.col("src_high") == 0).then(_IPV4).otherwise(_IPV6)
    transport = pl.col("protocol").replace_strict({TCP: _TCP, UDP: _UDP}, default=0, return_dtype=pl.Int32)
    headers = _wide(f"{way}packets").fill_null(0) * (network + transport)
    return _counter(_wide(f"{way}bytes") + headers).alias(f"{way}bytes")


def _wide(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int128)


def _counter(wide: pl.Expr) -> pl.Expr:
    return wide.clip(0, pl.lit(_MOST, pl.Int128)).cast(pl.UInt64)
