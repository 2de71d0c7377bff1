"""Decides whom to name in each window: the hosts over the threshold, or the target that many share."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..addresses import is_host, to_text
from ..windows.graphs import Graphs
from ..windows.grouping import Index, group
from .alert import Role
from .incidents import Key

CONVERGING = 100  # sources in one window
_DEVOTED = 0.8  # the share of a source's connections that makes it one of them


@dataclass(frozen=True)
class Suspect:
    node: int
    role: Role
    score: float
    sources: int = 0  # for a target


def suspects_by_window(
    graphs: Graphs, scores: NDArray[np.float64], threshold: float
) -> dict[int, dict[Key, Suspect]]:
    window = graphs.window
    named: dict[int, dict[Key, Suspect]] = defaultdict(dict)
    for suspect in find_suspects(graphs, scores, threshold):
        named[window[suspect.node]][to_text(graphs.addresses[suspect.node]), suspect.role] = suspect
    return named


def find_suspects(graphs: Graphs, scores: NDArray[np.float64], threshold: float) -> list[Suspect]:
    """In the order of their nodes, and so of their windows."""
    flagged = (scores >= threshold) & graphs.senders
    flagged[flagged] = is_host(graphs.addresses[flagged])
    suspects = []
    if np.count_nonzero(flagged) >= CONVERGING:
        source, target = _main_targets(graphs, flagged)
        sources = np.bincount(target, minlength=len(scores))
        mean = np.bincount(target, scores[source], len(scores)) / np.maximum(sources, 1)
        besieged = sources >= CONVERGING
        flagged[source[besieged[target]]] = False
        suspects += [
            Suspect(node, "target", float(mean[node]), int(sources[node]))
            for node in np.flatnonzero(besieged).tolist()
        ]
    suspects += [Suspect(node, "source", float(scores[node])) for node in np.flatnonzero(flagged).tolist()]
    return sorted(suspects, key=lambda suspect: suspect.node)


def _main_targets(graphs: Graphs, flagged: NDArray[np.bool_]) -> tuple[Index, Index]:
    """The flagged hosts that aim nearly everything at one other host, and that host."""
    talks = graphs.conversations
    rows = np.flatnonzero(flagged[talks.opener])
    source = talks.opener[rows]
    target = talks.node[:, rows].sum(0) - source
    pairs = group(source, target)
    total = np.bincount(source, talks.count[rows], len(flagged))
    source, target = source[pairs.first], target[pairs.first]
    main = (pairs.sum(talks.count[rows]) >= _DEVOTED * total[source]) & is_host(graphs.addresses[target])
    return source[main], target[main]
