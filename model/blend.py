"""What the host model and the flow model share: a scaler, a network, boosted trees and a threshold."""

import logging
from collections.abc import Callable
from copy import deepcopy
from typing import Any, Self, TypeVar

import torch
from torch import Tensor, nn

from .errors import ModelError
from .forest import Forest
from .scaler import Scaler

log = logging.getLogger(__name__)

T = TypeVar("T")


def choose_device(name: str = "auto") -> torch.device:
    """CUDA when present, unless `name` says otherwise."""
    if name == "cuda" and not torch.cuda.is_available():
        raise ModelError("no CUDA device is available; use --device cpu")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def probabilities(logits: Tensor) -> Tensor:
    # In float32, every logit above 17 would tie at 1.
    return logits.double().sigmoid()


class Blend(nn.Module):
    """A score is a weighted mean of the network's probability and the trees', which err elsewhere."""

    network: Any
    tree_share: float
    sharpness = 1.0  # multiplies the network's logit

    def __init__(self, features: int, threshold: float) -> None:
        super().__init__()
        self.scaler = Scaler(features)
        self.trees: Forest | None = None
        self.threshold = threshold  # at or above which a score means an attack

    @property
    def device(self) -> torch.device:
        return self.scaler.gain.device

    def tree_input(self, scaled: Tensor, graph: Any, rows: Tensor) -> Tensor:
        """The trees' features for some rows: one or more blocks as wide as `scaled`."""
        raise NotImplementedError

    def blended(self, logits: Tensor, scaled: Tensor, graph: Any, rows: Tensor) -> Tensor:
        """Every row's score. Outside `rows` it is the network's alone."""
        scores = probabilities(logits if self.trees is None else logits * self.sharpness)
        if self.trees is not None and len(rows):
            second = probabilities(self.trees(self.tree_input(scaled, graph, rows)))
            scores[rows] = scores[rows].lerp(second, self.tree_share)
        return scores

    def wherever_it_fits(self, work: Callable[[Self], T]) -> T:
        """A graph that does not fit on the GPU is scored on the CPU."""
        try:
            return work(self)
        except torch.OutOfMemoryError:
            log.warning("a graph does not fit on %s, and is scored on the CPU", self.device)
        return work(deepcopy(self).cpu())
