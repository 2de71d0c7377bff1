"""Describes each node by its conversations, once as their client and once as their server."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..flows import ACK, FIN, ICMP, ICMP6, PSH, RST, SYN, TCP, UDP
from .conversations import Conversations
from .exchanges import FLAGS_KNOWN, NEVER, NO_PORT, NO_PROTOCOL
from .grouping import Index, divisor, most, ratio, runs, sums
from .pairs import Pairs
from .vocabulary import COLUMN, NAMES, ROLES

Values = NDArray[Any]
_MOST_MEASURES = 25
_NAN = np.float32("nan")
# FTP, SSH, Telnet, POP3, IMAP, SQL Server, remote desktops and VNC.
_IS_LOGIN = np.isin(np.arange(NO_PORT + 1), (21, 22, 23, 110, 143, 1433, 2222, 2323, 3389, 5900))


class _Measures:
    """A table of what is summed over each node's conversations, so that one pass gives all the sums."""

    def __init__(self, talks: Conversations, window: Index) -> None:
        self._talks, self._window = talks, window
        self._table = np.empty((_MOST_MEASURES, len(talks.count)), np.float32)
        self._table[0], self._used = talks.count, 1
        # By name: its row; for a mean, the row of the connections that it is known for; and `lacking`.
        self._rows: dict[str, tuple[int, int | None, Values | None]] = {}

    def lacking(self, known: Values) -> Values | None:
        """The nodes of windows in which no conversation has the field, if there are any."""
        if known.all() or (self._window[-1] == 0 and known.any()):
            return None
        has = np.zeros(self._window[-1] + 1, bool)
        has[self._window[self._talks.node[0][known]]] = True
        return ~has[self._window]

    def _row(self, values: Values, factor: Values) -> int:
        np.multiply(values, factor, out=self._table[self._used], casting="same_kind")
        self._used += 1
        return self._used - 1

    def add_means(self, known: Values, **values: Values) -> None:
        """Over the connections for which the values are known."""
        over, lacking = 0 if known.all() else self._row(known, self._talks.count), self.lacking(known)
        for name, own in values.items():
            self._rows[name] = self._row(_known(own, known), self._table[over]), over, lacking

    def add_total(self, name: str, values: Values) -> None:
        known = ~np.isnan(values)
        self._rows[name] = self._row(_known(values, known), known), None, self.lacking(known)

    def of(self, own: Index) -> dict[str, Values]:
        totals = sums(own, self._table[: self._used], len(self._window))
        over_row = cache(lambda over: divisor(totals[over]))
        return {"flows": totals[0]} | {
            name: _unless(lacking, totals[row] if over is None else totals[row] / over_row(over))
            for name, (row, over, lacking) in self._rows.items()
        }


def describe(talks: Conversations, pairs: Pairs, window: Index, length: int) -> NDArray[np.float32]:
    """[features, nodes], with history and context left unknown. `window` numbers each node's window from 0.

    A feature is NaN where its window lacks the field, and 0 where the node just has no such traffic.
    """
    nodes = len(window)
    features, measures = np.full((len(NAMES), nodes), _NAN), _measures(talks, window)
    has_port, timed = talks.port[1] != NO_PORT, talks.start != NEVER
    portless, untimed = measures.lacking(has_port), measures.lacking(timed)
    port, start = _only(has_port, talks.port[1]), _only(timed, talks.start)
    ports_of_pair, *_ = _distinct(_only(has_port, pairs.groups.of_row), port, len(pairs.connections))
    by_role = [measures.of(own) for own in talks.node]

    for end, (prefix, own, found) in enumerate(zip(ROLES, talks.node, by_role, strict=True)):
        squares = found.pop("size_squared") + found.pop("size_squared_rest")
        found["size_spread"] = np.sqrt(np.maximum(squares - found["flow_size"] ** 2 - 1e-4, 0))
        for name in ("flow_size", "duration"):
            found[name] = np.expm1(found[name])
        for name in ("packets", "bytes"):
            found[f"{name}_sent"] = found.pop(f"{name}_{end}")
            found[f"{name}_received"] = found.pop(f"{name}_{1 - end}")
        found["packet_size"] = ratio(
            found["bytes_sent"] + found["bytes_received"], found["packets_sent"] + found["packets_received"]
        )

        # A late backlog's distinct counts are thinned like its volumes.
        thinning: Values | float = 1.0
        if talks.weight.min() < 1:
            thinning = ratio(np.bincount(own, talks.weight, nodes), np.bincount(own, None, nodes))
        ports, top_port, with_port = _distinct(_only(has_port, own), port, nodes)
        for name, count in (
            ("peers", pairs.peers[end]),
            ("ports", ports),
            ("ports_per_peer", pairs.most(end, ports_of_pair)),
        ):
            found[name] = np.maximum(count * thinning, count > 0)
        found["top_port"] = ratio(top_port, with_port)
        for name in ("ports", "ports_per_peer", "top_port"):
            found[name] = _unless(portless, found[name])

        found["busiest_peer"] = pairs.most(end, pairs.connections)
        for name, theirs in (("degree", pairs.peers[1 - end]), ("load", by_role[1 - end]["flows"])):
            found[f"peer_{name}"] = np.expm1(pairs.mean_of_peers(end, np.log1p(theirs)))
        spread, regularity = _timing(_only(timed, own), start, nodes)
        found["time_spread"] = _unless(untimed, np.minimum(spread / length, 1))
        found["regularity"] = _unless(untimed, regularity)
        for name, values in found.items():
            features[COLUMN[f"{prefix}_{name}"]] = values
    return features


def _measures(talks: Conversations, window: Index) -> _Measures:
    measures, protocol, flags, port = _Measures(talks, window), talks.protocol, talks.flags, talks.port[1]
    has_protocol, has_flags, is_tcp = protocol != NO_PROTOCOL, flags & FLAGS_KNOWN > 0, protocol == TCP
    # Other protocols have no flags, so a window with none of TCP does not lack the field.
    if not (flagless := is_tcp & ~has_flags).any():
        has_flags |= has_protocol
    elif (without := measures.lacking(flagless)) is not None:
        has_flags |= has_protocol & ~is_tcp & without[talks.node[0]]
    measures.add_means(port != NO_PORT, low_ports=port < 1024, login_ports=_IS_LOGIN.take(port))
    measures.add_means(
        has_protocol, tcp=is_tcp, udp=protocol == UDP, icmp=(protocol == ICMP) | (protocol == ICMP6)
    )
    measures.add_means(
        has_flags,
        syn_only=flags & (SYN | ACK | PSH | FIN) == SYN,
        reset=flags & RST > 0,
        finished=flags & FIN > 0,
    )
    measures.add_means(~np.isnan(talks.unanswered), unanswered=talks.unanswered, unasked=talks.unasked)
    measures.add_means(~np.isnan(talks.duration), duration=np.log1p(talks.duration))
    size = np.log1p((talks.bytes[0] + talks.bytes[1]) / talks.count)
    # The spread is a difference of near numbers, so what rounding takes from a square is kept too.
    squared = size * size
    rest = (size.astype(np.float64) ** 2 * talks.count - squared * talks.count) / talks.count
    measures.add_means(~np.isnan(size), flow_size=size, size_squared=squared, size_squared_rest=rest)
    for name, column in (("packets", talks.packets), ("bytes", talks.bytes)):
        for end, values in enumerate(column):
            measures.add_total(f"{name}_{end}", values)
    return measures


def _distinct(owner: Index, port: Values, owners: int) -> tuple[Values, Values, Values]:
    """How many distinct ports each owner has, how often its commonest occurs, and how often any does."""
    keys, counts = runs(owner << 16 | port)
    keys >>= 16
    return np.bincount(keys, None, owners), most(keys, counts, owners), np.bincount(owner, None, owners)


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


def _known(values: Values, known: Values) -> Values:
    return values if values.dtype == bool or known.all() else np.where(known, values, 0)


def _only(wanted: Values, values: Values) -> Values:
    return values if wanted.all() else values[wanted]


def _unless(lacking: Values | None, values: Values) -> Values:
    return values if lacking is None or not lacking.any() else np.where(lacking, _NAN, values)
