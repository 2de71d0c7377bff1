"""PseudoMetapathNet's weights in two other forms: on PyG's gather and scatter, and as the paper writes it."""

import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import degree

from flowprism.model.network import Output, PseudoMetapathNet
from flowprism.model.pseudo_types import pseudo_types


class _WeightedSum(MessagePassing):
    def forward(self, x: Tensor, edge_index: Tensor, weight: Tensor) -> Tensor:
        return self.propagate(edge_index, x=x, weight=weight)

    def message(self, x_j: Tensor, weight: Tensor) -> Tensor:
        return weight[:, None] * x_j


_sum = _WeightedSum("add")


class GatherScatter(PseudoMetapathNet):
    """Its graph is an `edge_index` of one window, with both directions of each edge."""

    def forward(self, features: Tensor, edges: Tensor) -> Output:
        own, scale = self.encode(features), degree(edges[1], len(features)).rsqrt()
        weight, powers = scale[edges[0]] * scale[edges[1]], [own]
        for _ in range(self.architecture.order):
            powers.append(_sum(powers[-1], edges, weight))
        bands = [
            sum(c * power for c, power in zip(row, powers, strict=True)) for row in self.wavelets.coefficients
        ]
        embedding = self.normalise(self.wavelets.mix(torch.cat(bands, 1))).relu()
        type_logits, settings = self.type_head(embedding).squeeze(1), self.architecture
        types = pseudo_types(type_logits, edges.new_zeros(len(features)), settings.cutoff, settings.adaptive)
        narrowed = self.narrow(torch.cat([embedding, features], 1))
        relation = 2 * types[edges[1]] + types[edges[0]]
        channels = [
            self.channel(w, narrowed, edges, relation).relu() for w in self.metapaths.logits.softmax(2)
        ]
        combined = self.combine(torch.cat([*channels, embedding, own], 1)).relu()
        return Output(self.classify(combined).squeeze(1), type_logits, types, embedding)

    def channel(self, layers: Tensor, x: Tensor, edges: Tensor, relation: Tensor) -> Tensor:
        factors = [(weights.index_select(0, relation), weights[4]) for weights in layers.flip(0)]

        def paths(start: Tensor) -> Tensor:
            walked = start
            for on_edges, on_self in factors:
                walked = _sum(walked, edges, on_edges) + on_self * walked
            return walked + start

        scale = paths(x.new_ones(len(x), 1)).rsqrt()
        return paths(x * scale) * scale


class Literal(GatherScatter):
    """The metapaths' matrix is made, as a product of dense mixtures of the five candidates."""

    def channel(self, layers: Tensor, x: Tensor, edges: Tensor, relation: Tensor) -> Tensor:
        candidates = x.new_zeros(5, len(x), len(x))
        candidates[relation, edges[1], edges[0]] = 1
        candidates[4].fill_diagonal_(1)
        paths, *others = torch.einsum("kr,rij->kij", layers, candidates)
        for factor in others:
            paths = paths @ factor
        paths = paths + candidates[4]
        scale = paths.sum(1, keepdim=True).rsqrt()
        return paths @ (x * scale) * scale
