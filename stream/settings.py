"""The settings of the stages. This module is light, so that the command line can import it at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network, ip_network
from math import gcd
from pathlib import Path

from .errors import FlowprismError

PRIVATE_NETS = tuple(
    ip_network(net) for net in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7", "fe80::/10")
)
STARTER = Path(__file__).with_name("starter.safetensors")  # the model that is used when none is given
MOST_PANES = 60
LONGEST_WINDOW = 86_400


@dataclass(frozen=True)
class Reading:
    timezone: str = "UTC"  # of times that name none
    date_order: str | None = None  # "day-first" or "month-first"
    columns: Mapping[str, str] = field(default_factory=dict)  # our field to the file's column
    units: Mapping[str, str] = field(default_factory=dict)  # our field to "s", "ms", "us" or "ns"
    labels: Mapping[str, str] = field(default_factory=dict)  # a label to "attack", "benign" or "unlabelled"
    site_field: str | None = None
    sampling: str = "auto"  # which of the records' rates multiply their counters: "auto", "all" or "none"
    sampling_rates: Mapping[str, str] = field(default_factory=dict)  # an exporter, or "*", to its rate
    suricata_events: str | None = None  # "flow" or "netflow"
    # What is wanted of the input. These follow from the command and its model.
    tables: bool = False  # take a known table without addresses too
    extras: tuple[str, ...] = ()  # take only records with these columns, as a table
    attack_names: bool = False  # add the column `attack_name`
    as_written: bool = False  # leave counters unmultiplied, and at the layer that they count


@dataclass(frozen=True)
class Windowing:
    window: float = 60.0  # seconds
    step: float = 60.0
    window_records: int = 10_000  # for input without times
    silence: float = 300.0  # seconds without an exporter's flows, before that is an alert
    local_nets: tuple[IPv4Network | IPv6Network, ...] = PRIVATE_NETS
    # For optical telemetry.
    topology: Sequence[tuple[str, str]] = ()  # fibres, in the light's direction
    limits: Mapping[str, float] = field(default_factory=dict)  # these go over the defaults
    rebase_after: float = 0.0  # seconds off its baseline, before a device learns a new one; 0 is never

    def __post_init__(self) -> None:
        if not 0.001 <= self.step <= self.window <= LONGEST_WINDOW:
            raise FlowprismError(
                f"the step ({self.step:g}s) must be at least 1ms and no longer than the window "
                f"({self.window:g}s), and the window at most a day"
            )
        if self.panes > MOST_PANES:
            raise FlowprismError(
                f"a window of {self.window:g}s with a step of {self.step:g}s would be cut into {self.panes} "
                f"pieces, and the limit is {MOST_PANES}; choose a longer step that divides the window"
            )

    @property
    def length(self) -> int:
        """Of a window, in microseconds."""
        return round(self.window * 1e6)

    @property
    def stride(self) -> int:
        """The step, in microseconds."""
        return round(self.step * 1e6)

    @property
    def pane(self) -> int:
        """The longest stretch of time that windows share whole, in microseconds."""
        return gcd(self.length, self.stride)

    @property
    def panes(self) -> int:
        """In a window."""
        return self.length // self.pane
