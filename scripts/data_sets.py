"""The public data sets that the experiments use: where each is found, and how it becomes graphs."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.io
import torch
from torch_geometric.data import Data

from flowprism.stream.evaluation.data import Dataset
from flowprism.stream.evaluation.tasks import divide
from flowprism.stream.settings import Reading, Windowing


@dataclass(frozen=True)
class Source:
    pattern: str  # of its files' names, anywhere under the data folder
    window: float = 60
    test: str = ""  # another source, whose files are the test part


SOURCES = {
    "darpa": Source("darpa*.*", 600),
    "unsw-nb15": Source("UNSW-NB15_1_first*", 20),
    "ctu-13": Source("scenario12*"),
    "zeek-008": Source("008-*labeled*"),
    "zeek-010": Source("010-*labeled*"),
    "zeek": Source("008-*labeled*", test="zeek-010"),
    "nf-bot-iot-v2": Source("botiot*"),
    "unsw-to-bot-iot": Source("UNSW-NB15_1_first*", 20, "nf-bot-iot-v2"),
    "bot-iot-to-unsw": Source("botiot*", 20, "unsw-nb15"),
    "nsl-kdd": Source("KDDTrain+.*"),
    "kddtest": Source("KDDTest+.*"),
    "kddtest+": Source("KDDTrain+.*", test="kddtest"),
    "kddcup99": Source("kddcup.data*"),
    "cicids2017": Source("MachineLearningCVE*.*"),
    "unsw-nb15-records": Source("UNSW_NB15_training-set*"),
    "amazon": Source("Amazon.mat"),
    "tolokers": Source("tolokers.npz"),
    "questions": Source("questions.npz"),
    "t-finance": Source("tfinance.npz"),
}


class StaticGraph:
    """One graph, in the place of a `Dataset`. Seed n takes its nth masks, or splits it 40/20/40."""

    kind = "nodes"

    def __init__(self, path: Path) -> None:
        self._masks = None
        if path.suffix == ".mat":
            arrays = scipy.io.loadmat(path)
            features, labels = arrays["Attributes"].toarray(), arrays["Label"].ravel()
            edges = np.stack(arrays["Network"].nonzero())
        else:
            arrays = np.load(path)
            features, labels, edges = arrays["node_features"], arrays["node_labels"], arrays["edges"].T
            if "val_masks" in arrays:
                self._masks = arrays["val_masks"] + 2 * arrays["test_masks"]
        self._graph = Data(
            x=torch.tensor(features).float(),
            y=torch.tensor(labels).long(),
            edge_index=torch.tensor(edges).long(),
        )

    def divided(self, level: str, split: str, seed: int) -> tuple[list[Data], np.ndarray]:
        if self._masks is not None:
            return [self._graph], self._masks[seed % len(self._masks)]
        return [self._graph], np.searchsorted(
            [0.4, 0.6], np.random.default_rng(seed).random(len(self._graph.y))
        )

    def operations(self, *_: object) -> None:
        return None


class FlowsAsNodes(StaticGraph):
    """Each flow is a node, linked to the next flow at each of its endpoints. All pairs would be millions."""

    def __init__(self, data: Dataset) -> None:
        self._windows = []
        for window in data.divided("flow", "random", 0)[0]:
            ends = window.edge_index.flatten()
            order = ends.argsort(stable=True)
            links = torch.stack([order[:-1], order[1:]])[:, ends[order].diff() == 0] % len(window.y)
            self._windows.append(Data(x=window.edge_attr, y=window.y, edge_index=links, time=window.time))

    def divided(self, level: str, split: str, seed: int) -> tuple[list[Data], np.ndarray]:
        times = np.repeat([w.time for w in self._windows], [len(w.y) for w in self._windows])
        return self._windows, divide(times, 0, split, seed)


def load(name: str, folder: Path, given: dict[str, list[str]]) -> Dataset | StaticGraph | None:
    """None if its files are not there. `given` maps a source's name to files that go over its pattern."""

    def files(source: Source) -> list[str]:
        own = (paths for key, paths in given.items() if SOURCES[key].pattern == source.pattern)
        return next(own, None) or sorted(map(str, folder.rglob(source.pattern)))

    source = SOURCES[name]
    paths, test = files(source), files(SOURCES[source.test]) if source.test else []
    if not paths or (source.test and not test):
        return None
    if paths[0].endswith((".mat", ".npz")):
        return StaticGraph(Path(paths[0]))
    return Dataset(paths, test, Reading(), Windowing(source.window, source.window))
