"""What a layout declares, and how a set of column names is matched to one."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from ..flows import EXTRA, MEASURES
from .codes import flags_from_text

TIME_FIELDS = ("start", "end", "received")
COUNTER_FIELDS = ("packets", "bytes", "reverse_packets", "reverse_bytes", "total_packets", "total_bytes")
FLAG_FIELDS = ("fin_count", "syn_count", "rst_count", "psh_count", "ack_count")  # in the order of their bits
FIELDS = (
    *TIME_FIELDS,
    *("duration", "src_ip", "dst_ip", "src_ip6", "dst_ip6", "src_port", "dst_port", "protocol"),
    *COUNTER_FIELDS,
    *("state", "tcp_flags"),
    *FLAG_FIELDS,
    *("label", "site", "exporter", "sampling_rate"),
    *("device", *MEASURES),
)
UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A column name without the case, spaces and punctuation that copies of a layout differ in."""
    return re.sub(r"[\W_]+", "", name).casefold()


@dataclass(frozen=True)
class Layout:
    name: str
    columns: Mapping[str, str]  # our field to its names in this layout, separated by "|", best first
    signature: str = ""  # groups of names, separated by ","; one name of each must be present
    spelling: str = ""  # a name that must be present exactly so
    lacks: str = ""  # names that must all be absent
    # By field, or by column. Durations default to s; epochs go by size.
    units: Mapping[str, str] = field(default_factory=dict)
    flags: Callable[[str], int | None] = flags_from_text
    labels: Mapping[str, str] = field(default_factory=dict)  # labels that mean something else here
    date_order: str | None = None
    afternoon_until: int = 0  # hours from 1 to this are afternoon where a date has no AM or PM
    duration_wrap: float = 0.0  # seconds: a duration just under this was written as this minus the real one
    # For files published without a header: the columns in order, and a pattern that a row matches.
    headerless: str = ""
    headerless_row: str = ""
    separator: str = ""  # of such rows, where the pattern is enough to know one by itself in a message
    trailer: str = ""  # a pattern for the lines that follow the records
    nested: tuple[str, ...] = ()  # JSON keys that hold objects, in records with the key `spelling`
    zero_is_unset: tuple[str, ...] = ()  # JSON keys in which 0 leaves the field to its next name
    json_only: bool = False  # its names could be taken for a row of values
    guards_times: bool = False  # refuse a file that gives no time, but has an unused column named like one
    layer: str = "ip"  # what bytes count: "ip", "frame" or "payload"
    omits_ack: bool = False  # the flags show ACK only in a SYN's answer, and never PSH
    # Values of the field `kind`, which says what sort of record this is.
    not_flows: Mapping[str, str] = field(default_factory=dict)  # a pattern, to the reason for skipping
    twin_kinds: tuple[str, ...] = ()  # two that report the same traffic, the fuller one first
    frame_kinds: tuple[str, ...] = ()  # those whose bytes count frames
    rated_kinds: tuple[str, ...] = ()  # those that have their sampling rate from the first record on
    attack_name: str = ""  # where the label says only whether there is an attack
    measures: str = ""  # of a table without addresses: a pattern for the plain names of the columns to keep


@dataclass(frozen=True)
class Binding:
    """A layout, and which of a source's columns holds each field."""

    layout: Layout
    columns: Mapping[str, str]
    names: Sequence[str]  # all of the source's columns

    @property
    def extras(self) -> list[str]:
        """The fields that make it a table of records."""
        return [field for field in self.columns if field.startswith(EXTRA)]

    @property
    def essential(self) -> list[str]:
        """The columns by which a record of this layout is known."""
        if self.is_telemetry:
            return [self.columns[field] for field in ("device", "start") if field in self.columns]
        return [self.columns[field] for field in self.extras or self.columns if self.extras or "_ip" in field]

    @property
    def is_telemetry(self) -> bool:
        return "device" in self.columns and any(measure in self.columns for measure in MEASURES)

    @property
    def has_addresses(self) -> bool:
        return all(end in self.columns or f"{end}6" in self.columns for end in ("src_ip", "dst_ip"))


@lru_cache(maxsize=64)
def _by_plain_name(names: tuple[str, ...]) -> dict[str, str]:
    return {plain(name): name for name in reversed(names)}


def find_column(names: Iterable[str], wanted: str) -> str | None:
    """The first of the `wanted` names (separated by "|") that is present, as the source spells it."""
    present = _by_plain_name(tuple(names))
    return next((present[key] for key in map(plain, wanted.split("|")) if key and key in present), None)
