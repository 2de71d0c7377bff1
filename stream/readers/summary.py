"""What `inspect` says about files."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from ..flows import MEASURES, iso_time
from ..optical.stage import fibres_between
from ..settings import Reading
from .codes import LABEL_MEANINGS
from .files import read_files
from .tally import Tally


def summarise(
    paths: Sequence[str], reading: Reading, topology: Sequence[tuple[str, str]] = ()
) -> dict[str, Any]:
    tally = Tally()
    hosts = [pl.DataFrame(schema={"high": pl.UInt64, "low": pl.UInt64})]
    totals = dict.fromkeys(("packets", "bytes"), 0)
    labels = dict.fromkeys(LABEL_MEANINGS, 0)
    starts: list[int] = []
    devices: set[str] = set()
    values = 0
    for flows in read_files(paths, replace(reading, as_written=True), tally):
        hosts.append(
            pl.concat(flows.select(high=f"{end}_high", low=f"{end}_low") for end in ("src", "dst")).unique()
        )
        if sum(map(len, hosts[1:])) > len(hosts[0]):
            hosts = [pl.concat(hosts).unique()]
        for name in totals:
            totals[name] += sum(
                int(flows[column].cast(pl.Int128).sum()) for column in (name, f"reverse_{name}")
            )
        for name, meaning in LABEL_MEANINGS.items():
            labels[name] += int(flows["attack"].eq_missing(meaning).sum())
        start = flows["start"].fill_null(flows["end"]).drop_nulls()
        if "device" in flows.columns:
            devices.update(flows["device"].drop_nulls().unique())
            values += int(
                flows["values"].sum()
                if "values" in flows.columns
                else sum(flows[m].count() for m in MEASURES)
            )
        starts += [start[index] for index in (start.arg_min(), start.arg_max()) if index is not None]
    names = sorted(devices)
    placed = set(fibres_between(names, topology).ravel().tolist())
    return {
        "format": ", ".join(tally.bindings),
        "records": tally.flows,
        "addresses": pl.concat(hosts).drop_nulls().n_unique(),
        **totals,
        **({"devices": len(devices), "values": values} if devices else {}),
        **(
            {"not_in_topology": [name for n, name in enumerate(names) if n not in placed]} if topology else {}
        ),
        "first_start": iso_time(min(starts)) if starts else None,
        "last_start": iso_time(max(starts)) if starts else None,
        "skipped": tally.dropped,
        "labels": labels,
        "ignored": [
            name.strip()
            for binding in tally.bindings.values()
            for name in binding.names
            if name.strip() and name not in binding.columns.values()
        ],
        "columns": {
            field: name.strip()
            for binding in tally.bindings.values()
            for field, name in binding.columns.items()
            if name in binding.names
        },
    }
