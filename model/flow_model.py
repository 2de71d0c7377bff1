"""A trained edge model: raw features in, probabilities out."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .blend import Blend
from .endpoints import Endpoints
from .ticl import FlowArchitecture, Ticl


class FlowModel(Blend):
    """TICL, with trees on the same features."""

    network: Ticl
    tree_share = 0.7

    def __init__(self, features: int, architecture: FlowArchitecture, threshold: float = 0.5) -> None:
        super().__init__(features, threshold)
        self.network = Ticl(features, architecture)

    def tree_input(self, scaled: Tensor, graph: Endpoints, rows: Tensor) -> Tensor:
        return scaled[rows]

    def forward(self, features: Tensor, graph: Endpoints, rows: Tensor) -> Tensor:
        scaled = self.scaler(features)
        return self.blended(self.network(scaled, graph), scaled, graph, rows)[rows]

    @torch.inference_mode()
    def scores(self, features: Tensor, graph: Endpoints, rows: Tensor | None = None) -> NDArray[np.float64]:
        """Of the given edges, or of all."""
        wanted = torch.arange(len(features)) if rows is None else rows

        def on(model: FlowModel) -> Tensor:
            return model.forward(features.to(model.device), graph.to(model.device), wanted.to(model.device))

        return self.wherever_it_fits(on).cpu().numpy()
