"""Labelled windows, as training sees them. An example is a node or an edge."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from .endpoints import Endpoints
from .graph import Graph
from .metrics import Labels, Scores
from .splits import split

_BATCH = 4096  # examples
_CROWD = 10  # attackers in a window, past which each counts for less
_MOST_CLASS_WEIGHT = 30.0


@dataclass(frozen=True)
class Pack:
    """Windows side by side."""

    rows: Tensor  # its examples' positions among all
    graph: Graph | Endpoints


class Examples:
    """Windows in time order, each a PyG `Data` with `edge_index` and `y` (1, 0, or -1 for unlabelled).

    Nodes have their raw features in `x`, and edges in `edge_attr`; NaN is unknown. A window may also have
    `sender`, which marks the examples that could be attacks, and `val_mask`, which marks those to validate
    on. Without it the latest windows validate.
    """

    def __init__(
        self,
        windows: Sequence[Data],
        on_edges: bool = False,
        seed: int = 0,
        labels: Tensor | None = None,
        val_mask: Tensor | None = None,
        balanced: bool = True,
    ) -> None:
        """`labels` and `val_mask`, for all the windows together, go over the windows' own.

        Unless `balanced`, the classes are not weighted.
        """
        self.balanced = balanced and not on_edges  # interpolation sees to the imbalance of edges
        self.windows = windows
        self.on_edges = on_edges
        self.sizes = [len(window.y) for window in windows]
        self.features = torch.cat([window.edge_attr if on_edges else window.x for window in windows]).float()
        self.labels = self._column("y").long() if labels is None else labels
        self.senders = (
            self._column("sender") if "sender" in windows[0] else torch.ones_like(self.labels).bool()
        )
        if val_mask is None and "val_mask" in windows[0]:
            val_mask = self._column("val_mask")
        self.training, self.validation, self.validated_on = split(
            self.labels, self.senders, self.sizes, val_mask, seed
        )
        self.worth = torch.ones(len(self.labels))
        if not on_edges and "sender" in windows[0]:
            self.worth = crowd_worth(self.labels, self.sizes, 0.5)

    def _column(self, name: str) -> Tensor:
        return torch.cat([window[name] for window in self.windows])

    def truth(self, rows: Tensor) -> tuple[Labels, Scores]:
        """Which of some examples are attacks, and what each counts for in validation."""
        return self.labels[rows].numpy() == 1, self.worth[rows].double().numpy()

    def weights(self, used: Tensor) -> Tensor:
        """In a loss on the used examples. Attack nodes count by the square root of the imbalance."""
        worth, positive = self.worth * used, self.labels == 1
        if not self.balanced:
            return worth
        ratio = (worth[~positive].sum() / worth[positive].sum()).sqrt()
        return worth * torch.where(positive, ratio.clamp(1 / _MOST_CLASS_WEIGHT, _MOST_CLASS_WEIGHT), 1.0)

    def packs(self, wanted: Tensor, shuffle: bool = False) -> Iterator[Pack]:
        """The windows that hold a wanted example."""
        rows = torch.split(torch.arange(len(wanted)), self.sizes)
        order = torch.randperm(len(rows)).tolist() if shuffle else range(len(rows))
        return packs(self.windows, self.sizes, [i for i in order if wanted[rows[i]].any()], self.on_edges)


def crowd_worth(labels: Tensor, sizes: list[int], power: float = 1) -> Tensor:
    """What each node counts for. A flood's thousands of sources must not outweigh all else."""
    attackers = torch.stack([own.sum() for own in torch.split(labels == 1, sizes)])
    crowded = (_CROWD / attackers).clamp(max=1) ** power
    return torch.where(labels == 1, crowded.repeat_interleave(torch.tensor(sizes)), 1.0)


def packs(
    windows: Sequence[Data], sizes: list[int], chosen: Sequence[int], on_edges: bool = False
) -> Iterator[Pack]:
    """The chosen windows, in that order. `sizes` counts each one's examples."""
    rows = torch.split(torch.arange(sum(sizes)), sizes)
    filled = np.cumsum(np.array(sizes)[chosen]) // _BATCH
    for members in np.split(np.array(chosen), np.flatnonzero(np.diff(filled)) + 1):
        bare = [
            Data(edge_index=windows[index].edge_index, num_nodes=windows[index].num_nodes)
            for index in members
        ]
        graph = (Endpoints if on_edges else Graph).from_data(Batch.from_data_list(bare))
        yield Pack(torch.cat([rows[index] for index in members]), graph)
