"""The training loop that every network shares, the baselines too."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count, islice
from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from . import metrics
from .examples import Examples
from .network import Architecture
from .scaler import Scaler
from .ticl import FlowArchitecture

_STEPS = (20, 100)  # in an epoch: little data is passed over several times, and much over several epochs
_GROUP_DROPOUT = 0.1
_LEAST_GAIN = 1e-4
_MOST_CHECKED = 200_000  # examples that are scored after each epoch


@dataclass(frozen=True)
class Recipe:
    architecture: Architecture = field(default_factory=Architecture)
    seed: int = 0
    epochs: int = 60  # at most
    patience: int = 8
    learning_rate: float = 0.003
    trees: bool = True
    whole_range: bool = False  # for the scaler: suits examples without freak values
    dropout: float = 0.1  # of the input features
    flow_architecture: FlowArchitecture = field(default_factory=FlowArchitecture)
    # Groups of feature columns that an input may lack. Each is hidden from a tenth of the windows at every
    # step, so that the network learns to do without it.
    optional: Sequence[Sequence[int]] = ()


@dataclass(frozen=True)
class Epoch:
    number: int
    loss: float
    average_precision: float


Progress = Callable[[Epoch], object]


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        yield


def shown(optional: Sequence[Sequence[int]], features: int, window: Tensor) -> Tensor:
    """A random mask [rows, features] that hides each optional group from a tenth of the windows."""
    groups = torch.zeros(len(optional), features, device=window.device)
    for row, columns in zip(groups, optional, strict=True):
        row[list(columns)] = 1
    draws = torch.rand(int(window[-1]) + 1, len(groups), device=window.device)
    return ((draws < _GROUP_DROPOUT).float() @ groups == 0)[window]


def fit_network(
    network: Any, scaler: Scaler, examples: Examples, recipe: Recipe, progress: Progress = lambda _: None
) -> tuple[int, int]:
    """Train until validation stops improving, and keep the best weights. Returns its epoch, and the last.

    The network is a module with `logits(features, graph)` and `loss(features, graph, labels, weights)`.
    """
    device, validation = scaler.gain.device, examples.validation
    checking, room = [], _MOST_CHECKED
    for pack in examples.packs(validation, shuffle=True):
        checking.append((scaler(examples.features[pack.rows].to(device)), pack.graph.to(device), pack.rows))
        if (room := room - len(pack.rows)) <= 0:
            break
    truth, worth = examples.truth(torch.cat([rows[validation[rows]] for _, _, rows in checking]))

    best, best_epoch, kept = -np.inf, 0, deepcopy(network.state_dict())
    for number, (average, loss) in enumerate(_epochs(network, scaler, examples, recipe), 1):
        with torch.no_grad():
            parts = [average.logits(x, graph).cpu()[validation[rows]] for x, graph, rows in checking]
        logits = torch.cat(parts).double()
        progress(Epoch(number, loss, metrics.average_precision(logits.numpy(), truth)))
        merit = metrics.merit(logits.sigmoid().numpy(), truth, worth)
        if merit > best + _LEAST_GAIN:
            best, best_epoch, kept = merit, number, deepcopy(average.state_dict())
        elif number - best_epoch >= recipe.patience:
            break
    network.load_state_dict(kept)
    network.eval()
    return best_epoch, number


def _epochs(network: Any, scaler: Scaler, examples: Examples, recipe: Recipe) -> Iterator[tuple[Any, float]]:
    """After each epoch: a running average of the network's weights, and the mean loss."""
    device = scaler.gain.device
    batches = [
        (scaler(examples.features[pack.rows].to(device)), pack.graph.to(device), pack.rows)
        for pack in examples.packs(examples.training, shuffle=True)
    ]
    weights = examples.weights(examples.training)
    weights = (weights * len(batches) / weights.sum()).to(device)
    targets = (examples.labels == 1).float().to(device)

    optimiser = torch.optim.AdamW(network.parameters(), recipe.learning_rate, weight_decay=0.01, fused=True)
    steps = min(len(batches) * ceil(_STEPS[0] / len(batches)), _STEPS[1])
    order = (index for _ in count() for index in torch.randperm(len(batches)).tolist())
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(1 - 1 / steps)).eval()  # type: ignore[no-untyped-call]
    for _ in range(recipe.epochs):
        total = torch.zeros((), device=device)
        for index in islice(order, steps):
            features, graph, rows = batches[index]
            if recipe.optional:
                features = features * shown(recipe.optional, features.shape[1], graph.window)
            features = nn.functional.dropout(features, recipe.dropout)
            loss = network.loss(features, graph, targets[rows], weights[rows])
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            average.update_parameters(network)
            total += loss.detach()
        yield average.module, float(total) / steps
