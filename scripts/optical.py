"""Measures fault finding on the two public optical failure sets, and location on a generated mesh."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

import numpy as np
import orjson
import polars as pl

from flowprism.stream.alerts.incidents import Incidents
from flowprism.stream.alerts.stage import Scorer
from flowprism.stream.demo.mesh import Mesh
from flowprism.stream.flows import SECOND
from flowprism.stream.optical.stage import Polling
from flowprism.stream.runtime import tune_process
from flowprism.stream.settings import STARTER, Windowing

PATH = ("SPO1/18/11", "Ampli1", "Ampli2", "Ampli3", "Ampli4", "SPO2/18/11", "SPO1/18/11")
QUIET = {"Soft": 14_200, "Hard": 21_300}  # seconds at the start


def run(*arguments: object) -> bytes:
    command = [sys.executable, "-m", "flowprism.stream", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, check=True).stdout


def seconds(alert: dict) -> float:
    return datetime.fromisoformat(alert["window_start"]).timestamp()


def opened(*arguments: object) -> list[dict]:
    return [
        alert
        for alert in map(orjson.loads, run("detect", *arguments).splitlines())
        if alert["status"] == "open"
    ]


def public(path: Path, quiet: int, topology: Path) -> None:
    readings = pl.read_csv(path, infer_schema_length=None)
    first = readings.filter(pl.col("ID") == "Ampli1").sort("Timestamp")
    times, failing = first["Timestamp"].to_numpy(), first["Failure"].is_not_null().to_numpy()
    onsets = np.flatnonzero(failing[1:] & ~failing[:-1]) + 1
    alerts = opened(path, "--topology", topology)
    early = sum(seconds(alert) < readings["Timestamp"].min() + quiet for alert in alerts)
    print(f"{path.name}\n  no labels: {early} incidents in the first {quiet:,} s")
    print(f"  in all: {dict(Counter((alert['node'], alert['kind']) for alert in alerts))}")
    starts = np.array([seconds(alert) for alert in alerts if alert["node"] == "Ampli1"])
    # The power can fall one reading before the label says so.
    found = sum(((starts > times[onset - 2]) & (starts <= times[onset + 1])).any() for onset in onsets)
    if path.name.startswith("Soft"):  # the hard failures come too close together to be incidents of their own
        print(f"  {found} of {len(onsets)} failures opened an incident at Ampli1 within two readings")
    for result in orjson.loads(run("evaluate", path, "--topology", topology, "--json"))["results"]:
        print(f"  labels: {result['model']} has F1 {result['f1']:.4f} ± {result['spread']['f1']:.4f}")


def generated(mesh: Mesh, folder: Path) -> None:
    mesh.write(folder / "mesh.csv", folder / "fibres.csv")
    alerts = opened(folder / "mesh.csv", "--topology", folder / "fibres.csv")
    right, named = Counter(), 0
    for fault in mesh.faults:
        device, start = mesh.devices[fault.device], mesh.start + fault.first * mesh.period
        span = {"from": [mesh.devices[device.parents[0]].name], "to": device.name}
        own = [
            a
            for a in alerts
            if a["evidence"].get("span") == span and 0 <= seconds(a) - start <= 3 * mesh.period
        ]
        right[fault.kind] += bool(own)
        named += bool(own) and own[0]["kind"] == fault.kind
    print(f"A generated mesh of {len(mesh.devices):,} devices, with {len(mesh.faults)} faults")
    print(f"  the right span: {right.total()} {dict(right)}; of those, the right kind: {named}")
    print(f"  other incidents: {len(alerts) - right.total()}")

    stage, scorer, incidents, spent = (
        Polling("default", Windowing(topology=mesh.topology)),
        Scorer(STARTER, "cpu"),
        Incidents(),
        [],
    )
    for _, readings in mesh.readings().group_by(
        pl.col("end") // int(mesh.period * SECOND), maintain_order=True
    ):
        began = time.perf_counter()
        stage.add(readings)
        for rounds in stage.advance(readings["end"][-1] + SECOND):
            scorer.judge_rounds(rounds, scorer.score_rounds(rounds), incidents)
        spent.append(time.perf_counter() - began)
    print(f"  a round, from readings to alerts: median {np.median(spent):.3f} s, longest {max(spent):.3f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the folder under which the public sets are")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--monitored", type=float, default=1, help="the share of amplifiers that report OSNR")
    arguments = parser.parse_args()
    tune_process()
    with tempfile.TemporaryDirectory() as name:
        topology = Path(name) / "topology.csv"
        pl.DataFrame({"from": PATH[:-1], "to": PATH[1:]}).write_csv(topology)
        for sort, quiet in QUIET.items() if arguments.data else ():
            for path in arguments.data.rglob(f"{sort}Failure_dataset*"):
                public(path, quiet, topology)
        generated(Mesh(arguments.seed, 5000, 450, fault_count=100, monitored=arguments.monitored), Path(name))


if __name__ == "__main__":
    main()
