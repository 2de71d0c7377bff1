"""The features that come from where a host's peers are, and from its past with each of them."""

import numpy as np
from numpy.typing import NDArray

from ..addresses import Addresses, is_host, prefixes
from .conversations import Conversations
from .exchanges import NEVER
from .grouping import Index, group, most, ratio, runs
from .pair_history import Sightings, pair_keys
from .pairs import Pairs
from .vocabulary import COLUMN, ROLES

Features = NDArray[np.float32]
_WELL_KNOWN = 50  # windows, past which a pair is no more familiar
_RARE = 2  # clients in a window, up to which a server could be a private one
_DNS, _NTP = 53, 123  # every host calls these at an even pace


def describe_places(
    features: Features, pairs: Pairs, addresses: Addresses, window: Index, local: NDArray[np.bool_]
) -> None:
    features[COLUMN["local"]] = local
    for end, role in enumerate(ROLES):
        features[COLUMN[f"{role}_local_peers"]] = pairs.mean_of_peers(end, local)
    prefix = group(window, *prefixes(addresses).T).of_row
    keys, counts = runs(pairs.node[0] << 32 | prefix[pairs.node[1]])
    features[COLUMN["out_prefix_peers"]] = most(keys >> 32, counts, len(local))
    clients = np.log1p(np.bincount(keys & 0xFFFF_FFFF, minlength=len(local)))
    features[COLUMN["out_prefix_degree"]] = np.expm1(pairs.mean_of_peers(0, clients[prefix]))


def sightings(
    talks: Conversations, pairs: Pairs, addresses: Addresses, window: Index, starts: NDArray[np.int64]
) -> Sightings:
    start = talks.start
    if (start == NEVER).any():
        start = np.where(start == NEVER, starts[window[talks.node[0]]], start)
    size = ratio(pairs.groups.sum(np.fmax(talks.bytes[0] + talks.bytes[1], 0)), pairs.connections)
    keys, latest = pair_keys(addresses, pairs.node), pairs.groups.reduce(np.maximum, start) / 1e6
    return Sightings(keys, window[pairs.node[0]], latest, pairs.connections, size)


def describe_pairs(
    features: Features,
    past: Features,
    talks: Conversations,
    pairs: Pairs,
    addresses: Addresses,
    unknown: int,
) -> None:
    """Call after `describe_places`. `past` is from `PairHistory`, and the first `unknown` nodes have none."""
    earlier, rise, streak = past
    private = (features[COLUMN["local"]] == 0) & (features[COLUMN["in_peers"]] <= _RARE) & is_host(addresses)
    clockwork = pairs.groups.reduce(np.logical_or, (talks.port[1] == _DNS) | (talks.port[1] == _NTP))
    found = {
        "out_familiar": np.expm1(pairs.mean(0, np.log1p(np.minimum(earlier, _WELL_KNOWN)))),
        "out_steady": pairs.most(0, streak * (private[pairs.node[1]] & ~clockwork)),
    }
    for end, role in enumerate(ROLES):
        found[f"{role}_new_pairs"] = pairs.mean(end, earlier == 0)
        found[f"{role}_pair_rise"] = np.exp(pairs.most(end, rise))
    for name, values in found.items():
        features[COLUMN[name], unknown:] = values[unknown:]


def describe_new_peers(features: Features, pairs: Pairs) -> None:
    """Fill in what depends on the peers' own history."""
    new = 1 - np.sign(features[COLUMN["seen_usually"]])
    for end, role in enumerate(ROLES):
        features[COLUMN[f"{role}_new_peers"]] = np.where(np.isnan(new), new, pairs.mean_of_peers(end, new))
