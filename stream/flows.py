"""The one schema that every layout is read into. A null means that the record does not say."""

from datetime import UTC, datetime, timedelta

import polars as pl

SECOND = 1_000_000  # times are microseconds since 1970, in UTC
DEFAULT_SITE = "default"
MOST_SITES = 1000

ICMP, TCP, UDP, ICMP6, SCTP = 1, 6, 17, 58, 132
FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16

SCHEMA = pl.Schema(
    {
        "start": pl.Int64,
        "end": pl.Int64,  # decides the window; filled in before windowing where a record has no time
        "duration": pl.Float32,  # seconds
        # An address is the two halves of its IPv6 form; IPv4 is ::ffff:a.b.c.d.
        "src_high": pl.UInt64,
        "src_low": pl.UInt64,
        "dst_high": pl.UInt64,
        "dst_low": pl.UInt64,
        "src_port": pl.UInt16,
        "dst_port": pl.UInt16,
        "protocol": pl.UInt8,
        "packets": pl.UInt64,
        "bytes": pl.UInt64,
        "reverse_packets": pl.UInt64,
        "reverse_bytes": pl.UInt64,
        "tcp_flags": pl.UInt8,  # of both directions together
        "attack": pl.Boolean,
        "exporter": pl.String,  # the router or probe that wrote the record
    }
)

# A record of a table without addresses has these too: `record`, its name, and "extra:" before each of the
# table's own columns.
EXTRA = "extra:"

# An optical reading has `device` and these: dBm, dBm, dB, a ratio and dB. Its time is `end`.
MEASURES = ("in_power", "out_power", "osnr", "ber", "q")
TELEMETRY = "\x1ftelemetry"  # after a site's name: its readings are a stream apart from its flows

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def iso_time(microseconds: int) -> str:
    return (EPOCH + timedelta(microseconds=microseconds)).isoformat().replace("+00:00", "Z")


def from_iso(text: str) -> int:
    """The reverse of `iso_time`. A time that names no zone is in UTC."""
    time = datetime.fromisoformat(text)
    return (time.replace(tzinfo=time.tzinfo or UTC) - EPOCH) // timedelta(microseconds=1)


def extras_of(flows: pl.DataFrame) -> list[str]:
    return [name.removeprefix(EXTRA) for name in flows.columns if name.startswith(EXTRA)]


def by_site(flows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Split on the `site` column, which readers add only when told where the site is written."""
    if "device" in flows.columns:
        is_reading = pl.col("device").is_not_null()
        others = by_site(flows.filter(~is_reading).drop("device", *MEASURES))
        return others | {site + TELEMETRY: own for site, own in _by_site(flows.filter(is_reading)).items()}
    return _by_site(flows)


def _by_site(flows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    if "site" not in flows.columns:
        return {DEFAULT_SITE: flows} if len(flows) else {}
    parts = flows.partition_by("site", as_dict=True, include_key=False)
    return {str(site): part for (site,), part in parts.items()}
