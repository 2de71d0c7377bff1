import pytest
import torch
from torch_geometric.data import Data

from flowprism.model.graph import Graph
from flowprism.model.host_model import HostModel
from flowprism.model.network import Architecture


@pytest.fixture
def case():
    torch.manual_seed(0)
    model, features = HostModel(3, Architecture()), torch.rand(5000, 3) * 100
    model.scaler.fit(features, torch.ones(5000, dtype=torch.bool))
    graph = Graph.from_data(Data(edge_index=torch.randint(5000, (2, 20_000)), num_nodes=5000))
    return model, features, graph, model.score(features, graph).scores


def test_a_graph_that_exhausts_the_device_is_scored_on_the_cpu(case, monkeypatch):
    model, features, graph, expected = case
    forward = HostModel.forward

    def exhausted(self, *arguments):
        if self is model:
            raise torch.OutOfMemoryError
        return forward(self, *arguments)

    monkeypatch.setattr(HostModel, "forward", exhausted)

    assert (model.score(features, graph).scores == expected).all()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("memory", [1.0, 1e-9], ids=["fits", "does not fit"])
def test_a_gpu_gives_the_cpus_scores(case, memory):
    model, features, graph, expected = case
    model.cuda()
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(memory)
    try:
        scored = model.score(features, graph)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)

    assert scored.types.is_cuda == (memory == 1)
    assert scored.scores == pytest.approx(expected, abs=1e-5)
