"""Each distinct client and server of some windows, and sums over a node's pairs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .conversations import Conversations
from .grouping import group, most

Values = NDArray[Any]


class Pairs:
    """End 0 is the client, and end 1 the server."""

    def __init__(self, talks: Conversations, nodes: int) -> None:
        self.groups = group(talks.node[0] << 32 | talks.node[1])  # of the conversations
        self.node = talks.node.take(self.groups.first, 1)  # [2, pairs]
        self.connections = self.groups.sum(talks.count)
        self.peers = [np.bincount(own, None, nodes) for own in self.node]  # by end, for each node
        self._divisors = [np.maximum(peers, 1.0) for peers in self.peers]
        self._nodes = nodes

    def most(self, end: int, values: Values) -> Values:
        return most(self.node[end], values, self._nodes)

    def mean(self, end: int, values: Values) -> Values:
        """0 for a node that is never this end."""
        mean: Values = np.bincount(self.node[end], values, self._nodes) / self._divisors[end]
        return mean

    def mean_of_peers(self, end: int, by_node: Values) -> Values:
        return self.mean(end, by_node.astype(np.float64, copy=False).take(self.node[1 - end]))
