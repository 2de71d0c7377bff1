"""Attacks to plant in traffic. Each kind comes in many styles."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator
from numpy.typing import NDArray

from ..addresses import Addresses, prefix_text, to_text
from ..flows import ACK, FIN, ICMP, PSH, RST, SYN, TCP, UDP
from .network import COMPLETE, between, make_flows, strangers

Times = NDArray[np.float64]


@dataclass(frozen=True)
class Attack:
    kind: str
    source: Addresses
    target: Addresses
    port: int  # 0 is ICMP
    start: float  # epoch seconds
    seconds: float
    rate: float  # flows a second
    style: int  # seeds what stays the same throughout

    @property
    def converges(self) -> bool:
        """Whether it has many sources, so that an alert names its target."""
        return self.kind in ("spoofed_flood", "reflected_flood", "prefix_flood", "distributed_flood")

    @property
    def node(self) -> str:
        """What an alert should name."""
        if self.kind == "prefix_flood":
            return prefix_text(self.target)
        return to_text(self.target if self.converges else self.source)

    def flows(self, random: Generator, start: float, stop: float) -> pl.DataFrame:
        """Its flows that end between two times."""
        first, last = (
            int(np.ceil(np.clip(at - self.start, 0, self.seconds) * self.rate)) for at in (start, stop)
        )
        style = np.random.default_rng(self.style)
        jitter = style.uniform(0, 0.1) if self.kind == "beaconing" else 1
        ends = self.start + (np.arange(first, last) + random.random(last - first) * jitter) / self.rate
        flows = _KINDS[self.kind].make(random, style, self, ends.clip(start, stop - 0.001))
        return flows.with_columns(attack=True, label=pl.lit(self.kind))

    def label(self, count: pl.Expr, number: pl.Expr, bare: bool) -> pl.Expr:
        """What a window's flows of it can be told to be, by their count and the window's number within it.

        True where they show an attack, false where any host might do the same, and null in between. `bare`
        records have no ports, flags or counters.
        """
        traits = _KINDS[self.kind]
        if (fewest := traits.fewest[bare]) is None:
            return pl.lit(False)
        return (
            pl.when(number < 0.6 * traits.after)
            .then(False)
            .when((count >= fewest) & (number >= traits.after))
            .then(True)
        )


def plan(
    random: Generator,
    insiders: Addresses,
    targets: Addresses,
    kind: str,
    start: float,
    seconds: float,
    strength: tuple[float, float] = (0, 1),
) -> Attack:
    """An attack of the kind, drawn at random. `strength` is the part of the kind's range of rates to use."""
    traits = _KINDS[kind]
    insider, outsider = random.choice(insiders), strangers(random, 1)[0]
    source, target = insider if random.random() < 0.4 else outsider, random.choice(targets)
    if kind in ("exfiltration", "beaconing") or (kind in ("flood", "packet_flood") and random.random() < 0.3):
        source, target = insider, outsider
    if (source == target).all():
        source = strangers(random, 1)[0]
    low, high = traits.rates
    rate = low * (high / low) ** random.uniform(*strength)
    return Attack(
        kind,
        source,
        target,
        int(random.choice(traits.ports)),
        start,
        seconds,
        rate,
        int(random.integers(2**32)),
    )


def _probes(
    random: Generator,
    style: Generator,
    attack: Attack,
    ends: Times,
    sources: Addresses,
    targets: Addresses,
    ports: Any,
) -> pl.DataFrame:
    protocol = {0: ICMP, 53: UDP, 161: UDP, 5060: UDP}.get(attack.port, TCP)
    fate, tries = random.random(len(ends)), style.choice([1, 1, 1, 2, 3])
    answered = fate < style.choice([0, 0.02, 0.1, 0.3] + [0.95, 1] * (targets.ndim == 1 and protocol == TCP))
    opened = answered & (fate < style.choice([0, 0.02, 0.1]))
    probe = style.choice([SYN, SYN, SYN, SYN, SYN, SYN, SYN, FIN, FIN | PSH])
    return make_flows(
        random,
        ends,
        sources,
        targets,
        ports,
        protocol=protocol,
        packets=(np.where(answered, 1 + 2 * opened, tries), answered),
        sizes=(style.choice([28, 40, 44, 60, 74]), style.choice([40, 54])),
        flags=np.where(answered, probe | RST | ACK, probe),
        duration=np.where(answered, between(style, 1e-4, 0.1), (tries - 1) * style.uniform(0.5, 2)),
        source_port=style.integers(32768, 61000)
        if style.random() < 0.4 and np.ndim(ports) + targets.ndim > 1
        else None,
    )


def _around(target: Addresses, numbers: NDArray[Any]) -> Addresses:
    """The addresses of the target's /24, and then of those that follow."""
    low = (target[1] >> 8 << 8) + (numbers // 254 * 256 + numbers % 254 + 1).astype(np.uint64)
    return np.stack([np.full_like(low, target[0]), low], 1)


def _numbers(attack: Attack, ends: Times) -> NDArray[np.int64]:
    return ((ends - attack.start) * attack.rate).astype(np.int64)


def _horizontal_scan(random: Generator, style: Generator, attack: Attack, ends: Times) -> pl.DataFrame:
    each, order = style.choice([1, 1, 1, 2, 3, 8]) if attack.rate > 3 else 1, style.random()
    numbers = _numbers(attack, ends)
    targets = _around(attack.target, numbers // each % style.choice([254, 1016, 60_000, 60_000]))
    if order < 0.15:
        targets = _around(attack.target, random.integers(0, 60_000, len(ends)))
    elif order < 0.3 and attack.rate > 1:  # a worm
        targets = strangers(random, len(ends))
    ports = np.array([attack.port, 21, 23, 25, 79, 80, 111, 143])[numbers % each] if attack.port else 0
    return _probes(random, style, attack, ends, attack.source, targets, ports)


def _slow_scan(random: Generator, style: Generator, attack: Attack, ends: Times) -> pl.DataFrame:
    """A host or a few a minute, each tried several times."""
    numbers = _numbers(attack, ends).repeat(style.choice([1, 1, 2, 4, 10]))
    ends = attack.start + (numbers + random.random(len(numbers)) * style.choice([0.1, 1])) / attack.rate
    return _probes(random, style, attack, ends, attack.source, _around(attack.target, numbers), attack.port)


def _vertical_scan(random: Generator, style: Generator, attack: Attack, ends: Times) -> pl.DataFrame:
    ports = _numbers(attack, ends) * style.choice([1, 7919]) % style.choice([1024, 10_000, 65_535]) + 1
    return _probes(random, style, attack, ends, attack.source, attack.target, ports)


def _flood(random: Generator, style: Generator, attack: Attack, ends: Times) -> pl.DataFrame:
    if attack.port and style.random() < 0.75:
        return _probes(random, style, attack, ends, attack.source, attack.target, attack.port)
    # Exporters cut ICMP into records by its codes, which look like ports.
    packets = (np.ceil(between(style, 0.5, 20)), 0)
    sizes = (between(style, 60, 1500), 0)
    return make_flows(
        random, ends, attack.source, attack.target, 80, protocol=UDP, packets=packets, sizes=sizes
    )


def _packet_flood(random: Generator, style: Generator, attack: Attack, ends: Times) -> pl.DataFrame:
    seconds = min(1 / attack.rate, 30)
    return make_flows(
        random,
        ends,
        attack.source,
        attack.target,
        attack.port,
        protocol=style.choice([UDP, TCP]) if attack.port else ICMP,
        packets=(np.ceil(between(style, 2000, 300_000) / attack.rate), 0),
        sizes=(between(style, 40, 1400), 0),
        flags=SYN,
        duration=seconds,
    )


def _spoofed_flood(random: Generator, style: Generator, attack: Attack, ends: Times) -> pl.DataFrame:
    return _probes(random, style, attack, ends, strangers(random, len(ends)), attack.target, attack.port)


def _distributed_flood(random: Generator, style: Generator, attack: Attack, ends: Times) -> pl.DataFrame:
    """From a botnet, or from networks that answer a broadcast: each source comes again and again."""
    count = int(np.clip(attack.rate * 60 / between(style, 1.5, 80), 150, 1500))
    bots = strangers(style, count) if attack.port else _around(strangers(style, 1)[0], np.arange(count))
    return _probes(
        random, style, attack, ends, bots[random.integers(count, size=len(ends))], attack.target, attack.port
    )


def _prefix_flood(random: Generator, style: Generator, attack: Attack, ends: Times) -> pl.DataFrame:
    targets = _around(attack.target, random.integers(0, 254, len(ends)))
    return _probes(random, style, attack, ends, strangers(random, len(ends)), targets, attack.port)


def _reflected_flood(random: Generator, style: Generator, attack: Attack, ends: Times) -> pl.DataFrame:
    count = int(attack.rate * between(style, 20, 120))
    # An amplifier list is scattered. A broadcast ping is answered by whole networks.
    reflectors = strangers(style, count) if attack.port else _around(strangers(style, 1)[0], np.arange(count))
    return make_flows(
        random,
        ends,
        reflectors[_numbers(attack, ends) % count],
        attack.target,
        random.integers(1024, 65_000, len(ends)),
        protocol=UDP if attack.port else ICMP,
        packets=(np.ceil(between(style, 1, 500) * random.uniform(0.5, 1.5, len(ends))), 0),
        sizes=(style.uniform(450, 1500), 0),
        duration=between(style, 0.1, 30),
        source_port=attack.port,
    )


def _brute_force(random: Generator, style: Generator, attack: Attack, ends: Times) -> pl.DataFrame:
    packets = style.integers(6, 28) + random.integers(0, 4, len(ends))
    return make_flows(
        random,
        ends,
        attack.source,
        attack.target,
        attack.port,
        packets=(packets, packets),
        sizes=(style.uniform(60, 160), style.uniform(70, 220)),
        duration=between(style, 0.2, 12) * random.uniform(0.7, 1.4, len(ends)),
        flags=style.choice([COMPLETE, COMPLETE, COMPLETE | RST]),
    )


def _exfiltration(random: Generator, style: Generator, attack: Attack, ends: Times) -> pl.DataFrame:
    packets = np.ceil(between(style, 2e6, 4e7) / attack.rate / 1450 * random.uniform(0.6, 1.4, len(ends)))
    return make_flows(
        random,
        ends,
        attack.source,
        attack.target,
        attack.port,
        packets=(packets, packets // style.integers(2, 8)),
        sizes=(1450, 52),
        duration=min(1 / attack.rate, 40),
    )


def _beaconing(random: Generator, style: Generator, attack: Attack, ends: Times) -> pl.DataFrame:
    packets, dead = style.integers(4, 14), style.random() < 0.2
    return make_flows(
        random,
        ends,
        attack.source,
        attack.target,
        attack.port,
        packets=(3, 0) if dead else (packets, packets),
        sizes=(60, 0) if dead else tuple(style.uniform(70, 400) * random.uniform(0.97, 1.03, (2, len(ends)))),
        duration=between(style, 0.05, 3),
        flags=SYN if dead else COMPLETE,
    )


@dataclass(frozen=True)
class _Traits:
    make: Callable[[Generator, Generator, Attack, Times], pl.DataFrame]
    rates: tuple[float, float]  # flows a second
    ports: tuple[int, ...]
    fewest: tuple[int, int | None]  # flows in a window that show it: with all fields, and with none
    after: int = 0  # windows that it must have lasted


_KINDS = {
    "horizontal_scan": _Traits(
        _horizontal_scan, (0.25, 30), (0, 0, 22, 23, 80, 161, 445, 3389, 5060, 8080), (14, 14)
    ),
    "vertical_scan": _Traits(_vertical_scan, (0.3, 60), (1, 1, 1, 1, 53), (18, 400)),
    "flood": _Traits(_flood, (5, 100), (0, 23, 53, 80, 443), (250, 400)),
    "spoofed_flood": _Traits(_spoofed_flood, (1.5, 60), (0, 53, 80, 80, 443, 443), (60, 60)),
    "brute_force": _Traits(_brute_force, (0.25, 6), (21, 22, 22, 23, 1433, 3389), (15, None)),
    "exfiltration": _Traits(_exfiltration, (0.02, 0.3), (22, 80, 443, 443, 8443), (1, None)),
    "reflected_flood": _Traits(_reflected_flood, (1.5, 40), (0, 0, 19, 53, 123, 389, 1900, 11211), (60, 60)),
    "prefix_flood": _Traits(_prefix_flood, (4, 60), (53, 80, 443), (200, 200)),
    "distributed_flood": _Traits(_distributed_flood, (5, 1000), (0, 0, 53, 80, 443), (200, 200)),
    "packet_flood": _Traits(_packet_flood, (0.02, 0.5), (0, 53, 80, 443, 27015), (1, None)),
    "slow_flood": _Traits(_flood, (0.6, 5), (23, 80, 443), (35, 35), after=4),
    "slow_scan": _Traits(_slow_scan, (1 / 70, 0.25), (0, 0, 22, 80, 445), (1, 1), after=10),
    "beaconing": _Traits(
        _beaconing, (1 / 120, 1 / 15), (80, 443, 443, 4444, 6667, 8080), (1, None), after=30
    ),
}
KINDS = tuple(_KINDS)
BRIEF = tuple(kind for kind, traits in _KINDS.items() if not traits.after)
