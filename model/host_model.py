"""A trained host model: raw features in, probabilities out."""

import logging
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from .errors import ModelError
from .graph import Graph
from .network import Architecture, Output, PseudoMetapathNet
from .scaler import Scaler

log = logging.getLogger(__name__)


def choose_device(name: str = "auto") -> torch.device:
    """CUDA when present, unless `name` says otherwise."""
    if name == "cuda" and not torch.cuda.is_available():
        raise ModelError("no CUDA device is available; use --device cpu")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def probabilities(logits: Tensor) -> NDArray[np.float64]:
    # In float32, every logit above 17 would tie at 1.
    return logits.double().sigmoid().cpu().numpy()


@dataclass(frozen=True)
class Scored:
    """The scores of a graph's nodes, with what is needed to explain them."""

    scores: NDArray[np.float64]
    model: "HostModel"
    graph: Graph
    types: Tensor

    def metapaths(self, nodes: NDArray[np.intp]) -> dict[tuple[str, ...], list[float]]:
        """For each sequence of pseudo-types, the share of each given node's weight that it carried."""
        shares = self.model.network.metapaths.shares(self.graph, self.types)
        index = torch.tensor(nodes, device=self.types.device)
        return {path: share[index].tolist() for path, share in shares.items()}


class HostModel(nn.Module):
    """The scaler, the network and the threshold at or above which a host counts as attacking."""

    def __init__(self, features: int, architecture: Architecture, threshold: float = 0.5) -> None:
        super().__init__()
        self.scaler = Scaler(features)
        self.network = PseudoMetapathNet(features, architecture)
        self.threshold = threshold

    @property
    def device(self) -> torch.device:
        return self.scaler.gain.device

    def forward(self, features: Tensor, graph: Graph) -> Output:
        output: Output = self.network(self.scaler(features), graph)
        return output

    @torch.inference_mode()
    def score(self, features: Tensor, graph: Graph) -> Scored:
        """A graph that does not fit on the GPU is scored on the CPU."""
        try:
            return self._score(features, graph)
        except torch.OutOfMemoryError:
            log.warning(
                "a graph of %d nodes does not fit on %s, and is scored on the CPU", len(features), self.device
            )
        return deepcopy(self).cpu()._score(features, graph)

    def _score(self, features: Tensor, graph: Graph) -> Scored:
        graph = graph.to(self.device)
        output = self(features.to(self.device), graph)
        return Scored(probabilities(output.logits), self, graph, output.types)

    @torch.inference_mode()
    def deviations(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        """How far each feature lies above a typical benign sender's, in standard deviations."""
        values = torch.tensor(features, device=self.device)
        distance: Tensor = (self.scaler(values) - self.scaler(self.scaler.typical)) * ~values.isnan()
        return distance.cpu().numpy()
