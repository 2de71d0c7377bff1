"""Chains the stages over files, in one process and with no broker."""

from collections.abc import Iterator, Sequence

import polars as pl

from .flows import by_site
from .readers.files import read_files
from .readers.ordering import in_order, with_times
from .readers.tally import Tally
from .settings import Reading, Windowing
from .windows.graphs import Graphs
from .windows.panes import END_OF_TIME
from .windows.stage import Windows


def ordered_flows(
    paths: Sequence[str], reading: Reading, windowing: Windowing, tally: Tally
) -> Iterator[pl.DataFrame]:
    """The flows of all the files as one stream, by rising end time."""
    return in_order(with_times(read_files(paths, reading, tally), windowing))


def graphs_of(ordered: Iterator[pl.DataFrame], windowing: Windowing) -> Iterator[Graphs]:
    sites: dict[str, Windows] = {}
    for flows in ordered:
        for site, part in by_site(flows).items():
            if site not in sites:
                sites[site] = Windows(site, windowing)
            sites[site].add(part)
        for windows in sites.values() if len(flows) else ():
            yield from windows.advance(flows["end"][-1])
    for windows in sites.values():
        yield from windows.advance(END_OF_TIME)
