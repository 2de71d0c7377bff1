"""Chains the stages over files, in one process and with no broker."""

import logging
from collections.abc import Iterator, Sequence

import polars as pl

from .errors import FlowprismError
from .flows import MOST_SITES, by_site
from .optical.stage import Polling
from .readers.files import read_files
from .readers.ordering import in_order, with_times
from .readers.tally import Tally
from .settings import Reading, Windowing
from .windows.exporters import Silence
from .windows.panes import END_OF_TIME
from .windows.stage import Window, Windows, stage_for

log = logging.getLogger(__name__)


def ordered_flows(
    paths: Sequence[str], reading: Reading, windowing: Windowing, tally: Tally
) -> Iterator[pl.DataFrame]:
    """The flows of all the files as one stream, by rising end time."""
    return in_order(with_times(read_files(paths, reading, tally), windowing))


def graphs_of(ordered: Iterator[pl.DataFrame], windowing: Windowing) -> Iterator[Window]:
    return (item for item in windows_of(ordered, windowing) if not isinstance(item, Silence))


def windows_of(ordered: Iterator[pl.DataFrame], windowing: Windowing) -> Iterator[Window | Silence]:
    sites: dict[str, Windows | Polling] = {}
    for flows in ordered:
        for site, part in by_site(flows).items():
            if site not in sites:
                sites[site] = stage_for(site, windowing)
            sites[site].add(part)
        if len(sites) > MOST_SITES:
            raise FlowprismError(f"the records name more than {MOST_SITES:,} sites; check --site-field")
        for windows in sites.values() if len(flows) else ():
            yield from windows.advance(flows["end"][-1])
            yield from windows.exporters.take_news()
    for windows in sites.values():
        yield from windows.advance(END_OF_TIME)
        windows.exporters.end()
        yield from windows.exporters.take_news()
        if hurried := windows.panes.counts["hurried"]:
            log.warning(
                "%s flows were in windows too large to hold, which were scored in pieces", f"{hurried:,}"
            )
