"""Trains the starter model, on generated traffic alone."""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import torch

from flowprism.model import file, metrics
from flowprism.model.blend import choose_device
from flowprism.model.examples import Examples
from flowprism.model.training import Recipe, predict, train, train_edges
from flowprism.stream.demo.scenes import scene
from flowprism.stream.examples import FlowSample, Lessons
from flowprism.stream.feedback.rehearsal import TRAINING, scene_graphs
from flowprism.stream.learning import card_for, recipe_for
from flowprism.stream.runtime import tune_process
from flowprism.stream.settings import STARTER, Windowing

THRESHOLD = 0.7  # above the best F1's: an operator minds a false incident more than a late one
CROWD = 12


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=STARTER)
    parser.add_argument("--scenes", type=int, default=1300)
    parser.add_argument("--epochs", type=int, default=160)
    arguments = parser.parse_args()
    tune_process()
    logging.basicConfig(format="%(message)s", level=logging.INFO)

    hosts, flows = [], FlowSample()
    for number in range(arguments.scenes):
        hosts += scene_graphs(TRAINING, number)
        for graphs in scene(TRAINING, number).graphs() if number % 10 == 0 else ():
            flows.add(graphs)
    for graph in hosts:  # a few of a flood's sources teach as much as all
        graph.y[(graph.y == 1).nonzero()[CROWD:]] = -1
    examples = Examples(hosts, balanced=False)
    logging.info("%d windows, %d host-windows", len(hosts), len(examples.labels))

    # Trees see too small a sample to learn the rare look-alikes.
    device, recipe = choose_device(), Recipe(epochs=arguments.epochs, patience=60, dropout=0.02, trees=False)
    model, report = train(examples, recipe, device, lambda epoch: logging.info("%s", epoch))
    model.threshold = THRESHOLD
    flagged = predict(model, examples, examples.validation) >= THRESHOLD
    truth, _ = examples.truth(examples.validation)
    logging.info("%s", report)
    logging.info("false rate %.6f, recall %.3f", flagged[~truth].mean(), metrics.recall(flagged, truth))

    lessons = Lessons(hosts, flows.graphs())
    # In the order of their times the last windows would all be long scenes'.
    shuffled = [
        lessons.flows[index] for index in torch.randperm(len(lessons.flows), generator=torch.manual_seed(0))
    ]
    flow_model, report = train_edges(
        shuffled, recipe_for("flows", replace(recipe, epochs=12, trees=True)), device
    )
    logging.info("%s", report)
    logging.info(
        "%s", file.save(file.Detector(card_for(lessons, Windowing()), model, flow_model), arguments.out).name
    )


if __name__ == "__main__":
    main()
