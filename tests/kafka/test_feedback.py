"""Running services take up an allowlist and a model, and refuse a bad one, without losing a window."""

import json
import signal
import subprocess
import time
import urllib.request
from contextlib import suppress

from broker import free_port
from making import COMMAND, cli, json_lines

from flowprism.model.blend import choose_device
from flowprism.model.card import read_card
from flowprism.stream.demo.traffic import Traffic
from flowprism.stream.feedback.versions import to_message
from flowprism.stream.kafka.store import KafkaStore
from flowprism.stream.settings import STARTER


def test_the_loop_on_kafka(on, cluster, tmp_path):
    size = {"minutes": 30, "hosts": 200, "flows_per_minute": 300, "look_alike": "discovery"}
    past, later = Traffic(30, **size), Traffic(31, start=Traffic.start + 1800, **size)
    port, store = free_port(), KafkaStore(cluster)

    def wait_for(begins, ends=""):
        for _ in range(240):
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as page:
                if any(
                    line.startswith(begins) and line.endswith(ends)
                    for line in page.read().decode().splitlines()
                ):
                    return
            time.sleep(0.5)
        raise AssertionError(f"no metric {begins}{ends}")

    cli("replay", past.write(tmp_path / "past"), *on, "--speed", "max", "--per-message", 50)
    with subprocess.Popen(
        [*COMMAND, "run", *on, "--metrics-port", str(port)], stderr=subprocess.DEVNULL
    ) as services:
        try:
            wait_for("flowprism_window_flows_count", " 29.0")
            first = [alert for alert in json_lines(cli("alerts", *on).stdout) if alert["status"] == "open"]
            verdicts = [
                {"id": a["incident"], "verdict": "attack" if a["node"] in past.named else "benign"}
                for a in first
            ]
            store.append(
                "feedback", [b"not a verdict", *(json.dumps(verdict).encode() for verdict in verdicts)]
            )
            assert "1 malformed" in cli("retrain", *on).stdout
            retrained = json.loads(cli("models", *on, "--json").stdout)["current"]
            wait_for(f'flowprism_model_info{{device="{choose_device()}",model="{retrained}"')

            damaged = STARTER.read_bytes()[:-1] + b"?"
            store.append("models", [b"noise", to_message("published", content=damaged, origin="test")])
            cli("allow", "add", later.attacks[0].node, *on)
            wait_for("flowprism_refused_models_total", " 1.0")
            wait_for("flowprism_allowlist_rules", " 1.0")
            cli("replay", later.write(tmp_path / "later"), *on, "--speed", "max", "--per-message", 50)
            wait_for("flowprism_window_flows_count", " 59.0")
            wait_for('flowprism_suppressed_total{kind="horizontal_scan"')
            wait_for("flowprism_feature_drift")
        finally:
            services.send_signal(signal.SIGTERM)

    second = [alert for alert in json_lines(cli("alerts", *on).stdout) if alert["status"] == "open"][
        len(first) :
    ]
    assert {alert["model"] for alert in first} == {read_card(STARTER).name}
    assert {alert["model"] for alert in second} == {retrained}
    named = {alert["node"] for alert in second}
    assert named & set(later.named) == set(later.named) - {later.attacks[0].node}
    assert len(named & set(later.look_alikes.values())) <= 2

    log = cli("train", *on, "--since", "1h", "--out", tmp_path / "model", "--epochs", 1).stderr
    assert f"Read {sum(len(flows) for traffic in (past, later) for flows in traffic):,} flows" in log
