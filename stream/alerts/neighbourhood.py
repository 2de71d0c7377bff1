"""A named host's surroundings, cut down to what a drawing can show however many peers it has."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...model.metapaths import TYPE_NAMES
from ..addresses import Addresses, to_text
from ..windows.graphs import Graphs
from ..windows.grouping import Index
from .suspects import Suspect

_LISTED = 8  # peers
_EACH_TYPE = 2  # of those, so that a few peers of one type are not lost among many of the other


def neighbourhoods(
    graphs: Graphs, types: NDArray[np.bool_], suspects: Sequence[Suspect], conversations: Sequence[Index]
) -> Iterator[dict[str, Any]]:
    """`types` is true for Anomaly, and `conversations` has the rows that each suspect's sources began."""
    talks = graphs.conversations
    wanted = np.zeros(len(types), bool)
    wanted[[suspect.node for suspect in suspects]] = True
    ends, rows = np.nonzero(wanted[talks.node])
    order = np.argsort(talks.node[ends, rows], kind="stable")
    owners, rows = talks.node[ends, rows][order], rows[order]

    @cache  # many suspects may share one large server
    def around(node: int) -> Index:
        return np.bincount(types[graphs.columns[slice(*graphs.row_starts[node : node + 2])]], minlength=2)

    for suspect, began in zip(suspects, conversations, strict=True):
        if is_prefix := "/" in suspect.name:
            own, far = began, talks.opener[began]
        else:
            own = rows[slice(*np.searchsorted(owners, [suspect.node, suspect.node + 1]))]
            far = talks.node[:, own].sum(0) - suspect.node
            own, far = own[far != suspect.node], far[far != suspect.node]
        peers, which = np.unique(far, return_inverse=True)
        flows, incoming = (
            np.bincount(which, talks.count[own] * counted, len(peers)).round()
            for counted in (1, talks.opener[own] == far)
        )
        chosen = _chosen(
            flows + types[peers] / 2, graphs.addresses[peers], types[peers]
        )  # Anomaly wins a tie
        itself = np.bincount(types[[suspect.node]], minlength=2)
        yield {
            "type": TYPE_NAMES[int(types[suspect.node])],
            "peers": [
                {
                    "node": to_text(graphs.addresses[peers[peer]]),
                    "type": TYPE_NAMES[int(types[peers[peer]])],
                    "flows": max(1, int(flows[peer])),
                    "incoming": bool(2 * incoming[peer] > flows[peer]),
                    # A prefix is no node, so its sources' peers are its own hosts.
                    "others": {} if is_prefix else _by_type(around(int(peers[peer])) - itself),
                }
                for peer in chosen
            ],
            "more": _by_type(np.bincount(np.delete(types[peers], chosen), minlength=2)),
        }


def _by_type(counts: Index) -> dict[str, int]:
    return {name: count for name, count in zip(TYPE_NAMES, counts.tolist(), strict=True) if count > 0}


def _chosen(flows: NDArray[Any], addresses: Addresses, types: NDArray[np.bool_]) -> Index:
    ranked = busiest(flows, addresses, _LISTED)
    if len(flows) <= _LISTED:
        return ranked
    sure = [
        peer
        for rows in (np.flatnonzero(types), np.flatnonzero(~types))
        for peer in rows[busiest(flows[rows], addresses[rows], _EACH_TYPE)].tolist()
    ]
    chosen = np.array(list(dict.fromkeys(sure + ranked.tolist()))[:_LISTED])
    return chosen[busiest(flows[chosen], addresses[chosen], _LISTED)]


def busiest(flows: NDArray[Any], addresses: Addresses, count: int) -> Index:
    """The rows with most flows. Addresses break ties, so the order of the rows plays no part."""
    keys = (-flows, addresses[:, 0], addresses[:, 1])
    sure, tied = np.zeros(0, np.intp), np.arange(len(flows))
    for key in keys:  # a flood's million sources are not sorted to find a few
        if len(tied) > (room := count - len(sure)):
            values = key[tied]
            bound = np.partition(values, room)[room]
            sure, tied = np.append(sure, tied[values < bound]), tied[values == bound]
    rows = np.append(sure, tied)
    return rows[np.lexsort([key[rows] for key in keys[::-1]])[:count]]
