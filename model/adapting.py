"""Moves a trained model a little: the network's weights, and the values in the trees' leaves."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric.data import Data

from .examples import packs
from .fitting import seeded
from .graph import Graph
from .host_model import HostModel
from .losses import cross_entropy

_STEPS = 240
_LEARNING_RATE = 0.001


class Windows:
    """Graphs with `x` and `edge_index`, packed once for any number of models."""

    def __init__(self, graphs: Sequence[Data]) -> None:
        self.features = torch.cat([graph.x for graph in graphs])
        self.packs = list(packs(graphs, [graph.num_nodes for graph in graphs], range(len(graphs))))

    def scores(self, model: HostModel) -> NDArray[np.float64]:
        return np.concatenate([model.scores(self.features[pack.rows], pack.graph) for pack in self.packs])  # type: ignore[arg-type]


@dataclass(frozen=True)
class Lesson:
    windows: Windows
    targets: NDArray[np.float64]  # for each node 1, 0, or NaN to keep what the model now says
    weights: NDArray[np.float64]


def adapt(model: HostModel, lessons: Sequence[Lesson], seed: int) -> HostModel:
    """A copy whose network and trees have each learnt the lessons. Every step draws from all of them."""
    original, model, device = model, deepcopy(model), model.device
    parameters = [*model.network.parameters(), *([model.trees.value.requires_grad_()] if model.trees else [])]
    optimiser = torch.optim.Adam(parameters, _LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, _STEPS)

    @cache
    def batch(number: int, index: int) -> tuple[Callable[[HostModel], Tensor], Tensor, Tensor]:
        lesson, pack = lessons[number], lessons[number].windows.packs[index]
        rows = np.flatnonzero(lesson.weights[pack.rows])
        scaled, graph = model.scaler(lesson.windows.features[pack.rows].to(device)), pack.graph.to(device)
        assert isinstance(graph, Graph)
        asked = torch.tensor(rows, device=device)
        reached = model.trees.reached(model.tree_input(scaled, graph, asked)) if model.trees else None

        def logits(of: HostModel) -> Tensor:
            own = [of.network.logits(scaled, graph)[asked]]
            return torch.stack(
                [*own, of.trees.value.gather(1, reached).sum(0)] if of.trees and reached is not None else own
            )

        target, weight = (
            torch.tensor(c[pack.rows][rows], device=device).float() for c in (lesson.targets, lesson.weights)
        )
        with torch.no_grad():
            return logits, torch.where(target.isnan(), logits(original).sigmoid(), target), weight

    # A pack is drawn by its weight, so that the few with verdicts come often.
    masses = [
        torch.tensor([lesson.weights[pack.rows].sum() for pack in lesson.windows.packs]) for lesson in lessons
    ]
    with seeded(seed, device):
        for _ in range(_STEPS):
            optimiser.zero_grad()
            for number, mass in enumerate(masses):
                if mass.any():
                    drawn = int(torch.multinomial(mass, 1))
                    logits, target, weight = batch(number, drawn)
                    loss = cross_entropy(logits(model), target, weight * (mass.sum() / mass[drawn]).item())
                    loss.backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            optimiser.step()
            schedule.step()
    if model.trees:
        model.trees.value.requires_grad_(False)
    return model
