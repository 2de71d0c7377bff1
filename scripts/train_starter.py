"""Trains the starter model, on generated traffic and generated telemetry alone."""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import torch
from torch_geometric.data import Data

from flowprism.model import file
from flowprism.model.adapting import Lesson, Windows, adapt
from flowprism.model.blend import choose_device
from flowprism.model.examples import Examples, crowd_worth
from flowprism.model.host_model import HostModel
from flowprism.model.training import Recipe, train, train_edges
from flowprism.stream.demo.network import between
from flowprism.stream.demo.scenes import Scene, scene
from flowprism.stream.demo.traffic import Traffic
from flowprism.stream.demo.views import View
from flowprism.stream.examples import FlowSample, Lessons, host_graphs
from flowprism.stream.feedback.rehearsal import TRAINING, Rehearsal, mesh_graphs, scene_graphs
from flowprism.stream.learning import card_for, recipe_for
from flowprism.stream.optical.features import DEVICE_NAMES
from flowprism.stream.runtime import tune_process
from flowprism.stream.settings import STARTER, Windowing
from flowprism.stream.windows.vocabulary import COLUMN

SCENES, MESHES = 1300, 500
THRESHOLD = 0.8  # above the best F1's: an operator minds a false incident more than a late one
CROWD = 12  # a few of a flood's sources teach as much as all


def node_model(graphs: list[Data], epochs: int) -> HostModel:
    # Trees see too small a sample to learn the rare look-alikes.
    recipe = Recipe(epochs=epochs, patience=epochs, dropout=0.05, trees=False, whole_range=True)
    model, report = train(Examples(graphs, balanced=False), recipe, choose_device(), logging.info)
    logging.info(report)
    model.threshold = THRESHOLD
    return model


def with_twin(graph: Data) -> list[Data]:
    """A window with a beacon comes again with fewer calls behind it, as benign. Only the calls must tell."""
    steady = COLUMN["out_steady"]
    beacons = (graph.y == 1) & (graph.x[:, steady] >= 25) & (graph.x[:, COLUMN["out_flows"]] < 200)
    if not beacons.any():
        return [graph]
    twin = graph.clone()
    twin.x[beacons, steady], twin.y[beacons] = twin.x[beacons, steady] % 18, 0
    return [graph, twin]


def with_rare_kinds(model: HostModel) -> HostModel:
    """Scenes seldom have a busy insider that guesses passwords or uploads. This pass teaches those."""
    random, graphs = np.random.default_rng(0), []
    kinds = (
        "brute_force",
        "exfiltration",
        "exfiltration",
        "brute_force",
        "flood",
        "spoofed_flood",
        "vertical_scan",
    )
    for seed in range(1000, 1060):
        hosts = int(between(random, 30, 600))
        traffic = Traffic(seed, 16, hosts, int(hosts * between(random, 1, 8)), attack_count=14, kinds=kinds)
        flows = replace(View.drawn(random), lacks=(), sampling=1, muddled=False).apply(
            random, pl.concat(traffic)
        )
        graphs += (
            graph for part in Scene(flows.sort("end"), Windowing()).graphs() for graph in host_graphs(part)
        )
    labels, senders = (torch.cat([graph[name] for graph in graphs]) for name in ("y", "sender"))
    worth = (crowd_worth(labels, [len(graph.y) for graph in graphs], 1.5) * senders).double().numpy()
    lesson = Lesson(Windows(graphs), labels.double().numpy(), 0.3 * worth / worth[labels == 1].sum())
    return adapt(model, [lesson, Rehearsal(TRAINING, np.arange(len(COLUMN))).lesson()], 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=STARTER)
    out = parser.parse_args().out
    tune_process()
    logging.basicConfig(format="%(message)s", level=logging.INFO)
    devices = node_model([graph for number in range(MESHES) for graph in mesh_graphs(TRAINING, number)], 12)

    graphs, sample = [], FlowSample()
    for number in range(SCENES):
        graphs += scene_graphs(TRAINING, number)
        for windows in scene(TRAINING, number).graphs() if number % 10 == 0 else ():
            sample.add(windows)
    for graph in graphs:
        graph.y[(graph.y == 1).nonzero()[CROWD:]] = -1
    hosts = node_model([twin for graph in graphs for twin in with_twin(graph)], 100)
    hosts = with_rare_kinds(hosts)

    # In the order of their times, the windows that validate would all be long scenes'.
    timed = sample.graphs()
    shuffled = [timed[index] for index in torch.randperm(len(timed), generator=torch.manual_seed(0))]
    flows, report = train_edges(shuffled, recipe_for("flows", Recipe(epochs=10)), choose_device())
    logging.info(report)
    card = replace(card_for(Lessons(graphs, timed), Windowing()), device_features=DEVICE_NAMES)
    logging.info(file.save(file.Detector(card, hosts, flows, devices), out).name)


if __name__ == "__main__":
    main()
