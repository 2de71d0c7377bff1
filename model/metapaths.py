"""Propagation along learnt pseudo-metapaths, without ever multiplying two adjacency matrices."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from .graph import Graph, product

TYPE_NAMES = ("Normal", "Anomaly")
# A layer's five weights: entry 2 * a + b is for edges into type a from type b, and the last is for I.
IDENTITY = 4


class _Factor(torch.autograd.Function):
    """F u, where F = sum over (a, b) of w_ab A_ab + w_I I, and `matrix` holds F's off-diagonal part.

    Going back, A(g on Normal nodes) and A(g on Anomaly nodes) give the gradients of both u and w, so
    no gradient per edge is needed.
    """

    @staticmethod
    def forward(
        context: Any, weights: Tensor, features: Tensor, matrix: Tensor, graph: Graph, types: Tensor
    ) -> Tensor:
        context.save_for_backward(weights, features, types)
        context.graph = graph
        return product(matrix, features).addcmul_(features, weights[IDENTITY])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None, None]:
        weights, features, types = context.saved_tensors
        adjacency = context.graph.adjacency(gradient.dtype)
        members = torch.stack([~types, types]).to(gradient.dtype)  # [2, nodes]
        by_weight = []
        by_feature = gradient * weights[IDENTITY]
        for into in (0, 1):
            spread = product(adjacency, (gradient * members[into, :, None]).contiguous())
            by_weight.append(members @ (spread * features).sum(1))
            by_feature.addcmul_(spread, (weights[2 * into : 2 * into + 2] @ members)[:, None])
        return torch.cat([*by_weight, (gradient * features).sum()[None]]), by_feature, None, None, None


class Metapaths(nn.Module):
    """H_c = D_c^-1/2 (P_c + I) D_c^-1/2 U for each channel c, where P_c = F_c1 F_c2 ... F_cK.

    Each factor F is a softmax mixture of A_NN, A_NA, A_AN, A_AA and I, and D_c holds the row sums of
    P_c + I. The factors are applied to U one at a time, last first, so the cost is linear in the edges.

    Shapes: U [nodes, width] and types [nodes] to one [nodes, width] per channel.
    """

    def __init__(self, channels: int, layers: int) -> None:
        super().__init__()
        # Channels that started equal would stay equal.
        self.logits = nn.Parameter(torch.randn(channels, layers, IDENTITY + 1))

    def forward(self, features: Tensor, graph: Graph, types: Tensor) -> list[Tensor]:
        outputs = []
        for chain in self._chains(graph, types):
            scale = chain.degree_scale()
            scaled = features * scale
            outputs.append(chain.apply(scaled).add_(scaled).mul_(scale))
        return outputs

    @torch.no_grad()
    def shares(
        self, graph: Graph, types: Tensor, nodes: Tensor | slice = slice(None)
    ) -> dict[tuple[str, ...], Tensor]:
        """How much of each node's propagation weight comes along each sequence of types: [nodes] each.

        A sequence starts at the node itself. A node's shares sum to 1, averaged over the channels.
        """
        chains = self._chains(graph, types)
        scale = torch.cat([chain.degree_scale() for chain in chains], 1)  # [nodes, channels]
        adjacency = graph.adjacency(scale.dtype)
        members = (~types[:, None], types[:, None])
        own: dict[tuple[int, ...], Tensor] = {(kind,): scale * members[kind] for kind in (0, 1)}
        carried = own
        for weights in self.logits.softmax(2).unbind(1)[::-1]:
            longer: dict[tuple[int, ...], Tensor] = defaultdict(lambda: torch.zeros_like(scale))
            for path, weight in carried.items():
                longer[path] += weight * weights[:, IDENTITY]
                spread = product(adjacency, weight)
                for into in (0, 1):
                    longer[(into, *path)] += spread * members[into] * weights[:, 2 * into + path[0]]
            carried = longer
        carried = {
            path: (weight + own[path] if path in own else weight)[nodes] for path, weight in carried.items()
        }
        total = torch.stack(list(carried.values())).sum(0)
        return {
            tuple(TYPE_NAMES[kind] for kind in path): (weight / total).mean(1)
            for path, weight in carried.items()
        }

    def _chains(self, graph: Graph, types: Tensor) -> list["_Chain"]:
        codes = types.int()
        relation = 2 * codes.index_select(0, graph.rows) + codes.index_select(0, graph.columns)
        return [_Chain(weights, relation, graph, types) for weights in self.logits.softmax(2)]


class _Chain:
    """One channel's product of factors."""

    def __init__(self, weights: Tensor, relation: Tensor, graph: Graph, types: Tensor) -> None:
        self.graph = graph
        self.types = types
        self.factors = [(layer, graph.matrix(layer.detach().index_select(0, relation))) for layer in weights]

    def apply(self, features: Tensor) -> Tensor:
        for weights, matrix in reversed(self.factors):
            features = _Factor.apply(weights, features, matrix, self.graph, self.types)  # type: ignore[no-untyped-call]
        return features

    def degree_scale(self) -> Tensor:
        """D^-1/2: [nodes, 1]."""
        return (self.apply(self.factors[0][0].new_ones(len(self.types), 1)) + 1).rsqrt()
