"""Describes each node by its conversations, once as their client and once as their server."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..flows import ACK, FIN, ICMP, ICMP6, PSH, RST, SYN, TCP, UDP
from .conversations import Conversations
from .exchanges import FLAGS_KNOWN, NEVER, NO_PORT, NO_PROTOCOL
from .grouping import Groups, Index
from .vocabulary import COLUMN, NAMES, ROLES

Values = NDArray[Any]
_NAN = np.float32("nan")
# FTP, SSH, Telnet, POP3, IMAP, SQL Server, remote desktops and VNC.
_IS_LOGIN = np.isin(np.arange(NO_PORT + 1), (21, 22, 23, 110, 143, 1433, 2222, 2323, 3389, 5900))


class _Pairs:
    """Sums over the conversations of each (client, server) pair. Both roles are then sums over pairs."""

    def __init__(self, talks: Conversations, pairs: Groups, window: Index) -> None:
        self.groups = pairs
        self.node = talks.node.take(pairs.first, 1)
        self._talk_window = window[talks.node[0]]
        self._node_window = window
        self._count = talks.count
        self.flows = self.sum(talks.count)

    def sum(self, values: Values) -> Values:
        return self.groups.reduce(np.add, values)

    def measure(self, values: Values, known: Values, per_connection: bool) -> "_Measure":
        if per_connection:
            values = values * self._count
        if known.all():
            return _Measure(self.sum(values), None, None)
        return _Measure(
            self.sum(np.where(known, values, 0)), self.sum(self._count * known), self.lacking(known)
        )

    def lacking(self, known: Values) -> Values:
        """The nodes of windows in which no conversation has the field."""
        has = np.zeros(self._node_window[-1] + 1, bool)
        has[self._talk_window[known]] = True
        return ~has[self._node_window]


class _Measure:
    """A sum for each pair, over those of its connections for which the value is known."""

    def __init__(self, total: Values, connections: Values | None, lacking: Values | None) -> None:
        self.total = total.astype(np.float64)
        self.connections = connections  # None: all of them
        self.lacking = lacking


class _Role:
    """Sums over the pairs in which a node is one end."""

    def __init__(self, pairs: _Pairs, end: int, nodes: int) -> None:
        self._pairs = pairs
        self._nodes = nodes
        self.own, self.peer = pairs.node[end], pairs.node[1 - end]

    def sum(self, values: Values | None) -> Values:
        return np.bincount(self.own, values, self._nodes)

    def most(self, values: Values) -> Values:
        return most(self.own, values, self._nodes)

    @cached_property
    def flows(self) -> Values:
        return self.sum(self._pairs.flows)

    @cached_property
    def peers(self) -> Values:
        return self.sum(None)

    def total(self, measure: _Measure) -> Values:
        return _unless(measure.lacking, self.sum(measure.total))

    def mean(self, measure: _Measure) -> Values:
        over = self.flows if measure.connections is None else self.sum(measure.connections)
        return ratio(self.total(measure), over)

    def mean_of_peers(self, by_node: Values) -> Values:
        return ratio(self.sum(by_node[self.peer]), self.peers)


def describe(talks: Conversations, pairs: Groups, window: Index, length: int) -> NDArray[np.float32]:
    """[features, nodes], with history and context left unknown. `window` numbers each node's window from 0.

    A feature is NaN where its window lacks the field, and 0 where the node just has no such traffic.
    """
    features = np.full((len(NAMES), len(window)), _NAN)
    by_pair = _Pairs(talks, pairs, window)
    roles = [_Role(by_pair, end, len(window)) for end in (0, 1)]
    shares, volumes = dict(_per_connection(talks, by_pair)), dict(_volumes(talks, by_pair))
    has_port = talks.port[1] != NO_PORT
    port = talks.port[1][has_port]
    ports_of_pair, _ = _distinct(pairs.of_row[has_port], port, len(pairs.first))
    portless = by_pair.lacking(has_port)
    timed = talks.start != NEVER
    untimed = by_pair.lacking(timed)

    for end, (prefix, role, other) in enumerate(zip(ROLES, roles, roles[::-1], strict=True)):
        found = {name: role.mean(measure) for name, measure in shares.items()}
        squares = found.pop("size_squared")
        found["size_spread"] = np.sqrt(np.maximum(squares - found["flow_size"] ** 2 - 1e-4, 0))
        for name in ("flow_size", "duration"):
            found[name] = np.expm1(found[name])
        for name in ("packets", "bytes"):
            found[f"{name}_sent"] = role.total(volumes[name, end])
            found[f"{name}_received"] = role.total(volumes[name, 1 - end])
        found["packet_size"] = ratio(
            found["bytes_sent"] + found["bytes_received"], found["packets_sent"] + found["packets_received"]
        )

        own = talks.node[end]
        # A late backlog's distinct counts are thinned like its volumes.
        thinning: Values | float = 1.0
        if talks.weight.min() < 1:
            thinning = ratio(np.bincount(own, talks.weight, len(window)), np.bincount(own, None, len(window)))
        ports, top_port = _distinct(own[has_port], port, len(window))
        for name, count in (
            ("peers", role.peers),
            ("ports", ports),
            ("ports_per_peer", role.most(ports_of_pair)),
        ):
            found[name] = np.maximum(count * thinning, count > 0)
        found["top_port"] = ratio(top_port, np.bincount(own[has_port], None, len(window)))
        for name in ("ports", "ports_per_peer", "top_port"):
            found[name] = _unless(portless, found[name])

        found["flows"] = role.flows
        found["busiest_peer"] = role.most(by_pair.flows)
        found["peer_degree"] = np.expm1(role.mean_of_peers(np.log1p(other.peers)))
        found["peer_load"] = np.expm1(role.mean_of_peers(np.log1p(other.flows)))
        spread, regularity = _timing(own[timed], talks.start[timed], len(window))
        found["time_spread"] = _unless(untimed, np.minimum(spread / length, 1))
        found["regularity"] = _unless(untimed, regularity)
        for name, values in found.items():
            features[COLUMN[f"{prefix}_{name}"]] = values
    return features


def _per_connection(talks: Conversations, pairs: _Pairs) -> Iterator[tuple[str, _Measure]]:
    protocol, flags = talks.protocol, talks.flags
    has_protocol = protocol != NO_PROTOCOL
    has_flags = flags & FLAGS_KNOWN > 0
    # Other protocols have no flags, so a window with none of TCP does not lack the field.
    has_flags |= (
        has_protocol & (protocol != TCP) & ~_windows_with(pairs, talks, (protocol == TCP) & ~has_flags)
    )
    size = np.log1p(talks.bytes.sum(0) / talks.count)
    for name, values, known in (
        ("low_ports", talks.port[1] < 1024, talks.port[1] != NO_PORT),
        ("login_ports", _IS_LOGIN[talks.port[1]], talks.port[1] != NO_PORT),
        ("tcp", protocol == TCP, has_protocol),
        ("udp", protocol == UDP, has_protocol),
        ("icmp", (protocol == ICMP) | (protocol == ICMP6), has_protocol),
        ("syn_only", flags & (SYN | ACK | PSH | FIN) == SYN, has_flags),
        ("reset", flags & RST > 0, has_flags),
        ("finished", flags & FIN > 0, has_flags),
        ("unanswered", talks.unanswered, None),
        ("unasked", talks.unasked, None),
        ("flow_size", size, None),
        ("size_squared", size.astype(np.float64) ** 2, None),
        ("duration", np.log1p(talks.duration), None),
    ):
        yield name, pairs.measure(values, ~np.isnan(values) if known is None else known, per_connection=True)


def _windows_with(pairs: _Pairs, talks: Conversations, which: Values) -> Values:
    """For each conversation, whether its window holds one of `which`."""
    found: Values = ~pairs.lacking(which)[talks.node[0]] if which.any() else which
    return found


def _volumes(talks: Conversations, pairs: _Pairs) -> Iterator[tuple[tuple[str, int], _Measure]]:
    for name, column in (("packets", talks.packets), ("bytes", talks.bytes)):
        for end, values in enumerate(column):
            yield (name, end), pairs.measure(values, ~np.isnan(values), per_connection=False)


def _distinct(owner: Index, port: Values, owners: int) -> tuple[Values, Values]:
    """How many distinct ports each owner has, and how often its commonest occurs."""
    keys, counts = runs(owner << 16 | port)
    return np.bincount(keys >> 16, None, owners), most(keys >> 16, counts, owners)


def runs(keys: Index) -> tuple[Index, Index]:
    """The distinct keys, and how often each occurs."""
    keys = np.sort(keys)
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    return keys[starts], np.diff(starts, append=len(keys))


def _timing(own: Index, start: NDArray[np.int64], nodes: int) -> tuple[Values, Values]:
    """The microseconds from a node's first start to its last, and how even the gaps between them are.

    Regularity is mean(gap)^2 / mean(gap^2): 1 for a clock, a half for random arrivals, less for bursts.
    It is 0 with fewer than two gaps.
    """
    latest = np.full(nodes, np.iinfo(np.int64).min)
    np.maximum.at(latest, own, start)
    keys = np.sort(own << 32 | np.minimum((latest[own] - start) // 1000, 2**32 - 1))
    owner = keys >> 32
    gap = np.diff(keys).astype(np.float64) * (owner[1:] == owner[:-1])
    total, squares = (np.bincount(owner[1:], weights, nodes) for weights in (gap, gap * gap))
    count = np.bincount(owner, None, nodes) - 1
    return total * 1000.0, ratio(total * total, count * squares) * (count > 1)


def most(owner: Index, values: Values, owners: int) -> Values:
    """Each owner's largest value, and at least 0."""
    largest = np.zeros(owners, values.dtype)
    np.maximum.at(largest, owner, values)
    return largest


def ratio(top: Values, bottom: Values) -> Values:
    """0 where the bottom is 0; NaN stays NaN."""
    quotient: Values = top / np.where(bottom == 0, np.inf, bottom)
    return quotient


def _unless(lacking: Values | None, values: Values) -> Values:
    return values if lacking is None or not lacking.any() else np.where(lacking, _NAN, values)
