"""The host features: their names, their order, and how an alert words them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Feature(NamedTuple):
    name: str
    words: str
    share: bool = False  # from 0 to 1
    needs: str = ""  # the kind of field without which it is unknown

    def shown(self, value: float) -> str:
        return f"{value:.0%}" if self.share else f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


_EACH_ROLE = (
    Feature("flows", "connections {made}"),
    Feature("peers", "{peers}"),
    Feature("busiest_peer", "connections with the busiest of the {peers}"),
    Feature("peer_degree", "hosts that each of the {peers} talks to"),
    Feature("peer_load", "connections that each of the {peers} has in all"),
    Feature("new_peers", "of the {peers} not seen lately", True, "history"),
    Feature("ports", "destination ports of connections {made}", False, "ports"),
    Feature("ports_per_peer", "most destination ports with one of the {peers}", False, "ports"),
    Feature("top_port", "of connections {made} were to one port", True, "ports"),
    Feature("low_ports", "of connections {made} were to ports below 1024", True, "ports"),
    Feature("tcp", "of connections {made} were TCP", True, "protocol"),
    Feature("udp", "of connections {made} were UDP", True, "protocol"),
    Feature("icmp", "of connections {made} were ICMP", True, "protocol"),
    Feature("syn_only", "of connections {made} never got past SYN", True, "flags"),
    Feature("reset", "of connections {made} were reset", True, "flags"),
    Feature("finished", "of connections {made} closed normally", True, "flags"),
    Feature("unanswered", "of connections {made} got no answer", True, "counters"),
    Feature("unasked", "of connections {made} were replies with no request", True, "counters"),
    Feature("packets_sent", "packets sent as a {role}", False, "counters"),
    Feature("packets_received", "packets received as a {role}", False, "counters"),
    Feature("bytes_sent", "bytes sent as a {role}", False, "counters"),
    Feature("bytes_received", "bytes received as a {role}", False, "counters"),
    Feature("packet_size", "bytes a packet in connections {made}", False, "counters"),
    Feature("flow_size", "bytes in a typical connection {made}", False, "counters"),
    Feature("size_spread", "spread in the size of connections {made}", False, "counters"),
    Feature("duration", "seconds that a typical connection {made} lasted", False, "duration"),
    Feature("time_spread", "of the window spanned by connections {made}", True, "times"),
    Feature("regularity", "regularity in the timing of connections {made}", True, "times"),
)
ROLES = {  # in the order of a conversation's ends
    "out": {"role": "client", "made": "opened", "peers": "hosts contacted"},
    "in": {"role": "server", "made": "received", "peers": "hosts connecting"},
}
_PRESENT = [
    Feature(f"{prefix}_{feature.name}", feature.words.format(**words), feature.share, feature.needs)
    for prefix, words in ROLES.items()
    for feature in _EACH_ROLE
]

# Compared with the host's own recent windows.
TRACKED = ("out_flows", "out_peers", "out_ports", "out_bytes_sent", "in_flows", "in_peers", "in_ports")
_HISTORY = [
    Feature("seen_lately", "of the last few windows had this host", True, "history"),
    Feature("seen_usually", "of recent windows had this host", True, "history"),
    Feature("client_usually", "of this host's recent windows had it open connections", True, "history"),
    *(
        Feature(f"{feature.name}_rise", f"times its own usual {feature.words}", False, feature.needs)
        for name in TRACKED
        for feature in _PRESENT
        if feature.name == name
    ),
]

_CONTEXT = [
    Feature("local", "local", True, "places"),
    Feature("out_local_peers", "of the hosts contacted are local", True, "places"),
    Feature("in_local_peers", "of the hosts connecting are local", True, "places"),
    Feature("out_prefix_peers", "hosts contacted within one prefix"),
    Feature("out_prefix_degree", "hosts that connect into the prefix of each host contacted"),
    Feature("out_new_pairs", "of the hosts contacted are new to it", True, "history"),
    Feature("in_new_pairs", "of the hosts connecting are new to it", True, "history"),
    Feature("out_pair_rise", "times its usual connections to one host", False, "history"),
    Feature("in_pair_rise", "times its usual connections from one host", False, "history"),
    Feature("out_familiar", "earlier windows with each of the hosts contacted", False, "history"),
    Feature("out_steady", "evenly spaced, equal calls in a row to a new remote host", False, "history"),
    Feature("out_new_lately", "new hosts contacted in the last few windows", False, "history"),
    Feature("out_login_ports", "of connections opened were to a login service", True, "ports"),
    Feature("in_login_ports", "of connections received were to a login service", True, "ports"),
]

# New features go at the end: stored graphs have only the earlier ones.
FEATURES = (*_PRESENT, *_HISTORY, *_CONTEXT)
NAMES = [feature.name for feature in FEATURES]
COLUMN = {name: index for index, name in enumerate(NAMES)}


# What a host does as a client, apart from its past and from how busy its peers are.
CONDUCT = {
    feature.name
    for feature in FEATURES
    if feature.name.startswith(("out_", "local"))
    and feature.needs != "history"
    and not feature.name.endswith(("_rise", "_degree", "_load", "_unasked"))
}
VOLUMES = {name for name in CONDUCT if name.endswith(("_sent", "_received", "_size"))}


def with_all_features(stored: NDArray[np.float32]) -> NDArray[np.float32]:
    """[features, nodes]. Those that an earlier release did not store are unknown."""
    lacking = len(NAMES) - len(stored)
    return np.pad(stored, [(0, lacking), (0, 0)], constant_values=np.nan) if lacking > 0 else stored


def optional_groups(features: Sequence[Feature] = FEATURES) -> dict[str, list[int]]:
    """The columns that go missing together."""
    groups: dict[str, list[int]] = {}
    for index, feature in enumerate(features):
        for need in {feature.needs, "history" * feature.name.endswith("_rise")} - {""}:
            groups.setdefault(need, []).append(index)
    return dict(sorted(groups.items()))
