import json

import polars as pl
from making import cli, json_lines

from flowprism.model.card import read_card
from flowprism.stream.settings import STARTER


def opened(*arguments):
    return [
        (a["node"], a["kind"]) for a in json_lines(cli("detect", *arguments).stdout) if a["status"] == "open"
    ]


def test_flows_and_readings_together_give_what_each_gives_alone(mesh, mesh_files, capture, tmp_path):
    faults = [(mesh.devices[fault.device].name, fault.kind) for fault in mesh.faults]

    together = opened(capture, *mesh_files, "--scores", tmp_path / "scores.csv")

    assert sorted(together) == sorted(faults + opened(capture))
    assert pl.read_csv(tmp_path / "scores.csv")["node"].is_in([mesh.devices[0].name]).sum() >= mesh.rounds - 1


def test_training_with_and_without_labels_keeps_the_half_for_flows(mesh, mesh_files, model, tmp_path):
    cli("train", *mesh_files, "--out", tmp_path / "labelled", "--epochs", 3, "--base", model)
    cli("train", *mesh_files, "--out", tmp_path / "fitted", "--ignore-labels", "--alert-budget", 1000)

    assert read_card(tmp_path / "labelled").threshold == read_card(model).threshold
    assert read_card(tmp_path / "fitted").threshold == read_card(STARTER).threshold
    assert read_card(tmp_path / "fitted").device_thresholds == {"default": 0.5}
    for name in ("labelled", "fitted"):
        assert {node for node, _ in opened(*mesh_files, "--model", tmp_path / name)} >= {
            mesh.devices[f.device].name for f in mesh.faults
        }


def test_evaluation_counts_rounds(mesh, mesh_files):
    ours = json.loads(cli("evaluate", *mesh_files, "--json", "--seeds", 1, "--epochs", 3).stdout)["results"][
        0
    ]

    assert ours["test_examples"] < mesh.rounds
    assert ours["average_precision"] > 0.9


def test_verdicts_on_devices_teach_that_small_planned_changes_are_normal(tmp_path):
    """An equaliser steps each amplifier's output by 2 dB in turn."""
    rows = [
        {
            "time": 1_767_600_000 + 5 * n,
            "device": f"amp{d}",
            "in_power": -15,
            "out_power": 3 + 2 * (0 <= n - 30 - 25 * d < 5),
        }
        for n in range(400)
        for d in range(12)
    ]
    pl.DataFrame(rows).write_csv(tmp_path / "readings.csv")
    store = ("--store", tmp_path)
    alerts = [
        a
        for a in json_lines(cli("detect", tmp_path / "readings.csv", *store).stdout)
        if a["status"] == "open"
    ]
    pl.DataFrame({"id": [a["incident"] for a in alerts[:9]], "verdict": "benign"}).write_csv(
        tmp_path / "v.csv"
    )
    cli("feedback", "--csv", tmp_path / "v.csv", *store)
    cli("feedback", "AMP9", "benign", "--from", "2026-01-05 08:00", "--to", "2026-01-05 09:00", *store)

    report = cli("retrain", *store).stdout

    assert len(alerts) == 12
    assert "10 usable" in report
    assert "Published" in report
    assert opened(tmp_path / "readings.csv", *store) == []


def test_the_soft_failures_are_found_at_the_first_amplifier(real_data, tmp_path):
    path = ["SPO1/18/11", "Ampli1", "Ampli2", "Ampli3", "Ampli4", "SPO2/18/11", "SPO1/18/11"]
    pl.DataFrame({"from": path[:-1], "to": path[1:]}).write_csv(tmp_path / "fibres.csv")

    found = opened(
        real_data / "optical-failure" / "SoftFailure_dataset.csv.gz", "--topology", tmp_path / "fibres.csv"
    )

    assert found == [("Ampli1", "added_loss")] * 46
