import json

from making import cli

from flowprism.stream.demo.traffic import Traffic
from flowprism.stream.evaluation.plan import BASELINES


def test_every_model_learns_generated_attacks_and_is_reported(tmp_path):
    flows = Traffic(3, minutes=48, hosts=60, flows_per_minute=120, attack_count=24).write(tmp_path / "flows")

    output = cli(
        *(
            "evaluate",
            flows,
            "--baselines",
            "all",
            "--seeds",
            1,
            "--epochs",
            2,
            "--json",
            "--plots",
            tmp_path / "p",
        )
    ).stdout

    results = {(result["level"], result["model"]): result for result in json.loads(output)["results"]}
    ours = {("node", "flowprism"), ("node", "pseudometapathnet"), ("flow", "flowprism"), ("flow", "ticl")}
    assert set(results) == ours | {(level, name) for level, names in BASELINES.items() for name in names}
    assert min(result["auroc"] for result in results.values()) > 0.9
    assert results["node", "flowprism"]["episodes_found"] >= results["node", "flowprism"]["episodes"] - 2 >= 4
    assert {path.name: path.read_bytes()[1:4] for path in (tmp_path / "p").iterdir()} == dict.fromkeys(
        ("nodes.png", "flows.png"), b"PNG"
    )


def test_the_table_and_the_refusals(table):
    assert "1.000±.000" in cli("evaluate", table, "--seeds", 2, "--epochs", 2, "--baselines", "none").stdout
    assert "both trained on and tested on" in cli("evaluate", table, "--test", table, status=1).stderr
    assert "both sides" in cli("evaluate", table, "--window", "60s", "--step", "30s", status=1).stderr
