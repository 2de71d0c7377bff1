"""Rounds as graphs to learn from."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric.data import Data

from .features import CHANGE, EXCESS, IN, OUT
from .rounds import Rounds


def device_labels(rounds: Rounds) -> NDArray[np.int8]:
    """Data sets mark every device during a failure. Where some have left their baseline, only those count.

    Beside a change of power, a change of quality alone is left unlabelled: it lags by a reading or two.
    """
    marks, off = rounds.marks.reshape(len(rounds.starts), -1), np.abs(rounds.features[EXCESS]) > 1
    marks = np.where(round_labels(rounds)[:, None] == 0, np.minimum(marks, 0), marks)
    moved, power = (own.any(0).reshape(marks.shape) & (marks == 1) for own in (off, off[[IN, OUT]]))
    labels = np.where((marks == 1) & ~moved & moved.any(1, keepdims=True), 0, marks)
    return np.where(moved & ~power & power.any(1, keepdims=True), -1, labels).astype(np.int8).ravel()


def round_labels(rounds: Rounds) -> NDArray[np.int8]:
    """Devices are read one after another, so their labels differ as a failure begins and ends.

    A round takes the label of the device whose input has moved most, in it or next to it. Failing that it
    takes the label of the one that is furthest off its baseline, or else of most.
    """
    marks, excess = (
        rounds.marks.reshape(len(rounds.starts), -1),
        np.nan_to_num(np.abs(rounds.features[EXCESS])),
    )
    anything = (excess.max(0) * (excess.max(0) > 1)).reshape(marks.shape)
    power = np.pad(
        (np.nan_to_num(np.abs(rounds.features[CHANGE][IN])) * (excess[IN] > 1)).reshape(marks.shape),
        [(1, 1), (0, 0)],
    )
    labels = np.sort(marks, 1)[:, (marks.shape[1] - 1) // 2]
    for moved in (anything, power[:-2] + power[2:], power[1:-1]):
        labels = np.where(moved.any(1), marks[np.arange(len(marks)), moved.argmax(1)], labels)
    return labels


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
