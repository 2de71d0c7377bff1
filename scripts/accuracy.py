"""Measures the host model on public captures: DARPA 1998 split by time, and one Zeek day against the next."""

import argparse
import logging
from pathlib import Path

import numpy as np
from torch_geometric.data import Batch, Data

from flowprism.model import metrics
from flowprism.model.graph import Graph
from flowprism.model.host_model import choose_device
from flowprism.model.training import Recipe, train
from flowprism.stream.learning import training_windows
from flowprism.stream.offline import graphs_of, ordered_flows
from flowprism.stream.readers.tally import Tally
from flowprism.stream.settings import Reading, Windowing
from flowprism.stream.windows.vocabulary import optional_groups


def windows_of(path: Path, seconds: float) -> list[Data]:
    windowing = Windowing(seconds, seconds)
    return training_windows(graphs_of(ordered_flows([str(path)], Reading(), windowing, Tally()), windowing))


def measure(past: list[Data], test: list[Data], seed: int) -> tuple[float, float, float]:
    """Average precision, F1 and macro-F1 over labelled sending hosts, at the model's own threshold."""
    model, _ = train(past, Recipe(seed=seed), choose_device(), list(optional_groups().values()))
    batch = Batch.from_data_list(test)
    counted = (batch.sender & (batch.y >= 0)).numpy()
    scores, truth = (
        model.score(batch.x, Graph.from_data(batch)).scores[counted],
        batch.y.numpy()[counted] == 1,
    )
    flagged = scores >= model.threshold
    return (
        metrics.average_precision(scores, truth),
        metrics.f1(flagged, truth),
        metrics.macro_f1(flagged, truth),
    )


def report(name: str, past: list[Data], test: list[Data], seeds: int) -> None:
    results = np.array([measure(past, test, seed) for seed in range(seeds)])
    print(f"{name}: {len(past):,} windows to train and validate, {len(test):,} to test")
    for metric, values in zip(("average precision", "F1", "macro-F1"), results.T, strict=True):
        print(f"  {metric:<18} {values.mean():.4f}  (seeds: {', '.join(f'{value:.4f}' for value in values)})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--darpa", type=Path, help="the connection list: source, destination, time, attack")
    parser.add_argument(
        "--zeek", type=Path, nargs=2, metavar=("TRAIN", "TEST"), help="two labelled conn logs"
    )
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    if arguments.darpa:
        windows = windows_of(arguments.darpa, 600)
        cut = int(len(windows) * 0.65)  # training holds back the last 15 of these 65 parts
        report("DARPA 1998, 10 minutes", windows[:cut], windows[cut:], arguments.seeds)
    if arguments.zeek:
        report("Zeek, 60 seconds", *(windows_of(path, 60) for path in arguments.zeek), arguments.seeds)


if __name__ == "__main__":
    main()
