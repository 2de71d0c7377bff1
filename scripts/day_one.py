"""Measures the starter model on public captures, through the commands, and on a generated flood."""

import argparse
import logging
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import orjson
import polars as pl

from flowprism.stream.addresses import to_text
from flowprism.stream.demo.traffic import Traffic
from flowprism.stream.evaluation.data import Capture
from flowprism.stream.evaluation.episodes import episodes, false_incidents, spans_of
from flowprism.stream.flows import SECOND, iso_time
from flowprism.stream.records import as_records
from flowprism.stream.settings import Reading, Windowing

COMMAND = [sys.executable, "-m", "flowprism.stream"]
ATTACKED = ("conn-port-scan.jsonl", "*Capture-34-1*", "scenario11*")
# In a benign capture every incident is false, but for a scan that its labels miss.
BENIGN = {"CTU-SME-11*": (), "enp0s3-monday-pvt*": ("192.168.3.1",), "Thursday-WebAttacks_first*": ()}
LOUD = ("neptune", "smurf", "satan", "ipsweep", "mscan")


def incidents(path: Path, *options: object) -> list[dict]:
    """The closing alerts, which sum an incident up."""
    output = subprocess.run([*COMMAND, "detect", path, *options], capture_output=True, check=True).stdout
    alerts = map(orjson.loads, output.splitlines())
    return [alert for alert in alerts if alert["status"] == "closed" and alert["role"] != "device"]


def spans(closed: list[dict]) -> pl.DataFrame:
    def read(text: str) -> int:
        return round(datetime.fromisoformat(text).timestamp() * SECOND)

    return spans_of(
        (a["site"], a["node"], read(a["evidence"]["since"]), read(a["window_end"])) for a in closed
    )


def named(closed: list[dict]) -> str:
    return ", ".join(sorted({f"{alert['node']} ({alert['kind']})" for alert in closed})) or "nobody"


def benign(path: Path, real: tuple[str, ...], folder: Path) -> None:
    graphs = Capture([str(path)], Reading(), Windowing()).graphs
    senders = pl.concat(
        pl.DataFrame({"high": g.addresses[:, 0], "low": g.addresses[:, 1], "at": g.starts[g.window]}).filter(
            g.senders
        )
        for g in graphs
    )
    subprocess.run([*COMMAND, "train", path, "--out", folder / "fitted"], capture_output=True, check=True)
    for name, options in (("starter", ()), ("fitted", ("--model", folder / "fitted"))):
        closed = incidents(path, *options)
        false = spans([alert for alert in closed if alert["node"] not in real])
        under = senders.join(false, on=["high", "low"]).filter(
            pl.col("at").is_between("first", "last", "left")
        )
        share = f"{len(under) / len(senders):.2%} of {len(senders):,} sending hosts' windows"
        print(f"  {name}: {len(false)} false incidents, over {share}; names {named(closed)}")


def darpa(path: Path) -> None:
    truth, found = Capture([str(path)], Reading(), Windowing()).truth, spans(incidents(path))
    touches = truth.touches()
    every = episodes(touches, found, 60 * SECOND)
    loud = every.filter(pl.col("name").is_in(LOUD), pl.col("flows") >= 100)
    false = len(false_incidents(touches, found))
    print(
        f"  {loud['delay'].count()} of {len(loud)} loud episodes, median delay {loud['delay'].median():.0f} s"
    )
    for name, start in loud.filter(pl.col("delay").is_null()).select("name", "start").rows():
        print(f"    missed {name} at {iso_time(start)}")
    print(f"  {every['delay'].count()} of all {len(every)} episodes")
    print(f"  {false} false incidents in {truth.days():.1f} captured days: {false / truth.days():.1f} a day")


def flood(sources: int, folder: Path) -> None:
    traffic = Traffic(minutes=5, attack_count=1, kinds=("spoofed_flood",))
    attack = replace(traffic.attacks[0], rate=sources / 60, seconds=60)
    flows = attack.flows(np.random.default_rng(0), attack.start, attack.start + 60)
    as_records(pl.concat([*replace(traffic, attack_count=0), flows])).write_ndjson(folder / "flood.jsonl")
    with subprocess.Popen([*COMMAND, "detect", folder / "flood.jsonl"], stdout=subprocess.PIPE) as process:
        opened = [alert for alert in map(orjson.loads, process.stdout) if alert["status"] == "open"]
        peak = os.wait4(process.pid, 0)[2].ru_maxrss / 1e6
    print(f"  on {to_text(attack.target)}: {len(opened)} incidents, {peak:.2f} GB; {named(opened[:10])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder under which the captures are")
    parser.add_argument("parts", nargs="*", help="some of attacked, benign, darpa and flood; all by default")
    arguments = parser.parse_args()
    parts = arguments.parts or ("flood", "attacked", "benign", "darpa")
    logging.disable(logging.WARNING)

    def present(patterns: object) -> list[tuple[str, Path]]:
        return [
            (pattern, path)
            for pattern in patterns
            for path in arguments.data.rglob(pattern)
            if path.is_file()
        ]

    with tempfile.TemporaryDirectory() as name:
        if "flood" in parts:
            print("A generated flood from a million spoofed sources")
            flood(1_000_000, Path(name))
        for _, path in present(ATTACKED) if "attacked" in parts else ():
            print(f"{path.name}\n  names {named(incidents(path))}")
        for pattern, path in present(BENIGN) if "benign" in parts else ():
            print(path.name)
            benign(path, BENIGN[pattern], Path(name))
        for _, path in present(["darpa*.*"]) if "darpa" in parts else ():
            print(path.name)
            darpa(path)


if __name__ == "__main__":
    main()
