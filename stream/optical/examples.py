"""Rounds as graphs to learn from."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric.data import Data

from .features import CHANGE, EXCESS, IN
from .rounds import Rounds


def device_labels(rounds: Rounds) -> NDArray[np.int8]:
    """Data sets mark every device during a failure. Where some have left their baseline, only those count."""
    marks = rounds.marks.reshape(len(rounds.starts), -1)
    moved = (np.abs(rounds.features[EXCESS]) > 1).any(0).reshape(marks.shape)
    return (
        np.where((marks == 1) & ~moved & (moved & (marks == 1)).any(1, keepdims=True), 0, marks)
        .astype(np.int8)
        .ravel()
    )


def round_labels(rounds: Rounds) -> NDArray[np.int8]:
    """Devices are read one after another, so a round takes the label of the one whose input has moved most.

    Where none has left its baseline, it takes the label of most.
    """
    marks = rounds.marks.reshape(len(rounds.starts), -1)
    off = np.abs(rounds.features[EXCESS][IN]) > 1
    change = (np.nan_to_num(np.abs(rounds.features[CHANGE][IN])) * off).reshape(marks.shape)
    usual = np.sort(marks, 1)[:, (marks.shape[1] - 1) // 2]
    return np.where(change.any(1), marks[np.arange(len(marks)), change.argmax(1)], usual)


def device_graphs(rounds: Rounds) -> Iterator[Data]:
    """One a round."""
    features, labels = (
        torch.from_numpy(np.ascontiguousarray(rounds.features.T)),
        torch.from_numpy(device_labels(rounds)),
    )
    fibres = torch.from_numpy(rounds.fibres)
    for index, time in enumerate(rounds.starts.tolist()):
        own = rounds.of_round(index)
        yield Data(x=features[own], edge_index=fibres, y=labels[own], time=time)


def failure_parts(graphs: Sequence[Data], shares: Sequence[float]) -> Tensor:
    """Each node's part, where time is cut after the given shares of the rounds with a failure."""
    times = np.array([graph.time for graph in graphs])
    failing = times[[bool((graph.y == 1).any()) for graph in graphs]]
    cuts = np.quantile(failing, shares) if len(failing) else failing
    return torch.from_numpy(np.searchsorted(cuts, times).repeat([len(graph.y) for graph in graphs]))
