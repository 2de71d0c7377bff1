"""What is particular to optical readings: their layout as a table, their units, and the topology file."""

from pathlib import Path

import polars as pl

from ..errors import FlowprismError
from . import cells
from .cells import Cells
from .layout import Layout, plain
from .sheets import read_sheet

MOST_FIBRES = 200_000
_ENDS = {
    "from": "from|source|src|a_end|from_device|from_node",
    "to": "to|destination|dst|target|z_end|to_device|to_node",
}


def _with_units(names: str, *units: str) -> str:
    """People put the unit in the header: `Input power (dBm)`."""
    return "|".join(f"{name}_{unit}" for unit in ("", *units) for name in names.split("|"))


_MEASURES = {
    "in_power": _with_units("in_power|input_power|rx_power", "dbm", "mw"),
    "out_power": _with_units("out_power|output_power|tx_power", "dbm", "mw"),
    "osnr": _with_units("osnr", "db"),
    "ber": "ber|pre_fec_ber",
    "q": _with_units("q_value|q_factor", "db"),
}
TELEMETRY = Layout(
    "optical",
    {
        "start": _with_units("timestamp|time|start|ts|datetime|date", "utc"),
        "device": "device|id|node|device_name|device_id",
        **_MEASURES,
        "q": f"q|q_db|{_MEASURES['q']}",  # too short a name to know the layout by
        "label": "failure|label",
    },
    signature="|".join(_MEASURES.values()),
)
DARK = -40.0  # dBm: what monitors show when there is no light
_RANGES = {"in_power": (DARK, 40), "out_power": (DARK, 40), "osnr": (0, 60), "ber": (0, 0.5), "q": (0, 40)}


def read_measure(measure: str, raw: pl.Series, separator: str) -> Cells:
    """Devices write no light as anything from -40 to minus infinity, and a monitor's limit as `<1e-12`."""
    in_milliwatts = measure.endswith("_power") and plain(raw.name).endswith("mw")
    if raw.dtype == pl.String:
        raw = raw.str.replace_all(r"(?i)^\s*[<>\u2264\u2265]=?\s*|\s*dBm?\s*$", "").str.replace(
            r"(?i)^\s*[-\u2212](inf\w*|\u221e)\s*$", "-99"
        )
    found = cells.real_numbers(raw, separator if separator != "," else "", whole=False)
    values = 10 * found.values.clip(0).log10() if in_milliwatts else found.values
    return Cells(values.clip(*_RANGES[measure]).cast(pl.Float32), found.bad)


def read_topology(path: Path) -> tuple[tuple[str, str], ...]:
    """The fibres, each in the light's direction."""
    rows = read_sheet(
        path, _ENDS, lambda found: len(found) == 2, "the header from,to and a row for each fibre"
    )
    rows = [row for row in rows if not row.first.startswith("#")]
    if not rows:
        raise FlowprismError(f"{path} lists no fibre")
    if len(rows) > MOST_FIBRES:
        raise FlowprismError(f"{path} has more than {MOST_FIBRES:,} fibres, which is the limit")
    fibres = [(row.cells["from"], row.cells["to"]) for row in rows]
    for row, (start, end) in zip(rows, fibres, strict=True):
        if row.beyond and not row.beyond.startswith("#"):
            raise FlowprismError(
                f"{path}, line {row.line}: more cells than the header has; a row is one fibre"
            )
        if not start or not end or start.casefold() == end.casefold():
            raise FlowprismError(
                f"{path}, line {row.line}: a fibre needs two different ends, not {start!r:.40}, {end!r:.40}"
            )
    return tuple(dict.fromkeys(fibres))
