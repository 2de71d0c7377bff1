"""Turns graphs into training windows, and training windows into a model file."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data

from ..model import file
from ..model.card import Card
from ..model.host_model import choose_device
from ..model.training import Epoch, Recipe, Report, train
from .errors import FlowprismError
from .settings import Windowing
from .windows.graphs import Graphs
from .windows.vocabulary import NAMES, optional_groups

MOST_NODES = 20_000_000  # host-windows, about 1 KB each while training


def to_data(graphs: Graphs) -> Iterator[Data]:
    """One PyG graph a window."""
    features = torch.from_numpy(np.ascontiguousarray(graphs.features.T))
    labels, senders = torch.from_numpy(graphs.labels), torch.from_numpy(graphs.senders)
    rows = np.arange(len(labels)).repeat(np.diff(graphs.row_starts))
    edges = torch.from_numpy(np.stack([rows, graphs.columns]))
    for time, (start, stop) in zip(graphs.starts.tolist(), pairwise(graphs.first_node.tolist()), strict=True):
        yield Data(
            x=features[start:stop],
            edge_index=edges[:, graphs.row_starts[start] : graphs.row_starts[stop]] - start,
            y=labels[start:stop],
            sender=senders[start:stop],
            time=time,
        )


def training_windows(graphs: Iterable[Graphs]) -> list[Data]:
    """Every site's windows, in time order."""
    windows: list[Data] = []
    nodes = 0
    for part in graphs:
        nodes += len(part.addresses)
        if nodes > MOST_NODES:
            raise FlowprismError(
                f"the windows hold more than {MOST_NODES:,} hosts in all, the limit for training; "
                "train on a shorter capture, or with a longer step"
            )
        windows += to_data(part)
    if not windows:
        raise FlowprismError("there are no flows to train on")
    return sorted(windows, key=lambda window: window.time)


def fit(
    windows: list[Data],
    windowing: Windowing,
    recipe: Recipe,
    out: Path,
    device: str = "auto",
    progress: Callable[[Epoch], object] = lambda _: None,
) -> tuple[Card, Report]:
    model, report = train(windows, recipe, choose_device(device), list(optional_groups().values()), progress)
    return file.save(model, out, NAMES, windowing.window, windowing.step, windowing.window_records), report
