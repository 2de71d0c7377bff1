"""Each reader alone, from a file to flows, on generated flows and on collectors' samples repeated."""

import gzip
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import goflow2
import polars as pl

from flowprism.stream.readers.files import read_files
from flowprism.stream.readers.tally import Tally
from flowprism.stream.settings import Reading

from . import inputs
from .table import Plan, Row

SAMPLES = (
    *("argus/ctu-comma.binetflow", "aws-vpc/v2-default.log", "cicflowmeter/long-names.csv"),
    *("nfdump/1.7.1.csv", "nfdump/1.7.1.json", "nprobe/v3-columns-icmp.csv", "pmacct/nfacctd-epoch.jsonl"),
    *("suricata/eve-flow-and-netflow.jsonl", "zeek/conn-extra-columns.log", "zeek/conn-port-scan.jsonl"),
)
_ADDRESS = re.compile(rb"\d+\.\d+\.\d+\.\d+")


def _read(case: str, path: Path) -> Row:
    for _ in range(2):  # the first brings the file into memory
        began, tally = time.perf_counter(), Tally()
        for _ in read_files([str(path)], Reading(), tally):
            pass
    return Row(f"Reading {case}", time.perf_counter() - began, tally.flows + sum(tally.dropped.values()))


def _repeated(sample: Path, records: int, path: Path) -> None:
    content = sample.read_bytes()
    if sample.suffix == ".json":
        path.write_bytes(content * (records // content.count(b"{")))
        return
    lines = content.splitlines(keepends=True)
    body = [line for line in lines if _ADDRESS.search(line)]
    path.write_bytes(b"".join(lines[: lines.index(body[0])] + body * (records // len(body))))


def readers(plan: Plan) -> Iterator[Row]:
    source = inputs.generated(replace(plan, windows=2))
    table = cache(lambda: pl.read_ndjson(source))
    dates = [pl.from_epoch((pl.col(name) * 1000).cast(pl.Int64), "ms") for name in ("start", "end")]

    def as_goflow2(path: Path, binary: bool) -> None:
        goflow2.write(
            [pl.concat(read_files([str(source)], Reading(), Tally())).head(plan.flows)], path, binary
        )

    writers: dict[str, Callable[[Path], object]] = {
        "JSON lines": lambda path: table().write_ndjson(path),
        "a JSON array": lambda path: table().write_json(path),
        "CSV": lambda path: table().write_csv(path),
        "CSV with ISO dates": lambda path: table().with_columns(dates).write_csv(path),
        "CSV from a spreadsheet": lambda path: (
            table()
            .with_columns(dates)
            .write_csv(path, separator=";", datetime_format="%d.%m.%Y %H:%M:%S%.3f")
        ),
        "CSV in gzip": lambda path: path.write_bytes(gzip.compress(table().write_csv().encode(), 1)),
        "Parquet": lambda path: table().write_parquet(path),
        "GoFlow2 JSON": partial(as_goflow2, binary=False),
        "GoFlow2 protobuf": partial(as_goflow2, binary=True),
    }
    for case, write in writers.items():
        yield _read(f"{case}, generated", inputs.made(plan.folder / f"{source.stem} as {case}", write))
    for name in SAMPLES if plan.data else ():
        if sample := next(plan.data.rglob(name), None):
            path = inputs.made(
                plan.folder / f"{plan.flows}-{sample.name}", partial(_repeated, sample, plan.flows)
            )
            yield _read(f"{name}, repeated", path)
