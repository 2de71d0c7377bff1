import math

import pytest
import torch
from torch_geometric.data import Data

from flowprism.model.edge_sage import EdgeSage
from flowprism.model.endpoints import Endpoints
from flowprism.model.interpolation import edges_to_add, info_nce, interpolate
from flowprism.model.ticl import FlowArchitecture, Ticl
from flowprism.model.training import Recipe, train_edges


def test_an_endpoint_is_a_host_and_port_and_sources_are_apart_from_destinations():
    hosts, ports = torch.tensor([[0, 0, 0, 1], [1, 1, 1, 0]]), torch.tensor([[5, 5, 6, 80], [80, 81, 80, 5]])

    graph = Endpoints.from_flows(hosts, ports)

    source, destination = graph.ends.tolist()
    assert source[0] == source[1] != source[2]
    assert destination[0] == destination[2] != destination[1]
    assert graph.nodes == 6


def test_the_layers_follow_the_equation():
    torch.manual_seed(0)
    ends, edges, sage = [(0, 2), (0, 3), (1, 3), (1, 3)], torch.randn(4, 3), EdgeSage(3, 5, layers=3)
    incident = [[(k, u + v - node) for k, (u, v) in enumerate(ends) if node in (u, v)] for node in range(4)]

    hidden = [sage.first(torch.stack([edges[k] for k, _ in own]).mean(0)).relu() for own in incident]
    for layer in sage.later:
        messages = [
            torch.stack([torch.cat([hidden[u], edges[k]]) for k, u in own]).mean(0) for own in incident
        ]
        hidden = [layer(torch.cat(pair)).relu() for pair in zip(hidden, messages, strict=True)]

    found = sage(edges, Endpoints.from_data(Data(edge_index=torch.tensor(ends).T, num_nodes=4)))
    torch.testing.assert_close(found, torch.stack([torch.cat([hidden[u], hidden[v]]) for u, v in ends]))


def test_a_new_edge_lies_between_the_classes_and_takes_the_nearer_ones_label():
    torch.manual_seed(0)
    new, labels = interpolate(torch.tensor([[0.0, 2], [1, 0]]), torch.tensor([1]), torch.tensor([0]), 500)

    torch.testing.assert_close(new[:, 1], 2 - 2 * new[:, 0])
    assert torch.equal(labels, new[:, 0] > 0.5)
    assert 200 < labels.sum() < 300
    assert ((new[:, 0] > 0.2) & (new[:, 0] < 0.8)).sum() > 50


@pytest.mark.parametrize(("attack", "benign", "count"), [(50, 50, 100), (10, 400, 400), (9999, 1, 1000)])
def test_more_edges_are_added_the_greater_the_imbalance(attack, benign, count):
    assert edges_to_add(attack, benign) == count


def test_info_nce_on_orthogonal_classes():
    real, attack, benign = torch.eye(2), torch.tensor([1]), torch.tensor([0])

    right, wrong = (info_nce(real[1:], torch.tensor([y]), real, attack, benign) for y in (True, False))

    assert right.item() == pytest.approx(-math.log(math.exp(5) / (math.exp(5) + 128)), rel=1e-5)
    assert wrong.item() == pytest.approx(-math.log(1 / (1 + 128 * math.exp(5))), rel=1e-5)


def crowded_flows(seed):
    """An attack flow looks like any other, but shares its source with a flow that has a large feature."""
    random = torch.Generator().manual_seed(seed)
    features, source = torch.rand(300, 2, generator=random), torch.arange(300) // 3
    features[:30:3, 0] += 50
    edges = torch.stack([source, 100 + torch.arange(300)])
    return Data(edge_attr=features, edge_index=edges, y=(source < 10).long(), num_nodes=400)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_ticl_learns_from_a_flows_neighbours_and_learns_its_loss_weight(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    recipe = Recipe(epochs=8, trees=False)  # trees see no neighbours
    model, _ = train_edges([crowded_flows(seed) for seed in range(8)], recipe, torch.device(device))

    new = crowded_flows(99)
    assert (
        model.scores(new.edge_attr, Endpoints.from_data(new)) >= model.threshold
    ).tolist() == new.y.bool().tolist()
    assert 0 < abs(model.network.log_variance.item()) < 3


def test_each_addition_adds_to_the_loss():
    flows, losses = crowded_flows(0), set()
    for interpolation, contrast in ((False, False), (True, False), (False, True), (True, True)):
        torch.manual_seed(0)
        network = Ticl(2, FlowArchitecture(interpolation=interpolation, contrast=contrast))
        losses.add(
            network.loss(flows.edge_attr, Endpoints.from_data(flows), flows.y.float(), torch.ones(300)).item()
        )

    assert len(losses) == 4
