"""Holds the matrix-free network to the paper's formulas, written out with dense matrices in float64."""

from itertools import product
from math import factorial

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.data import Batch, Data

from flowprism.model.graph import Graph
from flowprism.model.losses import margin_loss
from flowprism.model.metapaths import TYPE_NAMES, Metapaths
from flowprism.model.network import Architecture, PseudoMetapathNet
from flowprism.model.pseudo_types import ADAPTIVE_RANGE, adaptive_cutoffs

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def random_graph(nodes, edges, hub):
    """With repeated edges and self-loops, and two nodes that stay isolated."""
    edge_index = torch.randint(nodes, (2, edges))
    if hub:
        edge_index = torch.cat([edge_index, torch.stack([torch.zeros(nodes).long(), torch.arange(nodes)])], 1)
    dense = torch.zeros(nodes + 2, nodes + 2, dtype=torch.float64)
    dense[edge_index[0], edge_index[1]] = 1
    return Data(edge_index=edge_index, num_nodes=nodes + 2), dense.maximum(dense.T).fill_diagonal_(0)


def candidates(adjacency, types):
    masks = [torch.diag((types == kind).double()) for kind in (False, True)]
    return [into @ adjacency @ out_of for into in masks for out_of in masks] + [
        torch.eye(len(types)).double()
    ]


def literal(network, features, adjacency):
    order, eye = network.architecture.order, torch.eye(len(features)).double()
    scale = torch.diag(adjacency.sum(1).rsqrt().nan_to_num(posinf=0))
    values, vectors = torch.linalg.eigh(eye - scale @ adjacency @ scale)
    own = network.encode(features)
    bands = []
    for i in range(order + 1):
        beta = factorial(i) * factorial(order - i) / factorial(order + 1)
        response = (values / 2) ** i * (1 - values / 2) ** (order - i) / beta
        bands.append(vectors @ torch.diag(response) @ vectors.T @ own)
    embedding = network.normalise(network.wavelets.mix(torch.cat(bands, 1))).relu()
    type_logits = network.type_head(embedding).squeeze(1)
    types = type_logits.sigmoid() >= network.architecture.cutoff
    channels = []
    for layers in network.metapaths.logits:
        paths = eye
        for weights in layers.softmax(1):
            paths = paths @ sum(
                w * matrix for w, matrix in zip(weights, candidates(adjacency, types), strict=True)
            )
        scale = torch.diag((paths + eye).sum(1).rsqrt())
        channels.append(
            (scale @ (paths + eye) @ scale @ network.narrow(torch.cat([embedding, features], 1))).relu()
        )
    logits = network.classify(network.combine(torch.cat([*channels, embedding, own], 1)).relu()).squeeze(1)
    return logits, type_logits, types


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("typing", ["mixed", "all normal", "all anomalous"])
@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**16),
    nodes=st.integers(2, 30),
    edges=st.integers(0, 80),
    hub=st.booleans(),
    shape=st.tuples(st.integers(1, 3), st.integers(1, 3), st.integers(1, 3)),
)
def test_outputs_and_gradients_equal_the_literal_form(device, typing, seed, nodes, edges, hub, shape):
    torch.manual_seed(seed)
    data, adjacency = random_graph(nodes, edges, hub)
    network = PseudoMetapathNet(5, Architecture(8, *shape, adaptive=False)).double()
    features = torch.randn(data.num_nodes, 5, dtype=torch.float64, requires_grad=True)
    with torch.no_grad():
        first = literal(network, features, adjacency)[1]
        shift = {
            "mixed": first.mean() + 1e-6,
            "all normal": first.max() + 1,
            "all anomalous": first.min() - 1,
        }
        network.type_head.bias -= shift[typing]
    probe = torch.randn(2, data.num_nodes, dtype=torch.float64)

    def gradients(logits, type_logits):
        loss = (torch.stack([logits, type_logits]).cpu() * probe).sum()
        return [gradient.cpu() for gradient in torch.autograd.grad(loss, [features, *network.parameters()])]

    logits, type_logits, types = literal(network, features, adjacency)
    expected = gradients(logits, type_logits)
    output = network.to(device)(features.to(device), Graph.from_data(data).to(device))

    assert output.types.tolist() == types.tolist()
    if typing != "mixed":
        assert set(types.tolist()) == {typing == "all anomalous"}
    torch.testing.assert_close(output.logits.cpu(), logits, rtol=1e-10, atol=1e-12)
    torch.testing.assert_close(gradients(output.logits, output.type_logits), expected, rtol=1e-9, atol=1e-11)


def test_shares_equal_the_explicit_products_of_each_sequence_of_types():
    torch.manual_seed(0)
    data, adjacency = random_graph(12, 25, hub=True)
    types = torch.rand(data.num_nodes) < 0.4
    metapaths = Metapaths(channels=1, layers=2).double()
    first, second = metapaths.logits[0].detach().softmax(1)
    matrices = candidates(adjacency, types)
    steps = [(0, 0), (0, 1), (1, 0), (1, 1), ()]
    terms = [
        (steps[i], steps[j], first[i] * second[j] * matrices[i] @ matrices[j])
        for i, j in product(range(5), repeat=2)
    ]
    terms.append(((), (), matrices[4]))
    scale = sum(matrix for *_, matrix in terms).sum(1).rsqrt()
    total = sum(matrix for *_, matrix in terms) @ scale

    shares = metapaths.shares(Graph.from_data(data), types)

    torch.testing.assert_close(sum(shares.values()), torch.ones_like(total))
    for path in [(1, 0), (0, 1, 0), (1, 1, 1)]:
        matching = [
            m
            for a, b, m in terms
            if (a + b[1:] if a and b else a or b) == path and not (a and b and a[1] != b[0])
        ]
        torch.testing.assert_close(
            shares[tuple(TYPE_NAMES[kind] for kind in path)], sum(matching) @ scale / total
        )


def test_windows_side_by_side_score_as_they_do_alone():
    torch.manual_seed(1)
    network = PseudoMetapathNet(4, Architecture()).double()
    windows = [random_graph(nodes, 40, hub=False)[0] for nodes in (10, 25, 3)]
    for window in windows:
        window.x = 3 * torch.randn(window.num_nodes, 4, dtype=torch.float64)
    batch = Batch.from_data_list(windows)
    with torch.no_grad():
        network.type_head.weight *= 10
        network.type_head.bias -= network(batch.x, Graph.from_data(batch)).type_logits.mean()

    together = network(batch.x, Graph.from_data(batch))

    assert together.types.any() and not together.types.all()
    torch.testing.assert_close(
        together.logits, torch.cat([network(w.x, Graph.from_data(w)).logits for w in windows])
    )


def test_the_adaptive_cutoff_falls_between_the_types_of_each_window():
    probability = torch.tensor([0.3, 0.4, 0.95, 0.95, 0.0, 0.1, 0.75, 0.1, 0.2, 0.3, 0.49, 0.49, 1.0])
    window = torch.tensor([0, 0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3])

    cutoffs = adaptive_cutoffs(probability, window, 0.5)

    assert cutoffs[[0, 4, 7, 10]].tolist() == pytest.approx([0.65, 0.4, 0.5, ADAPTIVE_RANGE[1]])


def test_the_margin_loss_pulls_a_type_together_and_pushes_types_apart():
    embedding = torch.tensor([[0.0], [0.5], [0.5], [3.0]])
    types = torch.tensor([False, False, True, True])

    losses = [float(margin_loss(embedding, types, torch.tensor([[0], [other]]))) for other in (1, 2, 3)]

    assert losses == [0.25, 0.75, 0.0]
