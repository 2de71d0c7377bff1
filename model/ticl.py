"""TICL: E-GraphSAGE, trained with traffic interpolation and contrastive learning."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from .edge_sage import EdgeSage
from .endpoints import Endpoints
from .interpolation import edges_to_add, info_nce, interpolate
from .losses import cross_entropy

_NEW_WEIGHT = 0.1  # of the new edges' cross-entropy, beside the real edges'
_CONTRAST_WEIGHT = 0.02  # before the learnt factor


@dataclass(frozen=True)
class FlowArchitecture:
    width: int = 32
    layers: int = 2
    interpolation: bool = True
    interpolated: int | None = None  # new edges in a step; by default it follows from the imbalance
    contrast: bool = True


class Ticl(nn.Module):
    """Scores edges: E [edges, features] and a graph to one logit an edge.

    An edge's embedding is [h_u || h_v || e]. Without its own e, parallel flows would all get one score.
    """

    def __init__(self, features: int, architecture: FlowArchitecture) -> None:
        super().__init__()
        width = architecture.width
        self.architecture = architecture
        self.encode = nn.Sequential(
            nn.Linear(features, 2 * width),
            nn.ReLU(inplace=True),
            nn.Linear(2 * width, width),
            nn.ReLU(inplace=True),
        )
        self.sage = EdgeSage(width, width, architecture.layers)
        self.classify = nn.Sequential(nn.Linear(3 * width, width), nn.ReLU(inplace=True), nn.Linear(width, 1))
        # The contrastive loss L counts as exp(-s) L + s (Kendall et al., 2018), so its weight cannot vanish.
        self.log_variance = nn.Parameter(torch.zeros(()))

    def embed(self, features: Tensor, graph: Endpoints) -> Tensor:
        own = self.encode(features)
        return torch.cat([self.sage(own, graph), own], 1)

    def forward(self, features: Tensor, graph: Endpoints) -> Tensor:
        logits: Tensor = self.classify(self.embed(features, graph)).squeeze(1)
        return logits

    def logits(self, features: Tensor, graph: Endpoints) -> Tensor:
        return self.forward(features, graph)

    def loss(self, features: Tensor, graph: Endpoints, labels: Tensor, weights: Tensor) -> Tensor:
        """Unlabelled edges have weight 0. A batch with one class has nothing to interpolate between."""
        settings, embedding = self.architecture, self.embed(features, graph)
        loss = cross_entropy(self.classify(embedding).squeeze(1), labels, weights)
        attack, benign = (((labels == label) & (weights > 0)).nonzero().squeeze(1) for label in (1, 0))
        if not (len(attack) and len(benign) and (settings.interpolation or settings.contrast)):
            return loss
        count = settings.interpolated or edges_to_add(len(attack), len(benign))
        new, new_labels = interpolate(embedding, attack, benign, count, settings.interpolation)
        if settings.interpolation:
            logits = self.classify(new).squeeze(1)
            loss = loss + _NEW_WEIGHT * functional.binary_cross_entropy_with_logits(
                logits, new_labels.float()
            )
        if settings.contrast:
            contrast = info_nce(new, new_labels, embedding, attack, benign)
            loss = loss + _CONTRAST_WEIGHT * (contrast * (-self.log_variance).exp() + self.log_variance)
        return loss
