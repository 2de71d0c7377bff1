"""PseudoMetapathNet: wavelets, pseudo-types and metapaths, put together."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .graph import Graph
from .losses import cross_entropy, margin_loss
from .metapaths import Metapaths
from .pseudo_types import pseudo_types
from .wavelets import BetaWavelets

_PAIRS = 1024
_TYPE_WEIGHT = 0.5


@dataclass(frozen=True)
class Architecture:
    width: int = 32
    order: int = 2  # of the wavelets; 0 leaves them out
    channels: int = 2  # of metapaths; 0 leaves them out
    layers: int = 2  # the longest metapath, in edges
    cutoff: float = 0.5
    adaptive: bool = True  # move the cutoff to fit each window
    margin_weight: float = 0.05  # of the auxiliary loss
    tree_share: float = 0.35  # of a blended score: the network holds up better as traffic changes


class Output(NamedTuple):
    logits: Tensor  # [nodes]
    type_logits: Tensor  # [nodes]: the first opinion, from which the types come
    types: Tensor  # [nodes]: True for Anomaly
    embedding: Tensor  # [nodes, width]: Z


class PseudoMetapathNet(nn.Module):
    """Scores nodes: X [nodes, features] and a graph to one logit a node.

    Two additions to the paper keep a hub's own behaviour from drowning in its neighbours': Z is
    layer-normalised, and the classifier sees Z and the node's own encoding beside the channels.
    """

    def __init__(self, features: int, architecture: Architecture) -> None:
        super().__init__()
        width = architecture.width
        self.architecture = architecture
        self.encode = nn.Sequential(
            nn.Linear(features, 2 * width),
            nn.ReLU(inplace=True),
            nn.Linear(2 * width, width),
            nn.ReLU(inplace=True),
        )
        self.wavelets = BetaWavelets(width, architecture.order)
        self.normalise = nn.LayerNorm(width)
        self.type_head = nn.Linear(width, 1)
        self.narrow = nn.Linear(width + features, width, bias=False)
        self.metapaths = Metapaths(architecture.channels, architecture.layers)
        self.combine = nn.Linear((architecture.channels + 2) * width, width)
        self.classify = nn.Linear(width, 1)

    def forward(self, features: Tensor, graph: Graph) -> Output:
        own = self.encode(features)
        embedding = self.normalise(self.wavelets(own, graph)).relu()
        type_logits = self.type_head(embedding).squeeze(1)
        types = pseudo_types(type_logits, graph.window, self.architecture.cutoff, self.architecture.adaptive)
        channels = self.metapaths(_on_parts(self.narrow, [embedding, features]), graph, types)
        combined = _on_parts(self.combine, [*(channel.relu_() for channel in channels), embedding, own])
        return Output(self.classify(combined.relu_()).squeeze(1), type_logits, types, embedding)

    def logits(self, features: Tensor, graph: Graph) -> Tensor:
        return self.forward(features, graph).logits

    def loss(self, features: Tensor, graph: Graph, labels: Tensor, weights: Tensor) -> Tensor:
        """The typing head needs a loss of its own, as the cutoff passes no gradient."""
        output = self.forward(features, graph)
        pairs = torch.randint(len(labels), (2, _PAIRS), device=labels.device)
        return (
            cross_entropy(output.logits, labels, weights)
            + _TYPE_WEIGHT * cross_entropy(output.type_logits, labels, weights)
            + self.architecture.margin_weight * margin_loss(output.embedding, output.types, pairs)
        )


def _on_parts(layer: nn.Linear, parts: list[Tensor]) -> Tensor:
    """`layer(cat(parts))`, without the copy."""
    weights = torch.split(layer.weight.T, [part.shape[1] for part in parts])
    result = torch.nn.functional.linear(parts[0], weights[0].T, layer.bias)
    for part, weight in zip(parts[1:], weights[1:], strict=True):
        result = result.addmm_(part, weight)
    return result
