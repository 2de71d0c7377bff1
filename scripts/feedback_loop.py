"""Measures what verdicts do, through the commands: generated look-alikes alert, are judged, and run again."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import orjson
import polars as pl

from flowprism.model.card import read_card
from flowprism.stream.demo.attacks import BRIEF
from flowprism.stream.demo.look_alikes import LOOK_ALIKES
from flowprism.stream.demo.traffic import Traffic
from flowprism.stream.settings import STARTER

VERDICTS = 20


def run(*arguments: object) -> str:
    command = [sys.executable, "-m", "flowprism.stream", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, check=True, text=True).stdout


def outcome(traffic: Traffic, path: Path, *options: object) -> tuple[int, float, float]:
    """The look-alikes named, the share of attacks named, and that of single attackers' windows flagged."""
    scores = path.with_name("scores.csv")
    named = {
        orjson.loads(line)["node"] for line in run("detect", path, "--scores", scores, *options).splitlines()
    }
    flows = pl.read_ndjson(path).filter(
        pl.col("label").is_in([a.kind for a in traffic.attacks if not a.converges])
    )
    attackers = flows.select(minute=(pl.col("end") // 60).cast(pl.Int64), node="src_ip").unique()
    table = pl.read_csv(scores, try_parse_dates=True).with_columns(
        minute=pl.col("window_start").dt.epoch("s") // 60
    )
    flagged = attackers.join(table, on=["minute", "node"])["score"] >= read_card(STARTER).threshold
    return (
        len(named & set(traffic.look_alikes.values())),
        len(named & set(traffic.named)) / len(traffic.named),
        flagged.mean(),
    )


def trial(look_alike: str, wrong: float, seed: int, folder: Path) -> str:
    size = {"hosts": 400, "flows_per_minute": 1000, "kinds": BRIEF, "look_alike": look_alike}
    past, later = (
        Traffic(2 * seed, 42, attack_count=9, **size),
        Traffic(2 * seed + 1, 240, attack_count=180, **size),
    )
    store = ("--store", folder / "store")
    alerts = map(orjson.loads, run("detect", past.write(folder / "past.jsonl"), *store).splitlines())
    opened, random = [alert for alert in alerts if alert["status"] == "open"], np.random.default_rng(seed)
    opened = [opened[index] for index in random.permutation(len(opened))[:VERDICTS]]
    attack = np.array([alert["node"] in past.named for alert in opened])
    attack[: round(wrong * len(opened))] ^= True
    verdicts = {
        "id": [alert["incident"] for alert in opened],
        "verdict": np.where(attack, "attack", "benign"),
    }
    pl.DataFrame(verdicts).write_csv(folder / "verdicts.csv")
    run("feedback", "--csv", folder / "verdicts.csv", *store)
    report = run("retrain", *store)
    print(report, file=sys.stderr)
    path = later.write(folder / "later.jsonl")
    before, after = outcome(later, path), outcome(later, path, *store)
    return (
        f"| {look_alike} | {len(opened)}, {wrong:.0%} wrong | {'yes' if 'Published' in report else 'no'} "
        f"| {before[0]} to {after[0]} "
        f"| {before[1]:.1%} to {after[1]:.1%} | {before[2]:.1%} to {after[2]:.1%} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("look_alikes", nargs="*", help=f"all by default: {', '.join(LOOK_ALIKES)}")
    parser.add_argument("--wrong", type=float, nargs="+", default=[0, 0.2], help="shares of the verdicts")
    parser.add_argument("--seed", type=int, default=30)
    arguments = parser.parse_args()
    print(
        "| Look-alike | Verdicts | Published | Look-alikes named | Attacks named | Attack windows flagged |"
    )
    print("|---|---|---|--:|--:|--:|")
    for wrong in arguments.wrong:
        for look_alike in arguments.look_alikes or LOOK_ALIKES:
            with tempfile.TemporaryDirectory() as name:
                print(trial(look_alike, wrong, arguments.seed, Path(name)), flush=True)


if __name__ == "__main__":
    main()
