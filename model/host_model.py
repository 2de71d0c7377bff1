"""A trained node model: raw features in, probabilities out. Its nodes are hosts, or a table's records."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .blend import Blend, probabilities
from .graph import Graph, product
from .likenesses import Likenesses
from .network import Architecture, Output, PseudoMetapathNet

# In a window of more nodes than this, the trees are asked only where the network has at least that doubt.
LARGE, DOUBT = 20_000, 0.001
HARMLESS = 0.01  # the most that a node scores if it is like those that analysts have cleared


@dataclass(frozen=True)
class Scored:
    """The scores of a graph's nodes, with what is needed to explain them."""

    scores: NDArray[np.float64]
    model: "HostModel"
    graph: Graph
    types: Tensor

    def metapaths(self, nodes: NDArray[np.intp]) -> dict[tuple[str, ...], list[float]]:
        """For each sequence of pseudo-types, the share of each given node's weight that it carried."""
        index = torch.tensor(nodes, device=self.types.device)
        shares = self.model.network.metapaths.shares(self.graph, self.types, index)
        return {path: share.tolist() for path, share in shares.items()}


def with_neighbours(features: Tensor, graph: Graph, rows: Tensor) -> Tensor:
    """The rows' own features, the mean of their neighbours', and the mean of those means."""
    mean = graph.matrix(graph.degrees.to(features.dtype).reciprocal().index_select(0, graph.rows))
    one_hop = product(mean, features.contiguous())
    return torch.cat([features[rows], one_hop[rows], product(mean, one_hop)[rows]], 1)


class HostModel(Blend):
    """PseudoMetapathNet, with trees on each node's own and its neighbours' features."""

    network: PseudoMetapathNet
    sharpness = 3.0  # among the nodes that the network clears, the trees rank better

    def __init__(self, features: int, architecture: Architecture, threshold: float = 0.5) -> None:
        super().__init__(features, threshold)
        self.network = PseudoMetapathNet(features, architecture)
        self.tree_share = architecture.tree_share
        self.likenesses: Likenesses | None = None

    def tree_input(self, scaled: Tensor, graph: Graph, rows: Tensor) -> Tensor:
        return with_neighbours(scaled, graph, rows)

    def forward(self, features: Tensor, graph: Graph) -> tuple[Tensor, Output]:
        scaled = self.scaler(features)
        output = self.network.forward(scaled, graph)
        asked = (probabilities(output.logits) >= DOUBT) | (torch.bincount(graph.window) <= LARGE)[
            graph.window
        ]
        scores = self.blended(output.logits, scaled, graph, asked.nonzero().squeeze(1))
        if self.likenesses is not None:
            rows = (scores > HARMLESS).nonzero().squeeze(1)
            scores[rows[self.likenesses(scaled[rows]).any(1)]] = HARMLESS
        return scores, output

    @torch.inference_mode()
    def score(self, features: Tensor, graph: Graph) -> Scored:
        def on(model: HostModel) -> Scored:
            there = graph.to(model.device)
            scores, output = model(features.to(model.device), there)
            return Scored(scores.cpu().numpy(), model, there, output.types)

        return self.wherever_it_fits(on)

    def scores(self, features: Tensor, graph: Graph) -> NDArray[np.float64]:
        return self.score(features, graph).scores

    @torch.inference_mode()
    def deviations(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        """How far each feature lies above a typical benign sender's, in standard deviations."""
        values = torch.tensor(features, device=self.device)
        distance: Tensor = (self.scaler(values) - self.scaler(self.scaler.typical)) * ~values.isnan()
        return distance.cpu().numpy()
