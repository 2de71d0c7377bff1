"""Fits a model to labelled windows: the scaler, the network, the trees and then the threshold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from . import boosting, metrics
from .blend import Blend
from .examples import Examples
from .fitting import Progress, Recipe, fit_network, seeded, shown
from .flow_model import FlowModel
from .forest import Forest
from .host_model import HostModel
from .scaler import Scaler

__all__ = ["Recipe", "Report", "train", "train_edges"]

CPU = torch.device("cpu")


@dataclass(frozen=True)
class Report:
    epochs: int
    best_epoch: int
    attacks: int  # labelled examples
    benign: int
    validated_on: str
    average_precision: float
    f1: float


def train(
    windows: Sequence[Data] | Examples,
    recipe: Recipe,
    device: torch.device = CPU,
    progress: Progress = lambda _: None,
) -> tuple[HostModel, Report]:
    """Train PseudoMetapathNet and its trees on the nodes of windows. `Examples` says what a window holds."""
    examples = windows if isinstance(windows, Examples) else Examples(windows, seed=recipe.seed)
    with seeded(recipe.seed, device):
        model = HostModel(examples.features.shape[1], recipe.architecture)
        return model, _fit(model, examples, recipe, device, progress)


def train_edges(
    windows: Sequence[Data] | Examples,
    recipe: Recipe,
    device: torch.device = CPU,
    progress: Progress = lambda _: None,
) -> tuple[FlowModel, Report]:
    """Train TICL and its trees on the edges of windows."""
    examples = windows if isinstance(windows, Examples) else Examples(windows, True, recipe.seed)
    with seeded(recipe.seed, device):
        model = FlowModel(examples.features.shape[1], recipe.flow_architecture)
        return model, _fit(model, examples, recipe, device, progress)


def fit_scaler(scaler: Scaler, examples: Examples, whole_range: bool = False) -> Scaler:
    rows = examples.training.nonzero().squeeze(1)
    rows = rows[:: len(rows) // 200_000 + 1]
    scaler.fit(examples.features[rows], (examples.senders & (examples.labels == 0))[rows], whole_range)
    return scaler


def collect(examples: Examples, wanted: Tensor, of: Callable[[Tensor, Any, Tensor], Any]) -> Tensor:
    """`of(features, graph, rows)` for the wanted examples, in their order. It is given whole windows."""
    parts = [
        torch.as_tensor(of(examples.features[pack.rows], pack.graph, wanted[pack.rows].nonzero().squeeze(1)))
        for pack in examples.packs(wanted)
    ]
    return torch.cat(parts)


def predict(model: HostModel | FlowModel, examples: Examples, wanted: Tensor) -> metrics.Scores:
    return collect(examples, wanted, lambda x, graph, rows: model.scores(x, graph)[rows.numpy()]).numpy()


def _fit(
    model: HostModel | FlowModel, examples: Examples, recipe: Recipe, device: torch.device, progress: Progress
) -> Report:
    fit_scaler(model.scaler, examples, recipe.whole_range)
    model.trees, final_trees = (
        _trees(model, examples, used, recipe) if recipe.trees else None
        for used in (examples.training, examples.training | examples.validation)
    )
    model.to(device)
    best_epoch, epochs = fit_network(model.network, model.scaler, examples, recipe, progress)

    truth, worth = examples.truth(examples.validation)
    scores = predict(model, examples, examples.validation)
    model.threshold = metrics.best_threshold(scores, truth, worth)
    # With all else settled, the trees can learn from the validation examples too, which are the latest.
    model.trees = final_trees
    model.to(device)
    return Report(
        epochs=epochs,
        best_epoch=best_epoch,
        attacks=int(np.count_nonzero(examples.labels == 1)),
        benign=int(np.count_nonzero(examples.labels == 0)),
        validated_on=examples.validated_on,
        average_precision=metrics.average_precision(scores, truth),
        f1=metrics.f1(scores >= model.threshold, truth),
    )


def _trees(model: Blend, examples: Examples, used: Tensor, recipe: Recipe) -> Forest:
    if not examples.senders.all():  # a few of those that sent nothing are enough to show that such are benign
        used = used & (examples.senders | (torch.rand(len(used)) < 0.02))
    chosen, stands_for = boosting.at_most(examples.labels, used)
    features = collect(
        examples, chosen, lambda x, graph, rows: model.tree_input(model.scaler(x), graph, rows)
    )
    labels, weights = examples.labels[chosen], (examples.weights(used) * stands_for)[chosen]
    if recipe.optional:  # some rows come again with fields hidden, and count for little
        again, width = torch.randperm(len(labels))[: len(labels) // 4 + 1], examples.features.shape[1]
        mask = shown(recipe.optional, width, torch.arange(len(again))).repeat(1, features.shape[1] // width)
        features = torch.cat([features, features[again] * mask])
        labels, weights = torch.cat([labels, labels[again]]), torch.cat([weights, weights[again] / 4])
    return boosting.grow(features, labels, weights, recipe.seed)
