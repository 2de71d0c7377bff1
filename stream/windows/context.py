"""The features that come from where a host's peers are, and from its past with each of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..addresses import Addresses, is_host, prefixes
from .conversations import Conversations
from .exchanges import NEVER
from .features import most, ratio, runs
from .grouping import Groups, Index, group
from .pair_history import PairHistory, Sightings, pair_keys
from .vocabulary import COLUMN, ROLES

Features = NDArray[np.float32]
_WELL_KNOWN = 50  # windows, past which a pair is no more familiar
_RARE = 2  # clients in a window, up to which a server could be a private one
_DNS, _NTP = 53, 123  # every host calls these at an even pace


def describe_places(
    features: Features, pairs: Index, addresses: Addresses, window: Index, local: NDArray[np.bool_]
) -> None:
    """`pairs` [2, count] holds each distinct client and server."""
    nodes = len(local)
    features[COLUMN["local"]] = local
    for role, own, peer in zip(ROLES, pairs, pairs[::-1], strict=True):
        features[COLUMN[f"{role}_local_peers"]] = _mean(own, local[peer], nodes)
    prefix = group(window, *prefixes(addresses).T).of_row[pairs[1]]
    keys, counts = runs(pairs[0] << 32 | prefix)
    features[COLUMN["out_prefix_peers"]] = most(keys >> 32, counts, nodes)
    clients = np.log1p(np.bincount(keys & 0xFFFF_FFFF))
    features[COLUMN["out_prefix_degree"]] = np.expm1(_mean(pairs[0], clients[prefix], nodes))


def describe_pairs(
    features: Features,
    history: PairHistory,
    talks: Conversations,
    groups: Groups,
    addresses: Addresses,
    window: Index,
    starts: NDArray[np.int64],
) -> None:
    """Call after `describe_places`. In a site's very first window these stay unknown."""
    pairs, nodes, is_first = talks.node.take(groups.first, 1), len(window), history.clock == 0
    connections = groups.sum(talks.count)
    latest = groups.reduce(
        np.maximum, np.where(talks.start == NEVER, starts[window[talks.node[0]]], talks.start)
    )
    size = ratio(groups.sum(np.nan_to_num(talks.bytes.sum(0))), connections)
    seen = Sightings(pair_keys(addresses, pairs), window[pairs[0]], latest / 1e6, connections, size)
    earlier, rise, streak = history.observe(seen, len(starts))

    private = (features[COLUMN["local"]] == 0) & (features[COLUMN["in_peers"]] <= _RARE) & is_host(addresses)
    clockwork = groups.reduce(np.logical_or, (talks.port[1] == _DNS) | (talks.port[1] == _NTP))
    found = {
        "out_familiar": np.expm1(_mean(pairs[0], np.log1p(np.minimum(earlier, _WELL_KNOWN)), nodes)),
        "out_steady": most(pairs[0], streak * (private[pairs[1]] & ~clockwork), nodes),
    }
    for role, own in zip(ROLES, pairs, strict=True):
        found[f"{role}_new_pairs"] = _mean(own, earlier == 0, nodes)
        found[f"{role}_pair_rise"] = np.exp(most(own, rise, nodes))
    for name, values in found.items():
        features[COLUMN[name]] = np.where(window == 0, np.nan, values) if is_first else values


def describe_new_peers(features: Features, pairs: Index) -> None:
    """Fill in what depends on the peers' own history."""
    new = 1 - np.sign(features[COLUMN["seen_usually"]])
    for role, own, peer in zip(ROLES, pairs, pairs[::-1], strict=True):
        features[COLUMN[f"{role}_new_peers"]] = np.where(np.isnan(new), new, _mean(own, new[peer], len(new)))


def _mean(owner: Index, values: NDArray[Any], owners: int) -> NDArray[Any]:
    return ratio(np.bincount(owner, values, owners), np.bincount(owner, None, owners))
