import re
import subprocess
import sys
from ipaddress import ip_address

import numpy as np
import polars as pl
import pytest
from making import cli, json_lines

from flowprism.model.card import read_card
from flowprism.model.metrics import macro_f1
from flowprism.stream.addresses import to_text

FIELDS = "id incident status site node role kind score window_start window_end model evidence technique"


def test_help_loads_no_heavy_library():
    program = (
        "import sys; from flowprism.stream.cli import flowprism\n"
        "for name in ('', *flowprism.commands): flowprism([*name.split(), '--help'], standalone_mode=False)\n"
        "print({'torch', 'polars', 'numpy', 'faust'} & set(sys.modules))"
    )
    output = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout

    assert "detect" in output
    assert output.endswith("set()\n")


@pytest.fixture(scope="module")
def detected(capture, model, tmp_path_factory):
    scores = tmp_path_factory.mktemp("scores") / "scores.csv"
    return json_lines(cli("detect", capture, "--model", model, "--scores", scores).stdout), pl.read_csv(
        scores
    )


def test_detect_names_the_planted_attacks(detected, traffic, capture):
    alerts, scores = detected

    planted = {
        (to_text(a.target), "flood") if a.kind == "spoofed_flood" else (to_text(a.source), a.kind)
        for a in traffic.attacks
    }
    named = {(alert["node"], alert["kind"]) for alert in alerts}
    assert planted <= named
    assert len(named - planted) <= 2
    assert list(alerts[0]) == FIELDS.split()
    flows = pl.read_ndjson(capture).with_columns(pl.col("end") // 60)
    assert scores.columns == ["window_start", "node", "score"]
    assert len(scores) == pl.concat(flows.select("end", node=end) for end in ("src_ip", "dst_ip")).n_unique()


def renamed_address(text):
    """Its prefix and its place in the prefix both change. What is local stays local."""
    address = ip_address(text)
    return str(type(address)(int(address) ^ (0x15A7C3 if address.version == 4 else 0x5A << 64 | 0x1234)))


def test_an_alert_names_its_attack_flows_and_every_flow_is_scored(detected, capture, model, tmp_path):
    cli("detect", capture, "--model", model, "--flow-scores", tmp_path / "flows.csv")

    flows, scores = pl.read_ndjson(capture), pl.read_csv(tmp_path / "flows.csv")
    key = ["src_ip", "src_port", "dst_ip", "dst_port"]
    attacks = set(flows.filter(pl.col("label") != "benign").select(key).rows())
    assert len(flows) * 0.9 < len(scores) <= len(flows)
    is_attack = np.array([row in attacks for row in scores.select(key).rows()])
    assert macro_f1(scores["score"].to_numpy() >= read_card(model).flow_threshold, is_attack) > 0.97
    named = [
        a["evidence"]["flows"][0] for a in detected[0] if a["status"] == "open" and a["kind"] != "anomaly"
    ]
    assert sum(tuple(flow[name] for name in key) in attacks for flow in named) >= 6
    assert all(flow["community_id"].startswith("1:") for flow in named if flow["protocol"] == 6)


def test_renaming_the_addresses_changes_no_score(detected, capture, model, tmp_path):
    flows = pl.read_ndjson(capture)
    old = pl.concat([flows["src_ip"], flows["dst_ip"]]).unique().sort()
    new = pl.Series([renamed_address(address) for address in old])
    flows.with_columns(pl.col("src_ip", "dst_ip").replace_strict(old, new)).write_ndjson(
        tmp_path / "renamed.jsonl"
    )

    cli("detect", tmp_path / "renamed.jsonl", "--model", model, "--scores", tmp_path / "scores.csv")

    renamed = pl.read_csv(tmp_path / "scores.csv").with_columns(pl.col("node").replace_strict(new, old))
    assert renamed.equals(detected[1])


def test_shuffled_gzipped_csv_on_standard_input_gives_the_same_alerts(detected, capture, model, tmp_path):
    pl.read_ndjson(capture).sample(fraction=1, shuffle=True, seed=1).write_csv(
        tmp_path / "flows.gz", compression="gzip"
    )

    with (tmp_path / "flows.gz").open("rb") as file:
        alerts = json_lines(cli("detect", "-", "--model", model, stdin=file).stdout)

    assert [alert["id"] for alert in alerts] == [alert["id"] for alert in detected[0]]


def test_each_site_is_a_graph_of_its_own(detected, capture, model, tmp_path):
    flows = pl.read_ndjson(capture)
    pl.concat(flows.with_columns(pop=pl.lit(name)) for name in ("=east", "west")).write_parquet(
        tmp_path / "flows"
    )

    result = cli(
        "detect", tmp_path / "flows", "--model", model, "--site-field", "pop", "--scores", tmp_path / "s.csv"
    )

    for site in ("=east", "west"):
        named = [
            (alert["node"], alert["status"]) for alert in json_lines(result.stdout) if alert["site"] == site
        ]
        assert named == [(alert["node"], alert["status"]) for alert in detected[0]]
    assert set(pl.read_csv(tmp_path / "s.csv")["site"]) == {"'=east", "west"}


def test_training_twice_writes_the_same_file(capture, tmp_path):
    for name in "ab":
        result = cli(
            "train",
            capture,
            "--out",
            tmp_path / name,
            "--epochs",
            2,
            "--window",
            "2m",
            "--step",
            "1m",
            "--seed",
            3,
        )

    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert "Epoch   2" in result.stderr
    assert result.stdout == ""


def test_refusals_name_the_cause_and_spare_existing_files(capture, model, tmp_path):
    kept = tmp_path / "kept.csv"
    kept.write_text("src_ip,dst_ip\n10.0.0.1,10.0.0.2\n")
    for arguments, cause in [
        (["detect", capture, "--window", "5m"], "trained on windows of 60s"),
        (["detect", capture, "--model", capture], "not a Flowprism model"),
        (["detect", capture, "--model", tmp_path / "none"], "cannot read the model"),
        (["detect", capture, "--model", model, "--window", "5m"], "trained on windows of 60s"),
        (["detect", tmp_path / "none", "--model", model, "--scores", kept], "No such file"),
        (["detect", kept, "--model", model, "--scores", kept], "also an input"),
        (["train", capture, "--out", tmp_path / "no" / "model"], "folder does not exist"),
        (["train", kept, "--out", tmp_path / "model", "--alert-budget", "east=1"], "site 'east'"),
    ]:
        assert cause in cli(*arguments, status=1).stderr
    assert kept.read_text().startswith("src_ip")


def test_the_demo_finds_what_it_planted(tmp_path):
    output = cli("demo", cwd=tmp_path).stdout

    assert len(re.findall(r" found$", output, re.MULTILINE)) == 16
    before, after = map(int, re.findall(r"agents named: (\d+) of 10", output))
    assert before == 10
    assert after <= 2
    assert output.rstrip().endswith(" console --store flowprism-demo/store")
    report = (tmp_path / "flowprism-demo" / "demo-report.html").read_text()
    assert ("Neighbourhood" in report, report.count("<h3>Fibre path")) == (True, 4)


def test_a_model_from_one_real_day_finds_the_next_days_attackers(real_data, tmp_path):
    first, second = (next((real_data / "stratosphere-zeek").glob(f"{day}-*")) for day in ("008", "010"))
    cli("train", first, "--out", tmp_path / "model")

    cli("detect", second, "--model", tmp_path / "model", "--scores", tmp_path / "scores.csv")

    log = pl.read_csv(second, separator="\t", comment_prefix="#", has_header=False, infer_schema=False)
    end = pl.nth(0).cast(pl.Float64) + pl.nth(8).cast(pl.Float64, strict=False).fill_null(0)
    flows = log.select(minute=(end // 60).cast(pl.Int64), node=pl.nth(2), label=pl.nth(21))
    truth = (
        flows.filter(pl.col("label") != "Background")
        .group_by("minute", "node")
        .agg((pl.col("label") == "Malicious").any())
    )
    minute = pl.col("window_start").dt.epoch("s") // 60
    scores = pl.read_csv(tmp_path / "scores.csv", try_parse_dates=True).with_columns(minute=minute)
    both = truth.join(scores, on=["minute", "node"])
    assert len(both) == len(truth)
    flagged = both["score"].to_numpy() >= read_card(tmp_path / "model").threshold
    assert macro_f1(flagged, both["label"].to_numpy()) >= 0.99
