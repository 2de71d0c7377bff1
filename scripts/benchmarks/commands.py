"""The other commands, from start to exit."""

import shutil
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace

import orjson
from rig import flowprism, new_cluster, own_broker

from flowprism.stream.demo.mesh import Mesh
from flowprism.stream.demo.traffic import Traffic

from . import inputs
from .processes import timed
from .table import Plan, Row


def _row(case: str, records: int, *arguments: object) -> Row:
    seconds, memory = timed(*arguments)
    return Row(f"`{arguments[0]}`" + f", {records:,} {case}" * bool(records), seconds, records, memory)


def commands(plan: Plan) -> Iterator[Row]:
    yield _row("", 0, "--help")
    large, model = inputs.generated(plan), plan.folder / "model"
    yield _row("generated flows", inputs.lines_in(large), "inspect", large)

    traffic = Traffic(2, minutes=60, attack_count=24, look_alike="discovery")
    small = inputs.made(plan.folder / "an-hour.jsonl", traffic.write)
    for path in (small, inputs.generated(replace(plan, windows=4))):
        flows = inputs.lines_in(path)
        yield _row("generated flows with labels", flows, "train", path, "--out", model)
        yield _row("generated flows without", flows, "train", path, "--out", model, "--ignore-labels")

    shutil.rmtree(store := plan.folder / "store", ignore_errors=True)
    yield _row("generated flows, with a store", inputs.lines_in(large), "detect", large, "--store", store)
    shutil.rmtree(store)
    opened = map(orjson.loads, flowprism("detect", small, "--store", store).splitlines())
    verdicts = {a["incident"]: "attack" if a["node"] in traffic.named else "benign" for a in opened}
    (plan.folder / "verdicts.csv").write_text("\n".join(["id,verdict", *map(",".join, verdicts.items())]))
    flowprism("feedback", "--csv", plan.folder / "verdicts.csv", "--store", store)
    yield _row("verdicts", len(verdicts), "retrain", "--store", store)

    for size in (100, 5000):
        readings, fibres = plan.folder / "readings.csv", plan.folder / "fibres.csv"
        Mesh(size=size, rounds=200, fault_count=20).write(readings, fibres)
        case = f"generated readings of {size:,} devices"
        yield _row(case, inputs.lines_in(readings) - 1, "detect", readings, "--topology", fibres)

    with nullcontext(plan.kafka) if plan.kafka else own_broker() as address:
        where = ("--kafka", address, "--prefix", new_cluster(address).prefix)
        path = inputs.generated(replace(plan, windows=2))
        yield _row("generated flows", inputs.lines_in(path), "replay", path, "--speed", "max", *where)
