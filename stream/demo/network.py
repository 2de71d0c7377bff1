"""The hosts of a generated network, and the building block that all its traffic is made with."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from ..addresses import IPV4_PREFIX, Addresses
from ..flows import ACK, FIN, ICMP, PSH, SCHEMA, SECOND, SYN, TCP

COMPLETE = SYN | ACK | PSH | FIN
# Private, shared and documentation ranges only: no generated address is anyone's on the Internet.
_LOCAL, _REMOTE = 10 << 24, 100 << 24 | 64 << 16
_LOCAL6, _REMOTE6 = 0xFD00 << 48, 0x2001_0DB8 << 32
_REMOTE_SIZE = 1 << 22
MOST_HOSTS = 2_000_000


def between(random: np.random.Generator, low: float, high: float) -> float:
    """Evenly on a logarithmic scale."""
    return float(low * (high / low) ** random.random())


def local_addresses(numbers: NDArray[Any]) -> Addresses:
    return _ipv4(_LOCAL + numbers // 250 * 256 + numbers % 250 + 1)


def remote_addresses(numbers: NDArray[Any]) -> Addresses:
    """Distinct numbers below four million give distinct addresses, scattered over the range."""
    return _ipv4(_REMOTE + numbers * 1_299_709 % _REMOTE_SIZE)


def strangers(random: np.random.Generator, count: int) -> Addresses:
    """Remote addresses that are not the network's regular peers."""
    return remote_addresses(MOST_HOSTS + random.choice(_REMOTE_SIZE - MOST_HOSTS, count, replace=False))


def _ipv4(values: NDArray[Any]) -> Addresses:
    return np.stack([np.zeros(len(values), np.uint64), values.astype(np.uint64) + np.uint64(IPV4_PREFIX)], 1)


def as_ipv6(addresses: Addresses, which: NDArray[np.bool_]) -> Addresses:
    """The IPv6 addresses of dual-stack hosts, in the rows that `which` marks."""
    number = addresses[:, 1] & 0xFFFF_FFFF
    prefix = np.where(number >> 24 == 10, np.uint64(_LOCAL6), np.uint64(_REMOTE6))
    return np.where(which[:, None], np.stack([prefix, number], 1), addresses)


@dataclass(frozen=True)
class Population:
    """Hosts of one sort, some far busier than others."""

    addresses: Addresses
    cumulative: NDArray[np.float64]

    @classmethod
    def of(cls, addresses: Addresses, weights: NDArray[np.float64]) -> "Population":
        return cls(addresses, np.cumsum(weights) / weights.sum())

    def draw(self, random: np.random.Generator, count: int, everyone: bool = False) -> NDArray[np.intp]:
        """Indices of hosts by their weights; with `everyone`, each at least once if there is room."""
        drawn = np.searchsorted(self.cumulative, random.random(count)).clip(max=len(self.addresses) - 1)
        if everyone and count >= 2 * len(self.addresses):
            drawn[random.permutation(count)[: len(self.addresses)]] = np.arange(len(self.addresses))
        return drawn


@dataclass(frozen=True)
class Network:
    clients: Population
    servers: Population  # the first is the resolver
    remote_servers: Population
    visitors: Population

    @classmethod
    def of(cls, random: np.random.Generator, hosts: int) -> "Network":
        clients, servers, visitors = (max(6, int(hosts * share)) for share in (0.4, 0.02, 0.15))
        remote = max(6, hosts - clients - servers - visitors)
        local, far = (
            local_addresses(np.arange(servers + clients)),
            remote_addresses(np.arange(remote + visitors)),
        )
        return cls(
            Population.of(local[servers:], random.lognormal(0, 1, clients)),
            Population.of(local[:servers], 1 / np.arange(1, servers + 1)),
            Population.of(far[:remote], 1 / np.arange(1, remote + 1)),
            Population.of(far[remote:], random.lognormal(0, 1, visitors)),
        )


def make_flows(
    random: np.random.Generator,
    ends: NDArray[np.float64],
    source: Addresses,
    destination: Addresses,
    port: ArrayLike,
    *,
    protocol: ArrayLike = TCP,
    packets: tuple[ArrayLike, ArrayLike] = (1, 0),
    sizes: tuple[ArrayLike, ArrayLike] = (60, 60),
    duration: ArrayLike = 0.0,
    flags: ArrayLike = COMPLETE,
    source_port: ArrayLike | None = None,
    label: str = "benign",
) -> pl.DataFrame:
    """One flow for each of `ends` (epoch seconds). Pairs are forward and reverse; all else is broadcast."""

    def column(values: ArrayLike) -> NDArray[Any]:
        return np.broadcast_to(values, len(ends)).copy()

    end = (ends * 1000).astype(np.int64) * 1000
    lasted = (column(duration) * 1000).astype(np.int64) * 1000
    forward, reverse = (column(count).astype(np.int64) for count in packets)
    columns = {
        "start": end - lasted,
        "end": end,
        "duration": lasted / SECOND,
        "src_high": column(source[..., 0]),
        "src_low": column(source[..., 1]),
        "dst_high": column(destination[..., 0]),
        "dst_low": column(destination[..., 1]),
        "src_port": random.integers(32768, 61000, len(ends)) if source_port is None else column(source_port),
        "dst_port": column(port),
        "protocol": column(protocol),
        "packets": forward,
        "bytes": forward * column(sizes[0]),
        "reverse_packets": reverse,
        "reverse_bytes": reverse * column(sizes[1]),
        "tcp_flags": column(flags),
        "attack": column(label != "benign"),
        "exporter": None,
    }
    return (
        pl.DataFrame(columns)
        .cast(SCHEMA)
        .with_columns(
            pl.when(pl.col("protocol") != ICMP).then(pl.col("src_port", "dst_port")),
            pl.when(pl.col("protocol") == TCP).then(pl.col("tcp_flags")),
            label=pl.lit(label),
        )
    )
