"""Trains each model on a task. All get the same features, scaling, validation part and threshold rule."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from torch import Tensor

from ...model import boosting, metrics
from ...model.baselines import NETWORKS
from ...model.blend import probabilities
from ...model.fitting import Recipe, fit_network, seeded
from ...model.host_model import with_neighbours
from ...model.scaler import Scaler
from ...model.training import collect, fit_scaler, predict, train, train_edges
from .plan import OUR_NETWORKS, OURS
from .tasks import Task

Predictor = Callable[[Tensor], metrics.Scores]  # from a mask of examples to their scores


@dataclass(frozen=True)
class Attempt:
    model: str
    scores: metrics.Scores  # of the whole test part
    threshold: float


def ours(task: Task, recipe: Recipe, device: torch.device) -> Iterator[Attempt]:
    """The default detector, and its network alone."""
    model, _ = (train_edges if task.level == "flow" else train)(task.examples, recipe, device)
    yield Attempt(OURS, predict(model, task.examples, task.test), model.threshold)
    yield _attempt(OUR_NETWORKS[task.level], task, _of_network(model.network, model.scaler, task))


def baseline(name: str, task: Task, recipe: Recipe, device: torch.device) -> Attempt:
    examples = task.examples
    with seeded(recipe.seed, device):
        scaler = fit_scaler(Scaler(examples.features.shape[1]), examples)
        if name not in NETWORKS:
            return _trees(name, scaler, task, recipe.seed)
        network = NETWORKS[name](len(scaler.gain)).to(device)
        fit_network(network, scaler.to(device), examples, recipe)
    return _attempt(name, task, _of_network(network, scaler, task))


def _attempt(name: str, task: Task, scores_of: Predictor) -> Attempt:
    validation = task.examples.validation
    threshold = metrics.best_threshold(scores_of(validation), *task.examples.truth(validation))
    return Attempt(name, scores_of(task.test), threshold)


def _of_network(network: Any, scaler: Scaler, task: Task) -> Predictor:
    device = scaler.gain.device

    @torch.no_grad()
    def scores(features: Tensor, graph: Any, rows: Tensor) -> Tensor:
        return probabilities(network.logits(scaler(features.to(device)), graph.to(device))).cpu()[rows]

    return lambda wanted: collect(task.examples, wanted, scores).numpy()


def _trees(name: str, scaler: Scaler, task: Task, seed: int) -> Attempt:
    """Boosting is tried as scikit-learn sets it and as the detector does, and validation chooses.

    Like the detector's trees, the choice is then grown again with the validation examples.
    """
    examples, validation = task.examples, task.examples.validation

    def inputs(features: Tensor, graph: Any, rows: Tensor) -> Tensor:
        return (
            with_neighbours(scaler(features), graph, rows)
            if name == "trees-graph"
            else scaler(features[rows])
        )

    def grown(classifier: Any, used: Tensor) -> Predictor:
        chosen, stands_for = boosting.at_most(examples.labels, used & examples.senders)
        features, labels = collect(examples, chosen, inputs), examples.labels[chosen]
        if classifier is None:
            forest = boosting.grow(features, labels, (examples.weights(used) * stands_for)[chosen], seed)
        else:
            classifier.fit(features.numpy(), labels.numpy())

        def scores(*pack: Any) -> Any:
            rows = inputs(*pack)
            return probabilities(forest(rows)) if classifier is None else classifier.predict_proba(rows)[:, 1]

        return lambda wanted: collect(examples, wanted, scores).double().numpy()

    state = seed % 2**32
    candidates = [
        HistGradientBoostingClassifier(l2_regularization=1, early_stopping=False, random_state=state),
        None,
    ]
    if name == "random-forest":
        candidates = [RandomForestClassifier(n_jobs=-1, random_state=state)]
    truth = examples.truth(validation)
    tried = [(grown(candidate, examples.training)(validation), candidate) for candidate in candidates]
    scores, best = max(tried, key=lambda found: metrics.merit(found[0], *truth))
    final = grown(best, examples.training | validation)
    return Attempt(name, final(task.test), metrics.best_threshold(scores, *truth))
