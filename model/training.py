"""Fits a host model to labelled windows."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from math import ceil

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch_geometric.data import Batch, Data

from . import metrics
from .graph import Graph
from .host_model import HostModel, probabilities
from .losses import training_loss
from .network import Architecture, PseudoMetapathNet
from .splits import split

_BATCH_NODES = 4096
_LEAST_STEPS = 20  # in an epoch: a small data set is passed over several times
_MOST_POSITIVE_WEIGHT = 30.0
_CROWD = 10  # attackers in a window, past which each counts for less
_GROUP_DROPOUT = 0.1
_LEAST_GAIN = 1e-4


@dataclass(frozen=True)
class Recipe:
    architecture: Architecture = field(default_factory=Architecture)
    seed: int = 0
    epochs: int = 60  # at most
    patience: int = 10
    learning_rate: float = 0.003


@dataclass(frozen=True)
class Epoch:
    number: int
    loss: float
    average_precision: float


@dataclass(frozen=True)
class Report:
    epochs: int
    best_epoch: int
    attackers: int  # labelled host-windows
    benign: int
    validated_on: str
    average_precision: float
    f1: float


@dataclass(frozen=True)
class _Batch:
    features: Tensor
    graph: Graph
    nodes: Tensor  # positions among all windows' nodes


def train(
    windows: Sequence[Data],
    recipe: Recipe,
    device: torch.device,
    optional: Sequence[Sequence[int]] = (),
    progress: Callable[[Epoch], object] = lambda _: None,
) -> tuple[HostModel, Report]:
    """Train on windows in time order.

    Each has `x` (raw features, NaN where absent), `edge_index`, `y` (1, 0 or -1 for unlabelled) and
    optionally `sender`, which marks the nodes that could be attackers. Only those are validated on.

    `optional` lists groups of feature columns that an input may lack. Each is hidden from a tenth of the
    windows at every step, so that the model learns to do without it.
    """
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(recipe.seed)
        labels = torch.cat([window.y for window in windows]).long()
        senders = torch.cat([getattr(window, "sender", window.y >= 0) for window in windows])
        training, validation, how = split(labels, senders, [window.num_nodes for window in windows])
        model = HostModel(windows[0].num_features, recipe.architecture)
        model.scaler.fit(
            torch.cat([window.x for window in windows])[training], (senders & (labels == 0))[training]
        )
        model.to(device)
        learning = list(_batches(windows, training, model))
        checking = list(_batches(windows, validation, model))
        checked = torch.cat([batch.nodes[validation[batch.nodes]] for batch in checking])
        worth = torch.cat([_worth(window.y) for window in windows])
        truth, counts = labels[checked].numpy() == 1, worth[checked].double().numpy()

        @torch.no_grad()
        def validate(network: PseudoMetapathNet) -> Tensor:
            parts = [network(b.features, b.graph).logits.cpu()[validation[b.nodes]] for b in checking]
            return torch.cat(parts).double()

        best, best_epoch, kept = -np.inf, 0, deepcopy(model.network.state_dict())
        epochs = _epochs(model, learning, labels == 1, worth * training, recipe, optional)
        for number, (network, loss) in enumerate(epochs, 1):
            logits = validate(network)
            progress(Epoch(number, loss, metrics.average_precision(logits.numpy(), truth)))
            # The ranking is often perfect long before the classes are well apart.
            merit = metrics.average_precision(logits.numpy(), truth, counts)
            merit -= float(np.average((probabilities(logits) - truth) ** 2, weights=counts))
            if merit > best + _LEAST_GAIN:
                best, best_epoch, kept = merit, number, deepcopy(network.state_dict())
            elif number - best_epoch >= recipe.patience:
                break

    model.network.load_state_dict(kept)
    logits = validate(model.network)
    model.threshold = metrics.best_threshold(probabilities(logits), truth, counts)
    return model, Report(
        epochs=number,
        best_epoch=best_epoch,
        attackers=int((labels == 1).sum()),
        benign=int((labels == 0).sum()),
        validated_on=how,
        average_precision=metrics.average_precision(logits.numpy(), truth),
        f1=metrics.f1(probabilities(logits) >= model.threshold, truth),
    )


def _worth(labels: Tensor) -> Tensor:
    """What each of a window's nodes counts for. A flood's thousands of sources must not outweigh all else."""
    return torch.where(labels == 1, (_CROWD / (labels == 1).sum()).clamp(max=1).sqrt(), 1.0)


def _batches(windows: Sequence[Data], wanted: Tensor, model: HostModel) -> Iterator[_Batch]:
    """The windows that hold a wanted node, shuffled and packed side by side."""
    nodes = torch.split(torch.arange(len(wanted)), [window.num_nodes for window in windows])
    order = [index for index in torch.randperm(len(windows)).tolist() if wanted[nodes[index]].any()]
    filled = np.cumsum([len(nodes[index]) for index in order]) // _BATCH_NODES
    for members in np.split(np.array(order), np.flatnonzero(np.diff(filled)) + 1):
        batch = Batch.from_data_list([windows[index] for index in members])
        yield _Batch(
            model.scaler(batch.x.float().to(model.device)),
            Graph.from_data(batch).to(model.device),
            torch.cat([nodes[index] for index in members]),
        )


def _epochs(
    model: HostModel,
    batches: list[_Batch],
    positive: Tensor,
    worth: Tensor,
    recipe: Recipe,
    optional: Sequence[Sequence[int]],
) -> Iterator[tuple[PseudoMetapathNet, float]]:
    """After each epoch: a running average of the network's weights, and the mean loss."""
    imbalance = float(worth[~positive].sum() / worth[positive].sum())
    weights = worth * torch.where(positive, min(imbalance**0.5, _MOST_POSITIVE_WEIGHT), 1.0)
    weights = (weights * len(batches) / weights.sum()).to(model.device)
    targets = positive.float().to(model.device)
    groups = torch.zeros(len(optional), len(model.scaler.gain), device=model.device)
    for row, columns in zip(groups, optional, strict=True):
        row[list(columns)] = 1

    network = model.network
    optimiser = torch.optim.AdamW(network.parameters(), recipe.learning_rate, weight_decay=0.01, fused=True)
    steps = len(batches) * ceil(_LEAST_STEPS / len(batches))
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(1 - 1 / steps))  # type: ignore[no-untyped-call]
    for _ in range(recipe.epochs):
        total = torch.zeros((), device=model.device)
        for step in torch.randperm(steps).tolist():
            batch = batches[step % len(batches)]
            draws = torch.rand(int(batch.graph.window[-1]) + 1, len(groups), device=model.device)
            shown = (draws < _GROUP_DROPOUT).float() @ groups == 0
            output = network(batch.features * shown[batch.graph.window], batch.graph)
            loss = training_loss(output, targets[batch.nodes], weights[batch.nodes])
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            average.update_parameters(network)
            total += loss.detach()
        assert isinstance(average.module, PseudoMetapathNet)
        yield average.module, float(total) / steps
