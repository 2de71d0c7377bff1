"""E-GraphSAGE (Lo et al., "E-GraphSAGE: A Graph Neural Network based Intrusion Detection System", 2022)."""

import torch
from torch import Tensor, nn

from .endpoints import Endpoints


class EdgeSage(nn.Module):
    """h_v <- relu(W [h_v || mean over v's edges of (h_u || e_uv)]), starting from h = 0.

    Shapes: E [edges, features] to [h_u || h_v], which is [edges, 2 * width].
    """

    def __init__(self, features: int, width: int, layers: int) -> None:
        super().__init__()
        self.first = nn.Linear(features, width)
        self.later = nn.ModuleList(nn.Linear(2 * width + features, width) for _ in range(layers - 1))

    def forward(self, edges: Tensor, graph: Endpoints) -> Tensor:
        source, destination = graph.ends
        incident = graph.mean(edges, edges)
        hidden = self.first(incident).relu_()
        for layer in self.later:
            neighbours = graph.mean(hidden.index_select(0, destination), hidden.index_select(0, source))
            hidden = layer(torch.cat([hidden, neighbours, incident], 1)).relu_()
        return torch.cat([hidden.index_select(0, source), hidden.index_select(0, destination)], 1)
