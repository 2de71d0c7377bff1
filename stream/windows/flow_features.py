"""Features for the flow model. A flow is a conversation, seen from the end that spoke first."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ..flows import ACK, FIN, ICMP, ICMP6, PSH, RST, SYN, TCP, UDP
from .exchanges import FLAGS_KNOWN, NO_PORT, NO_PROTOCOL, swapped
from .graphs import Graphs
from .grouping import Index
from .vocabulary import FEATURES, Feature

MOST_TOGETHER = 20_000  # flows in one graph

# Each with the kind of field without which it is unknown.
_OWN = {
    **dict.fromkeys(("src_port", "dst_port", "src_port_low", "dst_port_low", "dst_port_high"), "ports"),
    **dict.fromkeys(("tcp", "udp", "icmp"), "protocol"),
    **dict.fromkeys(("fin", "syn", "rst", "psh", "ack"), "flags"),
    **dict.fromkeys(("packets", "reverse_packets", "bytes", "reverse_bytes"), "counters"),
    **dict.fromkeys(("packet_size", "reverse_packet_size", "bytes_share", "unanswered"), "counters"),
    "duration": "duration",
    **dict.fromkeys(("connections", "from_server"), ""),
}
FLOW_FEATURES = (
    *(Feature(name, name, needs=needs) for name, needs in _OWN.items()),
    *(feature._replace(name=f"{end}_{feature.name}") for end in ("src", "dst") for feature in FEATURES),
)
FLOW_NAMES = [feature.name for feature in FLOW_FEATURES]


def spans(graphs: Graphs) -> Iterator[slice]:
    """The conversations of whole windows: of one, or of as many small ones as are scored together."""
    start = 0
    for stop, after in pairwise(graphs.first_flow.tolist()[1:]):
        if after - start > MOST_TOGETHER:
            yield slice(start, stop)
            start = stop
    yield slice(start, len(graphs.conversations.opener))


def flow_ends(graphs: Graphs, rows: Index | slice) -> tuple[Index, NDArray[np.int32]]:
    """The hosts and the ports of the conversations, both [2, rows], with the opener first."""
    talks = graphs.conversations
    from_server = talks.opener[rows] != talks.node[0, rows]
    return swapped(talks.node[:, rows], from_server), swapped(talks.port[:, rows], from_server)


def describe_flows(graphs: Graphs, rows: Index | slice) -> NDArray[np.float32]:
    """[features, rows]: a flow's own fields, then the features of the hosts at its two ends."""
    talks = graphs.conversations
    hosts, port = flow_ends(graphs, rows)
    from_server = hosts[0] != talks.node[0, rows]
    packets, octets = (swapped(column[:, rows], from_server) for column in (talks.packets, talks.bytes))
    protocol, flags = talks.protocol[rows], talks.flags[rows]
    own = [
        *np.where(port[[0, 1, 0, 1, 1]] == NO_PORT, np.nan, [*port, *(port < 1024), port[1] >= 32768]),
        *np.where(
            protocol == NO_PROTOCOL,
            np.nan,
            [protocol == TCP, protocol == UDP, (protocol == ICMP) | (protocol == ICMP6)],
        ),
        *np.where(flags & FLAGS_KNOWN, [flags & bit > 0 for bit in (FIN, SYN, RST, PSH, ACK)], np.nan),
        *packets,
        *octets,
        *(octets / np.maximum(packets, 1e-6)),
        octets[0] / np.maximum(octets.sum(0), 1e-6),
        np.maximum(talks.unanswered[rows], talks.unasked[rows]),
        talks.duration[rows],
        talks.count[rows],
        from_server,
    ]
    return np.concatenate([np.array(own, np.float32), *(graphs.features.take(end, 1) for end in hosts)])
