"""Attacks to plant in generated traffic."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..addresses import Addresses
from ..flows import ACK, ICMP, RST, SYN, TCP, UDP
from .network import Network, local_addresses, make_flows, strangers

Times = NDArray[np.float64]


@dataclass(frozen=True)
class Attack:
    kind: str
    source: Addresses
    target: Addresses
    port: int
    start: float  # epoch seconds
    seconds: float
    rate: float  # flows a second

    def flows(self, random: np.random.Generator, start: float, stop: float) -> pl.DataFrame:
        """Its flows that end between two times."""
        start, stop = max(start, self.start), min(stop, self.start + self.seconds)
        count = int(np.ceil(self.rate * max(stop - start, 0)))
        ends = start + (np.arange(count) + random.random(count)) / max(count, 1) * (stop - start)
        return _KINDS[self.kind].make(random, self, ends).with_columns(attack=True, label=pl.lit(self.kind))


def plan(random: np.random.Generator, network: Network, kind: str, start: float, seconds: float) -> Attack:
    """An attack of the kind, with its hosts, port and pace drawn at random."""
    traits = _KINDS[kind]
    clients, servers = network.clients.addresses, network.servers.addresses
    insider, outsider = clients[random.integers(len(clients) - 1)], strangers(random, 1)[0]
    source, target = insider if random.random() < 0.4 else outsider, servers[random.integers(len(servers))]
    if kind == "exfiltration":
        source, target = insider, outsider
    rate = float(np.exp(random.uniform(*np.log(traits.rates))))
    return Attack(kind, source, target, int(random.choice(traits.ports)), start, seconds, rate)


def _probes(
    random: np.random.Generator,
    attack: Attack,
    ends: Times,
    targets: Addresses,
    ports: NDArray[np.int64] | int,
) -> pl.DataFrame:
    answered = random.random(len(ends)) < random.choice(
        [0.02, 0.2, 0.9] if targets.ndim == 1 else [0.02, 0.3]
    )
    return make_flows(
        random,
        ends,
        attack.source,
        targets,
        ports,
        protocol={0: ICMP, 161: UDP}.get(attack.port, TCP),
        packets=(1, answered),
        sizes=(random.choice([40, 44, 60]), 40),
        flags=np.where(answered, SYN | RST | ACK, SYN),
        source_port=random.integers(32768, 61000) if random.random() < 0.5 else None,
    )


def _horizontal_scan(random: np.random.Generator, attack: Attack, ends: Times) -> pl.DataFrame:
    targets = local_addresses(((ends - attack.start) * attack.rate).astype(np.int64))
    return _probes(random, attack, ends, targets, attack.port)


def _vertical_scan(random: np.random.Generator, attack: Attack, ends: Times) -> pl.DataFrame:
    ports = ((ends - attack.start) * attack.rate).astype(np.int64) % 65535 + 1
    return _probes(random, attack, ends, attack.target, ports)


def _flood(random: np.random.Generator, attack: Attack, ends: Times) -> pl.DataFrame:
    return _probes(random, attack, ends, attack.target, attack.port)


def _spoofed_flood(random: np.random.Generator, attack: Attack, ends: Times) -> pl.DataFrame:
    return make_flows(random, ends, strangers(random, len(ends)), attack.target, attack.port, flags=SYN)


def _brute_force(random: np.random.Generator, attack: Attack, ends: Times) -> pl.DataFrame:
    packets = random.integers(11, 15, len(ends))
    duration = random.uniform(1.5, 3, len(ends))
    return make_flows(
        random,
        ends,
        attack.source,
        attack.target,
        attack.port,
        packets=(packets, packets),
        sizes=(130, 170),
        duration=duration,
    )


def _exfiltration(random: np.random.Generator, attack: Attack, ends: Times) -> pl.DataFrame:
    packets = random.integers(15_000, 150_000, len(ends))
    return make_flows(
        random,
        ends,
        attack.source,
        attack.target,
        attack.port,
        packets=(packets, packets // 3),
        sizes=(1450, 52),
        duration=20,
    )


@dataclass(frozen=True)
class _Traits:
    make: Callable[[np.random.Generator, Attack, Times], pl.DataFrame]
    rates: tuple[float, float]  # flows a second
    ports: tuple[int, ...]  # 0 is ICMP


_KINDS = {
    "horizontal_scan": _Traits(_horizontal_scan, (0.4, 10), (0, 22, 23, 80, 161, 445, 3389)),
    "vertical_scan": _Traits(_vertical_scan, (0.4, 15), (1,)),
    "flood": _Traits(_flood, (8, 40), (80, 443)),
    "spoofed_flood": _Traits(_spoofed_flood, (4, 12), (80, 443)),
    "brute_force": _Traits(_brute_force, (0.3, 2), (21, 22, 3389)),
    "exfiltration": _Traits(_exfiltration, (0.03, 0.1), (22, 443)),
}
KINDS = tuple(_KINDS)
