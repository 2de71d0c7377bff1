import json

import pytest
import safetensors.torch
import torch

from flowprism.model import file
from flowprism.model.card import Card
from flowprism.model.errors import ModelError
from flowprism.model.flow_model import FlowModel
from flowprism.model.forest import Forest
from flowprism.model.host_model import HostModel
from flowprism.model.network import Architecture
from flowprism.model.ticl import FlowArchitecture

CPU = torch.device("cpu")


@pytest.fixture
def saved(tmp_path):
    model = HostModel(2, Architecture(width=4, layers=3, adaptive=False), threshold=0.8)
    model.scaler.centre += 3
    model.trees = Forest()
    model.trees.value += 1
    flows = FlowModel(1, FlowArchitecture(width=3), threshold=0.3)
    detector = file.Detector(Card(["a", "b"], 600.0, 60.0, 500, ["c"]), model, flows)
    return detector, file.save(detector, tmp_path / "model"), tmp_path / "model"


def test_a_model_comes_back_as_it_was_saved(saved):
    detector, card, path = saved

    loaded = file.load(path, CPU)

    assert loaded.card == card
    assert (card.features, card.window, card.step, card.flow_features) == (["a", "b"], 600, 60, ["c"])
    for back, model in ((loaded.hosts, detector.hosts), (loaded.flows, detector.flows)):
        assert (back.threshold, back.network.architecture) == (model.threshold, model.network.architecture)
        torch.testing.assert_close(back.state_dict(), model.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-1] + bytes([data[-1] ^ 1]),
        lambda data: data[:200],
        lambda _: b"",
        lambda _: b"\x80\x04pickle",
    ],
)
def test_a_damaged_file_is_refused(saved, damage):
    path = saved[2]
    path.write_bytes(damage(path.read_bytes()))

    with pytest.raises(ModelError, match="damaged"):
        file.load(path, CPU)


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    metadata = {"flowprism": json.dumps({"format_version": 99})}
    safetensors.torch.save_file({"x": torch.zeros(1)}, tmp_path / "model", metadata)

    with pytest.raises(ModelError, match=r"format 99.*upgrade"):
        file.load(tmp_path / "model", CPU)
