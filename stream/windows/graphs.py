"""What the window stage hands to the scoring stage."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..addresses import Addresses
from .conversations import Conversations
from .exchanges import BENIGN, UNLABELLED
from .grouping import Index, runs


@dataclass(frozen=True)
class Graphs:
    """One or more windows of a site, side by side and in time order. Small windows are cheaper together."""

    site: str
    length: int  # of each window, in microseconds
    starts: NDArray[np.int64]  # [windows]
    flows: NDArray[np.int64]  # [windows]: how many records each holds
    first_node: Index  # [windows + 1]
    addresses: Addresses  # [nodes, 2]
    features: NDArray[np.float32]  # [features, nodes]
    row_starts: NDArray[np.int32]  # [nodes + 1]: with `columns`, the symmetric adjacency matrix as CSR
    columns: NDArray[np.int32]
    conversations: Conversations

    @property
    def window(self) -> Index:
        """Each node's window."""
        return np.arange(len(self.starts)).repeat(np.diff(self.first_node))

    @property
    def first_flow(self) -> Index:
        """[windows + 1]: conversations stand in the order of their windows."""
        return np.searchsorted(self.window[self.conversations.opener], np.arange(len(self.starts) + 1))

    @property
    def senders(self) -> NDArray[np.bool_]:
        """The nodes that began a conversation. No other can be an attacker."""
        found = np.zeros(len(self.addresses), bool)
        found[self.conversations.opener] = True
        return found

    @property
    def labels(self) -> NDArray[np.int8]:
        """1 for a node that began an attack flow, -1 for one that began only unlabelled flows, else 0."""
        labels = np.where(self.senders, UNLABELLED, BENIGN).astype(np.int8)
        np.maximum.at(labels, self.conversations.opener, self.conversations.label)
        return labels


def adjacency(pairs: Index, nodes: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """CSR arrays with one undirected edge wherever `pairs` [2, count] joins two different nodes."""
    one, other = pairs.compress(pairs[0] != pairs[1], 1)
    entries, _ = runs(np.concatenate([one << 32 | other, other << 32 | one]))
    row_starts = np.zeros(nodes + 1, np.int32)
    np.cumsum(np.bincount(entries >> 32, minlength=nodes), out=row_starts[1:])
    return row_starts, entries.astype(np.int32)
