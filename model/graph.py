"""Undirected graphs in CSR form, and the sparse product that every operator is built from."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

if TYPE_CHECKING:
    from torch_geometric.data import Data

# torch 2.11 gives the second even when the checks are turned off by name.
warnings.filterwarnings("ignore", "Sparse (CSR tensor support is in beta|invariant checks are implicitly)")


@dataclass(frozen=True)
class Graph:
    """One or more windows side by side: a symmetric 0/1 adjacency matrix with an empty diagonal."""

    row_starts: Tensor  # [nodes + 1], int32
    columns: Tensor  # [2 * edges], int32
    window: Tensor  # [nodes], int64: which window each node is in, counted from 0

    @classmethod
    def from_data(cls, data: Data) -> Graph:
        """Read a PyG `Data` or `Batch`."""
        return cls.from_edges(data.edge_index, data.num_nodes, data.batch)

    @classmethod
    def from_edges(cls, edges: Tensor, nodes: int, window: Tensor | None = None) -> Graph:
        """`edges` is [2, count]. Direction, repeated edges and self-loops are dropped."""
        edges = edges[:, edges[0] != edges[1]].long()
        entries = torch.unique(torch.cat([edges[0] * nodes + edges[1], edges[1] * nodes + edges[0]]))
        row_starts = torch.searchsorted(entries, torch.arange(nodes + 1, device=edges.device) * nodes)
        window = edges.new_zeros(nodes) if window is None else window
        return cls(row_starts.int(), (entries % nodes).int(), window)

    def to(self, device: torch.device) -> Graph:
        return Graph(self.row_starts.to(device), self.columns.to(device), self.window.to(device))

    @cached_property
    def degrees(self) -> Tensor:
        return self.row_starts.diff()

    @cached_property
    def rows(self) -> Tensor:
        """The row of each entry: [2 * edges]."""
        return torch.repeat_interleave(self.degrees, output_size=len(self.columns))

    def matrix(self, values: Tensor) -> Tensor:
        """The sparse matrix with this graph's pattern and one value per entry."""
        shape = (len(self.window), len(self.window))
        return torch.sparse_csr_tensor(self.row_starts, self.columns, values, shape, check_invariants=False)

    def adjacency(self, dtype: torch.dtype) -> Tensor:
        return self.matrix(torch.ones_like(self.columns, dtype=dtype))

    def normalised_adjacency(self, dtype: torch.dtype) -> Tensor:
        """D^-1/2 A D^-1/2. An isolated node's row is zero."""
        scale = self.degrees.to(dtype).rsqrt()
        return self.matrix(scale.index_select(0, self.rows) * scale.index_select(0, self.columns))


def product(matrix: Tensor, features: Tensor) -> Tensor:
    """`matrix @ features` for a CSR matrix, with no gradient."""
    if features.is_cuda:
        return matrix @ features
    # A weighted sum of rows is what an embedding bag is, and its kernel is three times as fast on a CPU.
    return torch.nn.functional.embedding_bag(
        matrix.col_indices(),
        features.detach().contiguous(),
        matrix.crow_indices(),
        mode="sum",
        per_sample_weights=matrix.values(),
        include_last_offset=True,
    )


class _SymmetricProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, matrix: Tensor, features: Tensor) -> Tensor:
        context.matrix = matrix
        return product(matrix, features)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, product(context.matrix, gradient.contiguous())


def symmetric_product(matrix: Tensor, features: Tensor) -> Tensor:
    """`matrix @ features` for a constant symmetric matrix, whose backward pass needs no transpose."""
    result: Tensor = _SymmetricProduct.apply(matrix, features)  # type: ignore[no-untyped-call]
    return result
