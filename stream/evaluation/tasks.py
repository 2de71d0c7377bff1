"""Divides labelled examples into training, validation and test, and hides the test's labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric.data import Data

from ...model.examples import Examples
from ...model.splits import VALIDATION_SHARE
from ..errors import FlowprismError

TRAINING, VALIDATION, TEST = range(3)
_CUTS = {"time": (0.5, 0.65), "random": (0.6, 0.7)}
_FEWEST = 2  # labels of each class that are kept, whatever the share


@dataclass(frozen=True)
class Task:
    level: str  # "node" or "flow"
    examples: Examples
    test: Tensor  # a mask of the test part
    counted: NDArray[np.bool_]  # among the test part: the labelled senders
    truth: NDArray[np.bool_]  # of those
    groups: NDArray[np.intp] | None = None  # where each begins, if the test's nodes are counted in groups


def divide(times: NDArray[np.int64], given: int, split: str, seed: int) -> NDArray[np.intp]:
    """Each example's part, by its window's time. The last `given` come from test files of their own."""
    times = times[: len(times) - given]
    distinct, rank = np.unique(times, return_inverse=True)
    place = (
        (rank + 0.5) / len(distinct) if split == "time" else np.random.default_rng(seed).random(len(times))
    )
    parts = np.searchsorted([1 - VALIDATION_SHARE] if given else _CUTS[split], place)
    return np.append(parts, np.full(given, TEST))


def make_task(
    level: str, windows: Sequence[Data], parts: NDArray[np.intp], seed: int, label_share: float = 1.0
) -> Task:
    labels = torch.cat([window.y for window in windows]).long()
    senders = torch.cat(
        [getattr(window, "sender", torch.ones(len(window.y), dtype=torch.bool)) for window in windows]
    )
    test = torch.from_numpy(parts == TEST)
    for name, part in (("test", test), ("training", ~test)):
        for label, words in ((1, "attack"), (0, "benign example")):
            if not (part & senders & (labels == label)).any():
                raise FlowprismError(
                    f"the {name} part has no labelled {words} among its {level}s. Evaluation needs both "
                    "classes on both sides: try a shorter --window, --split random or --test"
                )
    known = torch.where(test, -1, labels)
    random = np.random.default_rng([seed, 1])
    for label in (0, 1):
        rows = random.permutation(np.flatnonzero(senders & (known == label)))
        known[rows[max(round(label_share * len(rows)), _FEWEST) :]] = -1
    examples = Examples(windows, level == "flow", seed, known, torch.from_numpy(parts == VALIDATION))
    counted = (senders & (labels >= 0))[test].numpy()
    return Task(level, examples, test, counted, labels[test].numpy()[counted] == 1)
