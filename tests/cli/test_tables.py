import json

import polars as pl
import torch
from making import cli, json_lines

from flowprism.model.file import load


def test_alerts_name_the_attack_records(table, table_model, tmp_path):
    alerts = json_lines(cli("detect", table, "--model", table_model, "--scores", tmp_path / "s.csv").stdout)

    assert [alert["node"] for alert in alerts] == [f"record {n}" for n in range(3, 601, 3)]
    assert {(alert["role"], alert["status"]) for alert in alerts} == {("record", "open")}
    assert len({alert["id"] for alert in alerts}) == 200
    assert pl.read_csv(tmp_path / "s.csv")["node"].to_list() == [f"record {n}" for n in range(1, 601)]


def test_a_stored_model_of_records_gives_its_trees_the_share_that_flows_do(table_model, model):
    records, traffic = (load(path, torch.device("cpu")) for path in (table_model, model))

    assert records.hosts.tree_share == traffic.flows.tree_share > traffic.hosts.tree_share


def test_a_model_and_an_input_of_different_sorts_are_refused(table, table_model, capture, model, tmp_path):
    for arguments, cause in [
        (["detect", capture, "--model", table_model], "'protocol_type'"),
        (["detect", table, "--model", model], "no addresses"),
        (["detect", table, "--model", table_model, "--flow-scores", tmp_path / "s"], "no flow model"),
        (["train", table, capture, "--out", tmp_path / "m"], "'protocol_type'"),
    ]:
        assert cause in cli(*arguments, status=1).stderr


def test_a_table_is_evaluated_against_a_test_file(table, tmp_path):
    (tmp_path / "test").write_text("".join(table.read_text().splitlines(keepends=True)[:90]))

    output = cli("evaluate", table, "--test", tmp_path / "test", "--json", "--seeds", 1, "--epochs", 3).stdout

    ours = json.loads(output)["results"][0]
    assert (ours["model"], ours["level"], ours["test_examples"], ours["f1"]) == ("flowprism", "node", 90, 1)
