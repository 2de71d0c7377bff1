"""The graph networks that ours are compared with. They are as wide and as deep, and are trained alike."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import GIN, ARMAConv, FAConv, GraphSAGE, SuperGATConv

from .edge_sage import EdgeSage
from .endpoints import Endpoints
from .graph import Graph
from .losses import cross_entropy
from .network import Architecture
from .wavelets import BetaWavelets

_WIDTH, _LAYERS = Architecture.width, Architecture.layers


class Baseline(nn.Module):
    """A subclass embeds each node or edge, and two dense layers classify it."""

    def __init__(self, embedded: int = _WIDTH) -> None:
        super().__init__()
        self.classify = nn.Sequential(nn.Linear(embedded, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, 1))

    def logits(self, features: Tensor, graph: Any) -> Tensor:
        logits: Tensor = self.classify(self(features, graph).relu()).squeeze(1)
        return logits

    def loss(self, features: Tensor, graph: Any, labels: Tensor, weights: Tensor) -> Tensor:
        return cross_entropy(self.logits(features, graph), labels, weights)


def _edge_index(graph: Graph) -> Tensor:
    return torch.stack([graph.columns, graph.rows]).long()


class Stack(Baseline):
    """One of PyG's ready models."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, features: Tensor, graph: Graph) -> Any:
        adjacency = graph.adjacency(features.dtype)
        parts = adjacency.crow_indices().long(), adjacency.col_indices().long(), adjacency.values()
        return self.model(features, torch.sparse_csr_tensor(*parts, adjacency.shape, check_invariants=False))


class Arma(Baseline):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.filter = ARMAConv(features, _WIDTH, num_stacks=2, num_layers=_LAYERS)

    def forward(self, features: Tensor, graph: Graph) -> Any:
        return self.filter(features, _edge_index(graph))


class SuperGat(Baseline):
    """With its self-supervised loss on the attention."""

    def __init__(self, features: int) -> None:
        super().__init__()
        sizes = [features, *[_WIDTH] * (_LAYERS - 1)]
        self.layers: Any = nn.ModuleList(
            SuperGATConv(size, _WIDTH // 4, heads=4, edge_sample_ratio=0.8, is_undirected=True)
            for size in sizes
        )

    def forward(self, features: Tensor, graph: Graph) -> Tensor:
        edges = _edge_index(graph)
        # Drawn here, since PyG's exact search for non-edges takes longer than the rest of a step.
        others = torch.randint(len(features), (2, len(graph.columns) // 2 + 1), device=features.device)
        for layer in self.layers:
            features = nn.functional.elu(layer(features, edges, others))
        return features

    def loss(self, features: Tensor, graph: Graph, labels: Tensor, weights: Tensor) -> Tensor:
        loss = super().loss(features, graph, labels, weights)
        attention = torch.stack([layer.get_attention_loss() for layer in self.layers]).sum()
        for layer in self.layers:
            layer.att_x = layer.att_y = None
        return loss + 0.1 * attention


class Fagcn(Baseline):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.encode = nn.Linear(features, _WIDTH)
        self.layers = nn.ModuleList(FAConv(_WIDTH, eps=0.3) for _ in range(_LAYERS))

    def forward(self, features: Tensor, graph: Graph) -> Any:
        hidden = first = self.encode(features).relu()
        for layer in self.layers:
            hidden = layer(hidden, first, _edge_index(graph))
        return hidden


class Bwgnn(Baseline):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.encode = nn.Sequential(
            nn.Linear(features, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH), nn.ReLU()
        )
        self.wavelets = BetaWavelets(_WIDTH, Architecture.order)

    def forward(self, features: Tensor, graph: Graph) -> Any:
        return self.wavelets(self.encode(features), graph)


class EGraphSage(Baseline):
    """With `residual`, the classifier sees the edge's own features too (Chang and Branco, 2021)."""

    def __init__(self, features: int, residual: bool) -> None:
        super().__init__(2 * _WIDTH + 2 * features * residual)
        self.sage = EdgeSage(features, _WIDTH, _LAYERS)
        self.residual = residual

    def forward(self, features: Tensor, graph: Endpoints) -> Any:
        ends = self.sage(features, graph)
        # Both signs, since the embedding is rectified.
        return torch.cat([ends, features, -features], 1) if self.residual else ends


NETWORKS: dict[str, Callable[[int], Baseline]] = {
    "graphsage": lambda features: Stack(GraphSAGE(features, _WIDTH, _LAYERS)),
    "gin": lambda features: Stack(GIN(features, _WIDTH, _LAYERS, norm="batch_norm")),
    "arma": Arma,
    "supergat": SuperGat,
    "fagcn": Fagcn,
    "bwgnn": Bwgnn,
    "e-graphsage": lambda features: EGraphSage(features, residual=False),
    "e-graphsage-res": lambda features: EGraphSage(features, residual=True),
}
