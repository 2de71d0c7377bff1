"""Decides which end of each exchange is the client. Exporters often get this wrong, or do not say."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..flows import ACK, FIN, PSH, RST, SYN
from .exchanges import NEVER, NO_PORT, Exchanges, swapped
from .grouping import Index

# Well-known services above 1023: databases, remote desktops, proxies, brokers, VPNs and the like.
_SERVICES = (
    *(1194, 1433, 1521, 1723, 1883, 1900, 2049, 3128, 3306, 3389, 3478, 4500, 5060, 5222, 5353, 5432),
    *(5672, 5900, 6379, 6443, 6667, 8000, 8080, 8443, 8883, 9092, 9200, 11211, 27017),
)
_RANK = np.full(NO_PORT + 1, 2, np.int8)  # the end with the lower rank is the server
_RANK[list(_SERVICES)] = 1
_RANK[1:1024] = 0


@dataclass(frozen=True)
class Conversations:
    """Exchanges with the client as end 0 and the server as end 1. NaN is unknown."""

    node: Index  # [2, rows]
    port: NDArray[np.int32]  # [2, rows]
    packets: NDArray[np.float32]  # [2, rows]: sent by this end
    bytes: NDArray[np.float32]  # [2, rows]
    protocol: NDArray[np.int16]
    flags: NDArray[np.int16]
    count: NDArray[np.float32]  # how many connections used this 5-tuple
    weight: NDArray[np.float32]
    start: NDArray[np.int64]  # NEVER if unknown
    duration: NDArray[np.float32]
    unanswered: NDArray[np.float32]  # 1 if only the client spoke
    unasked: NDArray[np.float32]  # 1 if only the server spoke
    opener: Index  # the node that spoke first
    label: NDArray[np.int8]  # of what the opener sent


def orient(table: Exchanges) -> Conversations:
    """The first to speak is the client, unless the ports say otherwise.

    A connection attempt overrules the ports, since scanners send from port 53 or 80 to pass firewalls.
    """
    port, opened, flags = table.port, table.opened, table.flags
    spoke = table.records > 0
    answered = spoke[0] & spoke[1]
    lower_port_first = port[0] < port[1]
    second_opened = (opened[1] < opened[0]) | ((opened[1] == opened[0]) & lower_port_first)
    if len(tied := np.flatnonzero((opened[1] == opened[0]) & (port[0] == port[1]))):
        # The order of the records must not decide. Requests are smaller, and a poller has more exchanges.
        octets, busy = table.bytes[:, tied], np.bincount(table.node.ravel())[table.node[:, tied]]
        second_opened[tied] = (octets[1] < octets[0]) | (~(octets[0] < octets[1]) & (busy[1] > busy[0]))
    refused = flags & (SYN | RST | PSH | FIN) == SYN | RST
    attempt = np.where(answered, refused, flags & (SYN | ACK) == SYN)
    lone_reply = ~answered & (flags & ACK > 0)
    rank = _RANK[port]
    by_port = np.where(
        rank[0] == rank[1], np.where(lone_reply, lower_port_first, second_opened), rank[0] < rank[1]
    )
    turn = np.where(attempt | (port == NO_PORT).any(0), second_opened, by_port)

    spoke = swapped(spoke, turn)
    counted = ~(np.isnan(table.packets[0]) & np.isnan(table.bytes[0]))
    replies_show = table.two_way | (counted & table.pairable)
    unanswered, unasked = (np.where(replies_show, ~spoke[end], np.float32("nan")) for end in (1, 0))
    return Conversations(
        node=swapped(table.node, turn),
        port=swapped(port, turn),
        packets=swapped(table.packets, turn),
        bytes=swapped(table.bytes, turn),
        protocol=table.protocol,
        flags=flags,
        count=table.records.max(0),
        weight=table.weight,
        start=np.where(table.timed, opened.min(0), NEVER),
        duration=table.duration,
        unanswered=unanswered,
        unasked=unasked,
        opener=np.where(second_opened, table.node[1], table.node[0]),
        label=np.where(second_opened, table.label[1], table.label[0]),
    )
