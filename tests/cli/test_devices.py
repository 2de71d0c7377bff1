"""The commands that run a model on files, on a GPU: a real one if there is one, and else a pretended one."""

import json
from contextlib import nullcontext

import pytest
import torch
from making import json_lines, run, windows
from pretend_gpu import pretend_gpu

from flowprism.model.card import read_card
from flowprism.stream.alerts.drift import Drift
from flowprism.stream.alerts.stage import Scorer
from flowprism.stream.demo.traffic import Traffic
from flowprism.stream.settings import STARTER

CUDA = ("--device", "cuda")
SMALL = Traffic(3, minutes=48, hosts=60, flows_per_minute=120, attack_count=24)


@pytest.fixture(autouse=True)
def _gpu():
    with nullcontext() if torch.cuda.is_available() else pretend_gpu():
        yield


@pytest.fixture
def inputs(tmp_path, table, mesh_files):
    return {"flows": [SMALL.write(tmp_path / "flows")], "table": [table], "optical": mesh_files}


def test_tensors_of_two_devices_do_not_meet():
    there = torch.ones(2, device="cuda") * torch.tensor(2)

    assert there[torch.tensor([1])].cpu().numpy().tolist() == [2]
    with pytest.raises(RuntimeError):
        there + torch.ones(2)
    with pytest.raises(RuntimeError):
        torch.ones(3)[there.long()]
    with pytest.raises(TypeError):
        there.numpy()


@pytest.mark.parametrize("kind", ["flows", "table", "optical"])
def test_a_model_trained_on_a_gpu_alerts_alike_on_both_devices(kind, inputs, tmp_path):
    run("train", *inputs[kind], "--out", tmp_path / "model", "--epochs", 2, *CUDA)
    scores = ("--flow-scores", tmp_path / "scores") * (kind == "flows")

    there, here = (
        json_lines(run("detect", *inputs[kind], "--model", tmp_path / "model", *scores, "--device", device))
        for device in ("cuda", "cpu")
    )

    assert [alert["id"] for alert in there] == [alert["id"] for alert in here] != []
    assert [alert["score"] for alert in there] == pytest.approx([alert["score"] for alert in here], abs=1e-3)


@pytest.mark.parametrize("kind", ["flows", "optical"])
def test_fitting_without_labels(kind, inputs, tmp_path):
    run("train", *inputs[kind], "--out", tmp_path / "model", "--ignore-labels", *CUDA)

    assert read_card(tmp_path / "model").name != read_card(STARTER).name


def test_evaluation_with_every_baseline(inputs):
    output = run(
        "evaluate", *inputs["flows"], "--baselines", "all", "--seeds", 1, "--epochs", 1, "--json", *CUDA
    )

    assert min(result["auroc"] for result in json.loads(output)["results"]) > 0.8


def test_the_demo_learns_from_verdicts(tmp_path):
    assert "MISSED" not in run("demo", "--out", tmp_path, *CUDA)
    assert read_card(tmp_path / "demo.safetensors").name != read_card(STARTER).name


def test_drift_is_alike_on_both_devices():
    graphs, found = windows(next(iter(SMALL)))[0], []
    for device in ("cuda", "cpu"):
        drift, scorer = Drift(), Scorer(STARTER, device)
        drift.observe(scorer, graphs)
        found.append(drift.largest(scorer)[1])

    assert found[0] == pytest.approx(found[1], abs=1e-4)
