"""The graph that flows are scored on: a node for each (host, port), and an edge for each flow."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor

if TYPE_CHECKING:
    from torch_geometric.data import Data

_PORT_BITS = 17  # one more than a port has, for flows without one


@dataclass(frozen=True)
class Endpoints:
    """A directed multigraph. Its nodes have no features."""

    ends: Tensor  # [2, edges], int64: source and destination
    nodes: int
    window: Tensor  # [edges], int64: which window each edge is in, counted from 0

    @classmethod
    def from_data(cls, data: Data) -> Endpoints:
        """Read a PyG `Data` or `Batch`. Every column of `edge_index` is an edge of its own."""
        ends = data.edge_index.long()
        window = data.batch[ends[0]] if data.batch is not None else torch.zeros_like(ends[0])
        return cls(ends, data.num_nodes, window)

    @classmethod
    def from_flows(cls, hosts: Tensor, ports: Tensor) -> Endpoints:
        """From each flow's two hosts and ports, both [2, flows]. Sources and destinations are kept apart."""
        side = torch.arange(2, device=hosts.device)[:, None]
        distinct, ends = torch.unique((hosts << _PORT_BITS | ports) << 1 | side, return_inverse=True)
        return cls(ends, len(distinct), torch.zeros_like(ends[0]))

    def to(self, device: torch.device) -> Endpoints:
        return Endpoints(self.ends.to(device), self.nodes, self.window.to(device))

    def mean(self, into_source: Tensor, into_destination: Tensor) -> Tensor:
        """Each node's mean of what its edges carry to it: [edges, width] twice to [nodes, width]."""
        total = into_source.new_zeros(self.nodes, into_source.shape[1])
        total = total.index_add_(0, self.ends[0], into_source).index_add_(0, self.ends[1], into_destination)
        return total / self._degrees

    @cached_property
    def _degrees(self) -> Tensor:
        return torch.bincount(self.ends.flatten(), minlength=self.nodes).clamp_(min=1)[:, None]
