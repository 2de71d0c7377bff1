"""Generated scenes, on which a model that is being adapted keeps its old scores, and is checked."""

from collections.abc import Iterator

import numpy as np
import torch
from torch_geometric.data import Data

from ...model.adapting import Lesson, Windows
from ...model.examples import crowd_worth
from ...model.host_model import HostModel
from ..demo.scenes import scene
from ..examples import host_graphs
from ..windows.grouping import Index
from ..windows.vocabulary import with_all_features
from .kept import Kept

TRAINING, REHEARSING, CHECKING = range(3)  # three series of scenes
SCENES = 120
_LARGEST = 3000  # hosts in a window


def scene_graphs(series: int, number: int) -> Iterator[Data]:
    """Later windows of a scene are much alike, so only some are taken, and all that hold an attack."""
    windows = (graph for graphs in scene(series, number).graphs() for graph in host_graphs(graphs))
    return (
        graph for index, graph in enumerate(windows) if index < 2 or index % 3 == 0 or (graph.y == 1).any()
    )


def kept_graph(window: Kept, columns: Index) -> Data:
    features = with_all_features(window.features.T)[columns].T
    return Data(x=torch.tensor(features), edge_index=torch.tensor(window.edges).long())


class Rehearsal:
    """`columns` lists the model's features among ours."""

    def __init__(self, series: int, columns: Index) -> None:
        graphs = [graph for number in range(SCENES) for graph in scene_graphs(series, number)]
        graphs = [graph for graph in graphs if graph.num_nodes <= _LARGEST]
        self.windows = Windows([Data(x=graph.x[:, columns], edge_index=graph.edge_index) for graph in graphs])
        labels = torch.cat([graph.y for graph in graphs])
        self.labels, self.senders = labels.numpy(), torch.cat([graph.sender for graph in graphs]).numpy()
        # The attacks weigh 1 in all, and each other sender as much as one attacker.
        worth = crowd_worth(labels, [len(graph.y) for graph in graphs]).double().numpy() * self.senders
        self.weights = worth / worth[self.labels == 1].sum()

    def lesson(self) -> Lesson:
        return Lesson(self.windows, np.full(len(self.weights), np.nan), self.weights)

    def flagged(self, model: HostModel) -> tuple[float, float]:
        """The share of the attacking hosts, and of the benign senders, that reach the threshold."""
        over = self.windows.scores(model) >= model.threshold
        attack, benign = (
            float(np.average(over, weights=self.weights * (self.labels == label))) for label in (1, 0)
        )
        return attack, benign
