"""Benign traffic: browsing, name look-ups and servers, and busy hosts that look a little like attackers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..addresses import Addresses
from ..flows import ACK, ICMP, PSH, RST, SYN, TCP, UDP
from .network import COMPLETE, Network, as_ipv6, make_flows, strangers


class _Service(NamedTuple):
    port: int
    protocol: int
    packets: float  # the median of the client's
    request: int  # bytes a packet
    reply: int
    seconds: float


_HTTPS, _HTTP = _Service(443, TCP, 14, 180, 900, 2.0), _Service(80, TCP, 7, 120, 700, 0.4)
_QUIC, _NTP = _Service(443, UDP, 16, 260, 1000, 2.5), _Service(123, UDP, 1, 76, 76, 0.02)
DNS, _MAIL = _Service(53, UDP, 1, 72, 150, 0.01), _Service(25, TCP, 18, 600, 80, 1.5)
_FILES, _SHELL = _Service(445, TCP, 25, 220, 600, 4.0), _Service(22, TCP, 40, 110, 240, 20.0)
_DATABASE = _Service(5432, TCP, 12, 140, 400, 0.2)
# A server's service follows from its number.
REMOTE_SERVICES = np.array([*[_HTTPS] * 7, _QUIC, _HTTP, _HTTPS, _QUIC, _HTTP, _NTP])
LOCAL_SERVICES = np.array([DNS, _HTTPS, _FILES, _HTTP, _DATABASE, _MAIL, _SHELL])
PUBLIC_SERVICES = np.array([_HTTPS, _HTTP, _HTTPS, _MAIL])


def background(
    random: np.random.Generator, network: Network, count: int, start: float, seconds: float
) -> Iterator[pl.DataFrame]:
    """`count` flows that end in the stretch of time."""
    clients, servers, remote, visitors = (
        network.clients,
        network.servers,
        network.remote_servers,
        network.visitors,
    )

    def times(flows: int) -> NDArray[np.float64]:
        return start + random.random(flows) * seconds

    inside, inbound, recursion, polls, swarm = (
        int(count * share) for share in (0.3, 0.12, 0.02, 0.015, 0.015)
    )
    backups = int(random.random() < 0.3 and count > 20)
    passers = min(count // 100, 1000)
    crowd = min(int(count * random.uniform(0.05, 0.25)), 2000) * (random.random() < 0.1)
    outbound = count - inside - inbound - recursion - polls - swarm - backups - passers - crowd

    server = remote.draw(random, outbound, everyone=True)
    dual_stack = server % 11 == 5
    source = clients.addresses[clients.draw(random, outbound, everyone=True)]
    # IPv6 is kept to a few clients, so that the network has about as many addresses as hosts.
    source[dual_stack] = clients.addresses[
        random.integers(0, len(clients.addresses) // 50 + 1, dual_stack.sum())
    ]
    ends = as_ipv6(source, dual_stack), as_ipv6(remote.addresses[server], dual_stack)
    yield sessions(random, times(outbound), *ends, REMOTE_SERVICES[server % len(REMOTE_SERVICES)])

    server = servers.draw(random, inside, everyone=True) * (random.random(inside) < 0.6)
    ends = clients.addresses[clients.draw(random, inside)], servers.addresses[server]
    yield sessions(random, times(inside), *ends, LOCAL_SERVICES[server % len(LOCAL_SERVICES)])

    server = servers.draw(random, inbound).clip(min=1)
    ends = visitors.addresses[visitors.draw(random, inbound, everyone=True)], servers.addresses[server]
    yield sessions(random, times(inbound), *ends, PUBLIC_SERVICES[server % len(PUBLIC_SERVICES)])

    ends = servers.addresses[0], remote.addresses[random.integers(0, len(remote.addresses), recursion)]
    yield sessions(random, times(recursion), *ends, np.tile(DNS, (recursion, 1)))

    # Strangers come once: a few to any server all the time, and now and then a crowd to one.
    server = np.append(servers.draw(random, passers), np.repeat(servers.draw(random, 1), crowd)).clip(min=1)
    ends = strangers(random, len(server)), servers.addresses[server]
    yield sessions(random, times(len(server)), *ends, PUBLIC_SERVICES[server % len(PUBLIC_SERVICES)])

    # A monitoring station polls the same hosts at an even pace, and a few are always down.
    polled = np.arange(polls)
    yield make_flows(
        random,
        start + (polled + 0.5) / max(polls, 1) * seconds,
        servers.addresses[4],
        clients.addresses[polled % len(clients.addresses)],
        161,
        protocol=np.where(polled % 2, ICMP, UDP),
        packets=(1, polled % 13 > 0),
        sizes=(84, 110),
        duration=0.002,
    )

    # A file-sharing client tries many peers on high ports, and some have gone.
    peer = random.integers(0, len(visitors.addresses), swarm)
    present = random.random(swarm) < 0.7
    exchanged = np.ceil(random.lognormal(2.5, 1.5, swarm))
    yield make_flows(
        random,
        times(swarm),
        clients.addresses[-1],
        visitors.addresses[peer],
        10_000 + peer * 7919 % 50_000,
        protocol=UDP,
        packets=(np.where(present, exchanged, 2), present * exchanged),
        sizes=(random.integers(100, 900, swarm), random.integers(100, 1400, swarm)),
        duration=present * random.exponential(15, swarm),
    )

    sent = random.integers(20_000, 400_000)
    source = servers.addresses[random.integers(3, 6)]
    yield make_flows(
        random,
        times(backups),
        source,
        servers.addresses[2],
        445,
        packets=(sent, sent // 3),
        sizes=(1480, 52),
        duration=40,
    )


def sessions(
    random: np.random.Generator,
    ends: NDArray[np.float64],
    source: Addresses,
    destination: Addresses,
    services: NDArray[np.float64],
    failing: float = 0.025,
) -> pl.DataFrame:
    port, protocol, packets, request, reply, seconds = services.T
    count = len(ends)
    size = np.where(packets > 1, random.lognormal(0, 0.9, count), 1)
    fate = random.random(count)
    lost, refused, aborted = fate < 0.6 * failing, (fate < failing) & (protocol == TCP), fate < 0.12
    failed = lost | refused
    forward = np.where(failed, random.integers(1, 4, count), np.ceil(packets * size) + 2 * (protocol == TCP))
    reverse = np.where(packets > 1, np.ceil(forward * random.uniform(0.7, 1.6, count)), 1)
    return make_flows(
        random,
        ends,
        source,
        destination,
        port,
        protocol=protocol,
        packets=(forward, np.select([lost, refused], [0, forward], reverse)),
        sizes=(
            np.where(failed, 60, request * random.uniform(0.7, 1.3, count)),
            np.where(failed, 40, reply * random.uniform(0.5, 1.45, count)),
        ),
        duration=np.where(failed, forward - 1, seconds * size * random.lognormal(0, 1, count)),
        flags=np.select([lost, refused, aborted], [SYN, SYN | RST | ACK, SYN | ACK | PSH | RST], COMPLETE),
    )
