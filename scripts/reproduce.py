"""Runs the two papers' experiments on the data at hand, and prints each as a Markdown table."""

import argparse
import json
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from hashlib import sha256
from pathlib import Path

from data_sets import SOURCES, FlowsAsNodes, load

from flowprism.model.blend import choose_device
from flowprism.model.fitting import Recipe
from flowprism.model.network import Architecture
from flowprism.model.ticl import FlowArchitecture
from flowprism.stream.evaluation.plan import ALL_BASELINES, Plan
from flowprism.stream.evaluation.run import evaluate
from flowprism.stream.evaluation.tables import figure
from flowprism.stream.runtime import tune_process

HOSTS = ("darpa", "unsw-nb15", "ctu-13", "zeek")
FLOWS = ("unsw-nb15", "nf-bot-iot-v2")
TREES = ("trees", "trees-graph")
SPARSE = (*TREES, "random-forest", "graphsage", "gin", "bwgnn")  # these keep no vector for each edge
RANKING = ("average_precision", "f1")
OPERATIONS = ("episodes_found", "seconds_to_first_alert", "false_incidents_per_day")


@dataclass(frozen=True)
class Run:
    data: str
    level: str = "node"
    split: str = "time"
    baselines: tuple[str, ...] = ()
    label_share: float = 1.0
    nodes: Architecture = Architecture()  # noqa: RUF009
    flows: FlowArchitecture = FlowArchitecture()  # noqa: RUF009


@dataclass(frozen=True)
class Cell:
    row: str  # "{}" stands for each model's name
    column: str
    run: Run
    figures: tuple[str, ...] = ("macro_f1",)
    model: str = ""  # the only one to show


def flows(name: str, **settings: object) -> Run:
    return Run(name, "flow", "random", **settings)


def node_split(name: str) -> str:
    return "time" if name in HOSTS else "random"


def experiments() -> Iterator[tuple[str, Cell]]:
    for name in HOSTS:
        yield "hosts", Cell("{}", name, Run(name, baselines=ALL_BASELINES), RANKING)
    yield "incidents", Cell("{}", "darpa", Run("darpa", baselines=ALL_BASELINES), OPERATIONS)
    for name in FLOWS:
        yield "flows", Cell("{}", f"{name}, random", flows(name, baselines=ALL_BASELINES))
    for name in ("unsw-nb15", "ctu-13"):
        yield "flows", Cell("{}", f"{name}, by time", Run(name, "flow", baselines=ALL_BASELINES))
    for name in ("cicids2017", "nsl-kdd", "kddtest+", "kddcup99", "unsw-nb15-records"):
        baselines = ALL_BASELINES if name == "cicids2017" else TREES
        yield "records", Cell("{}", name, Run(name, split="random", baselines=baselines))
    for name in ("amazon", "tolokers", "t-finance", "questions"):
        run = Run(name, split="random", baselines=ALL_BASELINES if name == "questions" else SPARSE)
        yield "graphs", Cell("{}", name, run, ("auroc", "average_precision", "recall_at_k"))
    for name in (*HOSTS, "cicids2017", "nsl-kdd"):
        yield "few-labels", Cell("{}", name, Run(name, "node", node_split(name), TREES, 0.01), RANKING)
    for name in FLOWS:
        for share in (0.01, 0.1, 0.3, 0.6) if name == "unsw-nb15" else (0.01,):
            run = flows(name, baselines=("trees", "e-graphsage-res"), label_share=share)
            yield "flow-labels", Cell("{}", f"{name}, {share:.0%}", run)
    for name in ("unsw-to-bot-iot", "bot-iot-to-unsw"):
        yield (
            "transfer",
            Cell("{}", name, flows(name, baselines=("trees", "e-graphsage-res")), ("macro_f1", "auroc")),
        )

    for row, nodes in {
        "whole": Architecture(),
        "no wavelets": Architecture(order=0),
        "no metapaths": Architecture(channels=0),
        "no auxiliary loss": Architecture(margin_weight=0),
    }.items():
        for name in ("darpa", "ctu-13", "cicids2017", "amazon"):
            run = Run(name, split=node_split(name), nodes=nodes)
            yield "node-ablations", Cell(row, name, run, RANKING, "pseudometapathnet")
    for layers in (1, 2, 4):
        for cutoff in (0.5, 0.7, 0.9):
            run = Run("ctu-13", nodes=Architecture(layers=layers, cutoff=cutoff, adaptive=False))
            yield "layers", Cell(f"{layers} layers", f"cutoff {cutoff}", run, RANKING, "pseudometapathnet")
    for row, architecture in {
        "whole": FlowArchitecture(),
        "no interpolation": FlowArchitecture(interpolation=False),
        "no contrast": FlowArchitecture(contrast=False),
        "neither": FlowArchitecture(interpolation=False, contrast=False),
        **{f"{count} new edges": FlowArchitecture(interpolated=count) for count in (100, 500, 2000)},
    }.items():
        for name in FLOWS if architecture.interpolated is None else FLOWS[:1]:
            yield "flow-ablations", Cell(row, name, flows(name, flows=architecture), model="ticl")
    for name in FLOWS:
        yield "construction", Cell("flows as edges (TICL)", name, flows(name), model="ticl")
        run = Run(name, "flows as nodes", "random", ("graphsage",))
        yield "construction", Cell("flows as nodes (GraphSAGE)", name, run, model="graphsage")


def main() -> None:
    tables: dict[str, list[Cell]] = {}
    for name, cell in experiments():
        tables.setdefault(name, []).append(cell)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder under which the data sets' files are")
    parser.add_argument("experiments", nargs="*", help=f"all by default: {', '.join(tables)}")
    parser.add_argument(
        "--files", nargs="+", action="append", default=[], help="a data set's name, then its files"
    )
    parser.add_argument("--all-baselines", action="store_true", help="also those that are slow on large data")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder for each run's result, to resume from")
    arguments = parser.parse_args()
    given = {name: paths for name, *paths in arguments.files}
    if unknown := (set(arguments.experiments) - set(tables)) | (set(given) - set(SOURCES)):
        parser.error(f"unknown: {', '.join(unknown)}; the data sets are {', '.join(SOURCES)}")
    tune_process()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("flowprism").setLevel(logging.ERROR)
    logging.getLogger("flowprism.stream.evaluation").setLevel(logging.INFO)
    dataset = lru_cache(1)(lambda name: load(name, arguments.data, given))

    @cache
    def summaries(run: Run) -> list[dict]:
        baselines = ALL_BASELINES if arguments.all_baselines and run.baselines else run.baselines
        key = sha256(repr((run, baselines, arguments.seeds, given)).encode()).hexdigest()[:16]
        kept = arguments.keep and arguments.keep / f"{run.data}-{key}.json"
        if kept and kept.exists():
            return json.loads(kept.read_text())
        data, level = dataset(run.data), run.level
        if data is None:
            logging.warning("%s is not here, and is left out", run.data)
            return []
        if level == "flows as nodes":
            data, level = FlowsAsNodes(data), "node"
        plan = Plan(run.split, arguments.seeds, 0, baselines, (level,), run.label_share)
        results = evaluate(data, plan, choose_device(), Recipe(run.nodes, flow_architecture=run.flows))
        found = [result.summary() for result in results]
        if kept:
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.write_text(json.dumps(found))
        return found

    for name in arguments.experiments or tables:
        rows: dict[str, dict[str, str]] = {}
        for cell in tables[name]:
            for summary in summaries(cell.run):
                if cell.model in ("", summary["model"]):
                    shown = [figure(summary, of, 1 if of in OPERATIONS else 3) for of in cell.figures]
                    rows.setdefault(cell.row.format(summary["model"]), {})[cell.column] = " / ".join(shown)
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        print(f"\n## {name}: {' / '.join(tables[name][0].figures)}\n")
        print("| |", " | ".join(columns), "|\n|---|" + "--:|" * len(columns))
        for row, cells in rows.items():
            print("|", row, "|", " | ".join(cells.get(column, "") for column in columns), "|", flush=True)


if __name__ == "__main__":
    main()
