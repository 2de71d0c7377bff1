"""Generated scenes, on which a model that is being adapted keeps its old scores, and is checked."""

from collections.abc import Iterator

import numpy as np
import torch
from torch_geometric.data import Data

from ...model.adapting import Lesson, Windows
from ...model.examples import crowd_worth
from ...model.host_model import HostModel
from ..alerts.kinds import KINDS, kinds_of
from ..demo.mesh import drawn
from ..demo.scenes import scene
from ..examples import host_graphs
from ..offline import graphs_of
from ..optical.examples import device_graphs
from ..optical.features import EXCESS, PAST_LIMIT
from ..optical.rounds import Rounds
from ..settings import Windowing
from ..windows.grouping import Index
from ..windows.vocabulary import COLUMN, with_all_features
from .kept import Kept

TRAINING, REHEARSING, CHECKING = range(3)  # three series of scenes
SCENES = 120
_STEADY = 25  # calls that make a beacon
_LARGEST = 3000  # hosts in a window


def scene_graphs(series: int, number: int) -> Iterator[Data]:
    """Later windows of a scene are much alike, so only some are taken, and all that hold an attack."""
    windows = (graph for graphs in scene(series, number).graphs() for graph in host_graphs(graphs))
    for index, graph in enumerate(windows):
        if index < 2 or index % 3 == 0 or (graph.y == 1).any():
            yield _as_far_as_shown(graph)


def _as_far_as_shown(graph: Data) -> Data:
    """Where features show nothing of an attack, its label would teach a model to blame idle hosts."""
    if not len(attackers := (graph.y == 1).nonzero().squeeze(1)):
        return graph
    features = graph.x[attackers].T.numpy()
    kinds, steady = kinds_of(features, 60), features[COLUMN["out_steady"]]
    crowded = features[COLUMN["out_prefix_degree"]] + features[COLUMN["in_peer_degree"]] >= 50
    plain = (kinds == KINDS.index("anomaly")) & ~crowded
    graph.y[attackers[plain | ((kinds == KINDS.index("beaconing")) & (steady < _STEADY))]] = -1
    graph.y[attackers[plain & (features[COLUMN["out_flows"]] < 10)]] = 0
    return graph


def mesh_graphs(series: int, number: int) -> Iterator[Data]:
    """Every third round of a generated mesh. A third of the meshes have no topology."""
    mesh = drawn(series, number)
    for rounds in graphs_of(iter([mesh.readings()]), Windowing(topology=mesh.topology if number % 3 else ())):
        assert isinstance(rounds, Rounds)
        # Drift is a fault exactly when it has passed a limit.
        on_baseline = ~(np.abs(rounds.features[EXCESS]) > 1).any(0)
        drifting = on_baseline & (rounds.marks != 0) & ~np.isnan(rounds.features[EXCESS]).all(0)
        marks = torch.from_numpy(np.where(drifting, rounds.features[PAST_LIMIT] > 1, rounds.marks)).view(
            len(rounds.starts), -1
        )
        for index, graph in list(enumerate(device_graphs(rounds)))[::3]:
            yield graph.update({"x": graph.x.clone(), "y": marks[index], "sender": marks[index] >= 0})


def kept_graph(window: Kept, columns: Index) -> Data:
    features = (window.features.T if window.devices else with_all_features(window.features.T))[columns].T
    return Data(x=torch.tensor(features), edge_index=torch.tensor(window.edges).long())


class Rehearsal:
    """`columns` lists the model's features among ours."""

    def __init__(self, series: int, columns: Index, optical: bool = False) -> None:
        made, count = (mesh_graphs, SCENES // 2) if optical else (scene_graphs, SCENES)
        graphs = [graph for number in range(count) for graph in made(series, number)]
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
