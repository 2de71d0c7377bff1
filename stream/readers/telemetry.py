"""What is particular to optical readings: their layout as a table, their units, and the topology file."""

import csv
import io
from pathlib import Path

import polars as pl

from ..errors import FlowprismError
from . import cells
from .cells import Cells
from .layout import Layout, find_column

MOST_FIBRES = 200_000

TELEMETRY = Layout(
    "optical",
    {
        "start": "timestamp|time|start|ts|datetime",
        "device": "device|id|node",
        "in_power": "in_power|input_power|rx_power",
        "out_power": "out_power|output_power|tx_power",
        "osnr": "osnr",
        "ber": "ber|pre_fec_ber",
        "q": "q|q_value|q_factor",
        "label": "failure|label",
    },
    signature="in_power|input_power|rx_power|out_power|output_power|tx_power|osnr|ber|pre_fec_ber|q_value|q_factor",
)
DARK = -40.0  # dBm: what monitors show when there is no light
_RANGES = {"in_power": (DARK, 40), "out_power": (DARK, 40), "osnr": (0, 60), "ber": (0, 0.5), "q": (0, 40)}


def read_measure(measure: str, raw: pl.Series, separator: str) -> Cells:
    """Devices write no light as anything from -40 to minus infinity."""
    if raw.dtype == pl.String:
        raw = (
            raw.str.replace("\u2212", "-")
            .str.replace(r"(?i)\s*dBm?\s*$", "")
            .str.replace(r"(?i)^\s*-inf\w*\s*$", "-99")
        )
    found = cells.real_numbers(raw, separator if separator != "," else "", whole=False)
    return Cells(found.values.clip(*_RANGES[measure]).cast(pl.Float32), found.bad)


def read_topology(path: Path) -> tuple[tuple[str, str], ...]:
    """The fibres, each in the light's direction."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = io.StringIO(file.read(200 * MOST_FIBRES)).readlines()
    for index, separator in ((index, mark) for index in range(min(len(lines), 200)) for mark in ",;\t|"):
        names = [name.strip(' "\n') for name in lines[index].split(separator)]
        ends = [find_column(names, wanted) for wanted in ("from|source|a_end", "to|destination|target|z_end")]
        if ends[0] and ends[1]:
            places = names.index(ends[0]), names.index(ends[1])
            break
    else:
        raise FlowprismError(f"{path} needs the header from,to and then a row for each fibre")
    if len(lines) > MOST_FIBRES:
        raise FlowprismError(f"{path} has more than {MOST_FIBRES:,} fibres, which is the limit")
    reader = csv.reader(lines[index + 1 :], delimiter=separator, skipinitialspace=True)
    fibres: dict[tuple[str, str], None] = {}
    try:
        for row in (row for row in reader if "".join(row).strip() and not row[0].startswith("#")):
            start, end = ("".join(row[place : place + 1]).strip() for place in places)
            if not start or not end or start.casefold() == end.casefold():
                raise csv.Error("a fibre needs two different ends")
            fibres[start, end] = None
    except csv.Error as error:
        raise FlowprismError(f"{path}, line {index + 1 + reader.line_num}: {error}") from error
    if not fibres:
        raise FlowprismError(f"{path} lists no fibre")
    return tuple(fibres)
