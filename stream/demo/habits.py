"""Benign hosts, each with habits drawn at random. Many of them look a little like attackers."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from ..addresses import IPV4_PREFIX, Addresses
from ..flows import ACK, ICMP, PSH, RST, SYN, TCP, UDP
from .background import DNS, LOCAL_SERVICES, PUBLIC_SERVICES, REMOTE_SERVICES
from .network import between, local_addresses, make_flows, remote_addresses, strangers
from .stage import Stage

Flows = Iterator[pl.DataFrame]


def browsing(stage: Stage, hosts: Addresses, pages_a_minute: float) -> Flows:
    """Pages, each a burst of connections to a few sites, with the name look-ups that go before."""
    random = stage.random
    pace = pages_a_minute * random.lognormal(-0.5, 1, len(hosts))
    host = np.arange(len(hosts)).repeat(random.poisson(pace * stage.seconds / 60) + 1)
    page = np.arange(len(host)).repeat(
        np.ceil(random.lognormal(np.log(between(random, 2, 20)), 1, len(host))).clip(max=220).astype(int)
    )
    ends = (stage.start + random.random(len(host)) * stage.seconds)[page] + random.exponential(3, len(page))
    catalogue = between(random, 30, 50_000)
    own = (catalogue ** random.random(len(host)))[page] + random.integers(
        0, random.choice([1, 1, 4]), len(page)
    )
    third_party = random.random(len(page)) < random.choice([0, 0.05, 0.3, 0.6])
    site = np.where(third_party, catalogue ** random.random(len(page)), own).astype(np.int64)
    yield stage.sessions(
        ends, hosts[host[page]], stage.sites(site), REMOTE_SERVICES[site % len(REMOTE_SERVICES)]
    )
    asked = np.arange(len(page)).repeat(random.poisson(random.choice([0, 0.1, 0.5, 1.2]), len(page)))
    yield stage.sessions(ends[asked] - 0.1, hosts[host[page[asked]]], stage.resolver, DNS)


def office(stage: Stage) -> Flows:
    random = stage.random
    ends = stage.times(len(stage.clients) * between(random, 0.05, 3))
    server = (len(stage.servers) ** random.random(len(ends))).astype(int) % len(stage.servers)
    source = stage.clients[random.integers(len(stage.clients), size=len(ends))]
    yield stage.sessions(ends, source, stage.servers[server], LOCAL_SERVICES[server % len(LOCAL_SERVICES)])


def _gateway(stage: Stage) -> Flows:
    """A whole office behind one address."""
    yield from browsing(stage, np.tile(stage.server(), (8, 1)), between(stage.random, 1, 10))


def _resolver(stage: Stage) -> Flows:
    """Or a mail relay: many remote peers on one port."""
    random = stage.random
    ends = stage.times(between(random, 5, 600))
    peers = remote_addresses(
        (between(random, 3, 100_000) ** random.random(len(ends))).astype(np.int64) + 100_000
    )
    yield stage.sessions(ends, stage.server(), peers, DNS if random.random() < 0.7 else PUBLIC_SERVICES[-1])


def _public_server(stage: Stage, crowd: bool = False) -> Flows:
    random = stage.random
    visits = stage.times(between(random, 40, 1500) if crowd else between(random, 0.2, 300), not crowd)
    visitors = strangers(random, int(len(visits) * (1 if crowd else between(random, 0.02, 1))) + 1)
    visit = np.arange(len(visits)).repeat(random.geometric(between(random, 0.2, 1), len(visits)))
    source = visitors[random.integers(len(visitors), size=len(visits))[visit]]
    service = DNS if random.random() < 0.25 else random.choice(PUBLIC_SERVICES)
    flows = stage.sessions(visits[visit] + random.exponential(2, len(visit)), source, stage.server(), service)
    yield flows.with_columns(label=pl.lit("crowd")) if crowd else flows


def _crowd(stage: Stage) -> Flows:
    return _public_server(stage, crowd=True)


def _visitor(stage: Stage) -> Flows:
    """One stranger who loads heavy pages from a server here, or a client here from a local one."""
    random = stage.random
    source = strangers(random, 1)[0] if random.random() < 0.5 else stage.client()
    visit = stage.times(between(random, 5, 200), False)
    # Only a light visit lasts.
    visit = visit[
        (visit < visit.min() + 130) | (random.random(len(visit)) < 20 * (np.ptp(visit) / 60 + 1) / len(visit))
    ]
    yield stage.sessions(visit, source, stage.server(), PUBLIC_SERVICES[1])


def _poller(stage: Stage) -> Flows:
    random = stage.random
    count, period = int(between(random, 2, 200)), random.choice([10, 30, 60, 60, 120])
    call = np.arange(int(count * stage.seconds / period) if period > 10 or count < 30 else count)
    targets = local_addresses(np.arange(count) * random.choice([1, 1, 3, 250]) + random.integers(600))
    protocol, up = random.choice([ICMP, UDP, TCP]), random.random(count) >= random.choice([0, 0.05, 0.15])
    packets = random.integers(4, 12) if protocol == TCP else random.choice([1, 1, 5])
    yield make_flows(
        random,
        stage.start + (call // count + call % count / count * random.choice([0.02, 1])) * period,
        stage.server(),
        targets[call % count],
        random.choice([22, 80, 9100]) if protocol == TCP else 161,
        protocol=protocol,
        packets=(packets, packets * up[call % count]),
        sizes=(between(random, 60, 120), between(random, 80, 600)),
        duration=between(random, 0.001, 1),
    )


def _file_sharing(stage: Stage) -> Flows:
    random = stage.random
    ends = stage.times(between(random, 10, 400), random.random() < 0.5)
    peers = strangers(random, int(len(ends) * between(random, 0.05, 1)) + 1)
    peer = random.integers(len(peers), size=len(ends))
    present = random.random(len(ends)) < random.uniform(0.35, 0.9)
    exchanged = np.ceil(random.lognormal(random.uniform(0, 2.5), 1.5, len(ends)))
    yield make_flows(
        random,
        ends,
        stage.client(),
        peers[peer],
        10_000 + peer * 7919 % 50_000,
        protocol=np.where(random.random(len(ends)) < random.random(), TCP, UDP),
        packets=(np.where(present, exchanged, 2), present * exchanged),
        sizes=(random.integers(100, 900, len(ends)), random.integers(100, 1400, len(ends))),
        duration=present * random.exponential(15, len(ends)),
        flags=np.where(present, SYN | ACK | PSH, SYN),
    )


def _transfer(stage: Stage) -> Flows:
    """A backup inside, a download, a modest upload, or a regular backup to a provider."""
    random, sort = stage.random, stage.random.integers(4)
    ends = stage.times(between(random, 1, 6), throughout=sort == 3)
    packets = np.ceil(
        between(random, 500, 8000 if sort == 2 else 400_000)
        * random.uniform(0.3, 1, len(ends))
        / (1 + 2 * (sort == 2))
    )
    counts, sizes = (packets, packets // 3 + 1), (1450, 52)
    turn = -1 if sort == 1 else 1
    yield make_flows(
        random,
        ends,
        stage.server() if sort == 3 else stage.client(),
        stage.server() if sort == 0 else strangers(random, 1)[0],
        random.choice([22, 443, 445 if sort == 0 else 443]),
        packets=(counts[::turn][0], counts[::turn][1]),
        sizes=(sizes[::turn][0], sizes[::turn][1]),
        duration=between(random, 3, 600),
    )


def _routine(stage: Stage) -> Flows:
    """Calls at an even pace: keep-alives, time, discovery by multicast, or retries to a dead service."""
    random, sort = stage.random, stage.random.integers(5)
    period, start, count = between(random, 5, 400), stage.start, 10_000
    target, port, protocol, packets = strangers(random, 1)[0], 443, TCP, (8, 8)
    if random.random() < 0.5:  # one that begins now does not last
        start, count = stage.stretch()[0], int(between(random, 3, 22))
    if sort == 1:
        port, protocol, packets = 123, UDP, (1, 1)
    elif sort == 2:
        group = random.choice([0xE00000FB, 0xEFFFFFFA, 0xFFFFFFFF])
        target, port, protocol = (
            np.array([0, IPV4_PREFIX + group], np.uint64),
            random.choice([67, 137, 1900, 5353]),
            UDP,
        )
        packets = (int(random.integers(1, 30)), 0)
    elif sort >= 3:
        target = stage.server() if sort == 3 else target
        port, protocol, packets = (
            random.choice([80, 443, 514, 9100]),
            random.choice([TCP, UDP, ICMP]),
            (int(random.integers(1, 7)), 0),
        )
    ends = np.arange(start, stage.start + stage.seconds, period)[:count]
    flags = SYN | ACK | PSH if packets[1] else random.choice([SYN, SYN | RST | ACK])
    yield make_flows(
        *(random, ends + random.random(len(ends)), stage.client(), target, port),
        protocol=protocol,
        packets=packets,
        sizes=(between(random, 52, 400), between(random, 60, 600)),
        duration=between(random, 0.01, 30),
        flags=flags,
    )


def _chatty(stage: Stage) -> Flows:
    """An application that opens a connection for every query."""
    random = stage.random
    steady = random.random() < 0.7
    ends = stage.times(between(random, 10, 1200 if steady else 200), steady)
    packets, protocol = random.integers(5, 20), random.choice([TCP, TCP, UDP])
    yield make_flows(
        *(
            random,
            ends,
            stage.client(),
            stage.server(),
            random.choice([53, 80, 389, 443, 445, 3306, 5432, 6379]),
        ),
        protocol=protocol,
        packets=(packets, packets) if protocol == TCP else (1, 1),
        sizes=tuple(between(random, 70, 500) * random.lognormal(0, random.random() / 2, (2, len(ends)))),
        duration=between(random, 0.002, 2),
    )


def _many_ports(stage: Stage) -> Flows:
    """File transfer and calls use a new port for each piece."""
    random = stage.random
    ends = stage.times(between(random, 5, 150), False)
    packets = np.ceil(random.lognormal(2, 1, len(ends))) + 3
    hosts = [stage.server(), stage.client() if random.random() < 0.5 else strangers(random, 1)[0]]
    source, destination = hosts[:: random.choice([1, -1])]
    yield make_flows(
        *(random, ends, source, destination, random.integers(1024, 65_000, len(ends))),
        packets=(packets, packets),
        sizes=(between(random, 60, 1200), between(random, 52, 1200)),
        duration=random.exponential(1, len(ends)),
        source_port=20 if random.random() < 0.5 else None,
    )


def _stream(stage: Stage) -> Flows:
    """Logs, video or a tunnel, which get no answer."""
    random = stage.random
    ends = stage.times(between(random, 1, 5), random.random() < 0.5)
    yield make_flows(
        *(random, ends, stage.client(), stage.server() if random.random() < 0.5 else strangers(random, 1)[0]),
        random.choice([514, 2055, 3478, 4500, 5004]),
        protocol=UDP,
        packets=(np.ceil(between(random, 3, 6000)), 0),
        sizes=(between(random, 100, 1300), 0),
        duration=between(random, 5, 120),
    )


def _outage(stage: Stage) -> Flows:
    """A host that has lost its way out tries a few places again and again."""
    random = stage.random
    ends = stage.times(between(random, 3, 90), False)
    lookups = random.random(len(ends)) < random.random()
    targets = stage.sites((random.integers(2, 9) ** random.random(len(ends))).astype(np.int64) * 37)
    yield make_flows(
        *(
            random,
            ends,
            stage.client(),
            np.where(lookups[:, None], stage.resolver, targets),
            np.where(lookups, 53, 443),
        ),
        protocol=np.where(lookups, UDP, TCP),
        packets=(random.integers(1, 6, len(ends)), 0),
        sizes=(64, 0),
        duration=random.uniform(0, 8, len(ends)),
        flags=SYN,
    )


def _stray_probes(stage: Stage) -> Flows:
    """The Internet's background noise: single packets from everywhere, which nobody wants to hear of."""
    random = stage.random
    ends = stage.times(between(random, 0.3, 15))
    hosts = np.concatenate([stage.servers, stage.clients])[: int(between(random, 1, 100))]
    refused = random.random(len(ends)) < random.random()
    yield make_flows(
        *(random, ends, strangers(random, len(ends)), hosts[random.integers(len(hosts), size=len(ends))]),
        random.choice([22, 23, 80, 445, 3389, 8080, 50_123], len(ends)),
        packets=(random.integers(1, 3, len(ends)), refused),
        sizes=(44, 40),
        flags=np.where(refused, SYN | RST | ACK, SYN),
    )


def _logins(stage: Stage) -> Flows:
    """An administrator, or a mail client."""
    random = stage.random
    source = stage.client() if random.random() < 0.7 else strangers(random, 1)[0]
    service = LOCAL_SERVICES[-1].copy()
    service[0] = random.choice([21, 22, 23, 110, 143, 3389])
    yield stage.sessions(
        stage.times(between(random, 0.2, 6), random.random() < 0.5), source, stage.server(), service
    )


# With how many of each a scene has, on average.
HABITS: dict[Callable[[Stage], Flows], float] = {
    _gateway: 0.2,
    _resolver: 0.4,
    _public_server: 0.7,
    _crowd: 0.3,
    _visitor: 1.5,
    _poller: 0.5,
    _file_sharing: 0.25,
    _transfer: 1.5,
    _routine: 4,
    _chatty: 0.6,
    _many_ports: 0.8,
    _stream: 0.5,
    _outage: 0.8,
    _stray_probes: 0.3,
    _logins: 1.5,
}
