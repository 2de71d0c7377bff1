import pytest
import torch
from torch_geometric.data import Data

from flowprism.model.errors import ModelError
from flowprism.model.graph import Graph
from flowprism.model.splits import split
from flowprism.model.training import Recipe, train

CPU = torch.device("cpu")


def make_windows(count, attackers, seed=0):
    """200 nodes each. An attacker's first feature is high."""
    generator = torch.Generator().manual_seed(seed)
    windows = []
    for _ in range(count):
        y = (torch.arange(200) < attackers).long()
        x = torch.rand(200, 3, generator=generator) * 10
        x[:, 0] += 100 * y
        windows.append(Data(x=x, y=y, edge_index=torch.randint(200, (2, 400), generator=generator)))
    return windows


def flagged(model, window):
    return (model.score(window.x, Graph.from_data(window)).scores >= model.threshold).nonzero()[0].tolist()


def test_it_learns_from_three_attackers_among_six_thousand_and_stops_early():
    windows = make_windows(3, attackers=1) + make_windows(27, attackers=0, seed=1)
    seen = []

    model, report = train(windows, Recipe(patience=3), CPU, progress=seen.append)

    assert flagged(model, make_windows(1, attackers=2, seed=2)[0]) == [0, 1]
    assert report.epochs == len(seen) == report.best_epoch + 3 < 60
    assert "random draw" in report.validated_on


def test_unlabelled_nodes_are_not_taken_for_benign():
    windows = make_windows(10, attackers=20)
    for window in windows:
        window.y[3:20] = -1

    model, _ = train(windows, Recipe(epochs=8), CPU)

    assert flagged(model, windows[0]) == list(range(20))


def test_the_seed_decides_the_model():
    windows = make_windows(6, attackers=5)
    weights = [
        train(windows, Recipe(seed=seed, epochs=2), CPU)[0].network.classify.weight for seed in (1, 1, 2)
    ]

    assert torch.equal(weights[0], weights[1])
    assert not torch.equal(weights[0], weights[2])


def test_the_scaler_sees_nothing_of_the_validation_windows():
    windows = make_windows(13, attackers=5)
    centre = train(windows, Recipe(epochs=1), CPU)[0].scaler.centre
    for window in windows[10:]:
        window.x *= 1000

    assert torch.equal(train(windows, Recipe(epochs=1), CPU)[0].scaler.centre, centre)


def test_a_feature_that_training_lacked_is_ignored():
    windows = make_windows(6, attackers=5)
    full = windows[0].clone()
    for window in windows:
        window.x[:, 2] = torch.nan
    model, _ = train(windows, Recipe(epochs=2), CPU)

    with_it, without = (
        model.score(window.x, Graph.from_data(window)).scores for window in (full, windows[0])
    )

    assert (with_it == without).all()


def test_the_latest_windows_validate():
    labels = torch.tensor([0, 1] * 65)

    training, validation, _ = split(labels, torch.ones(130, dtype=torch.bool), [2] * 65)

    assert training.tolist() == [True] * 100 + [False] * 30
    assert validation.tolist() == (~training).tolist()


@pytest.mark.parametrize(
    ("label", "cause"), [(0, "as an attack"), (-1, "as an attack"), (1, "labelled benign")]
)
def test_one_class_is_refused(label, cause):
    with pytest.raises(ModelError, match=cause):
        split(torch.full((9,), label), torch.ones(9, dtype=torch.bool), [9])
