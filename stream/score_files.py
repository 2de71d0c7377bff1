"""The CSV files of every node's and every flow's score."""

from typing import IO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .flows import iso_time
from .optical.rounds import Rounds
from .records import address_texts
from .windows.exchanges import NEVER, NO_PORT, NO_PROTOCOL
from .windows.flow_features import flow_ends
from .windows.graphs import Graphs
from .windows.stage import Window
from .windows.table import Table

NODE_COLUMNS = "window_start,node,score"
FLOW_COLUMNS = "window_start,start,src_ip,src_port,dst_ip,dst_port,protocol,score"


def as_text(text: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return "'" * text.startswith(("=", "+", "-", "@", "\t", "\r")) + text


class ScoreFile:
    def __init__(self, file: IO[bytes], columns: str, with_site: bool) -> None:
        self._file = file
        self._with_site = with_site
        file.write((columns + ",site" * with_site + "\n").encode())

    def write_nodes(self, item: Window, scores: NDArray[np.float64]) -> None:
        if isinstance(item, Table):
            self._write(
                item.site, pl.repeat(iso_time(item.start), len(scores), eager=True), item.names, scores
            )
        elif isinstance(item, Rounds):
            names = pl.Series([as_text(name) for name in item.devices] * len(item.starts))
            self._write(item.site, _starts(item).gather(item.window), names, scores)
        else:
            self._write(item.site, _starts(item).gather(item.window), address_texts(item.addresses), scores)

    def write_flows(self, graphs: Graphs, scores: NDArray[np.float64]) -> None:
        talks, (hosts, ports) = graphs.conversations, flow_ends(graphs, slice(None))
        texts = address_texts(graphs.addresses)
        start = pl.Series(talks.start).replace(NEVER, None).cast(pl.Datetime("us"))
        self._write(
            graphs.site,
            _starts(graphs).gather(graphs.window[hosts[0]]),
            start.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ"),
            *(
                c
                for end in (0, 1)
                for c in (texts.gather(hosts[end]), pl.Series(ports[end]).replace(NO_PORT, None))
            ),
            pl.Series(talks.protocol).replace(NO_PROTOCOL, None),
            scores,
        )

    def _write(self, site: str, *columns: pl.Series | NDArray[np.float64]) -> None:
        table = pl.DataFrame({str(index): column for index, column in enumerate(columns)})
        table = table.with_columns(site=pl.lit(as_text(site))) if self._with_site else table
        self._file.write(table.write_csv(include_header=False).encode())


def _starts(graphs: Graphs | Rounds) -> pl.Series:
    return pl.Series([iso_time(start) for start in graphs.starts.tolist()])
