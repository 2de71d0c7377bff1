"""The window stage's state as plain values and arrays, for checkpoints."""

import logging
from typing import Any

import numpy as np
import polars as pl

from ..optical.stage import Polling
from .exchanges import Exchanges, Nodes
from .exporters import Exporter
from .live import LiveWindows, Site
from .positions import Seen
from .stage import Pane, Windows
from .watermark import Moment, Reading, Recent

log = logging.getLogger(__name__)


def snapshot(live: LiveWindows) -> dict[str, Any]:
    return {
        "length": live.windowing.length,
        "stride": live.windowing.stride,
        "clock": live.clock,
        "readings": live.readings,
        "sites": [_site(name, site) for name, site in live.sites.items()],
    }


def _site(name: str, site: Site) -> dict[str, Any]:
    windows, panes = site.windows, site.windows.panes
    return {
        "name": name,
        "seen": site.seen,
        "ahead": site.ahead,
        "recent": site.progress.recent,
        "trail": list(site.progress.trail),
        "progress": {
            name: getattr(site.progress, name) for name in ("heard", "pauses", "resumed", "current", "last")
        },
        "ended": site.ended,
        "held": [pl.concat([held.flows for held in panes.held], how="diagonal", rechunk=True)]
        if panes.held
        else [],
        "open_from": None if panes.oldest_open is None else panes.oldest_open * panes.size,
        **({"polling": windows.snapshot()} if isinstance(windows, Polling) else _windows(windows)),
    }


def _windows(windows: Windows) -> dict[str, Any]:
    history = windows.history
    return {
        "closed": windows.closed,
        "next_window": windows.next_window,
        "exporters": windows.exporters.known,
        "panes": windows.exporters.panes,
        "history": {
            "clock": history.clock,
            "keys": history.keys.view(np.uint8),
            "last_seen": history.last_seen,
            "local": history.local,
            "rows": history.rows,
        },
        "pairs": {name: getattr(windows.pairs, name) for name in ("clock", "keys", "table")},
    }


def restore(live: LiveWindows, state: dict[str, Any]) -> None:
    live.clock = state["clock"]
    live.readings = {source: Reading(**reading) for source, reading in state["readings"].items()}
    same_windows = (state["length"], state["stride"]) == (live.windowing.length, live.windowing.stride)
    for saved in state["sites"]:
        site = live.sites[saved["name"]] = Site(saved["name"], live.windowing)
        site.seen = {source: Seen(**seen) for source, seen in saved["seen"].items()}
        site.ahead = saved["ahead"]
        site.progress.recent = {source: Recent(**recent) for source, recent in saved["recent"].items()}
        site.progress.trail.extend(Moment(**moment) for moment in saved["trail"])
        vars(site.progress).update(saved["progress"])
        site.ended = saved["ended"]
        windows = site.windows
        for flows in saved["held"]:
            windows.add(flows)
        if saved["open_from"] is not None:
            windows.panes.oldest_open = saved["open_from"] // windows.panes.size
        if isinstance(windows, Polling):
            windows.restore(saved["polling"])
            continue
        windows.exporters.known = {name: Exporter(**known) for name, known in saved["exporters"].items()}
        windows.exporters.panes = saved["panes"]
        if not same_windows:
            log.warning(
                "site %r: the window or step has changed, so its hosts' history starts afresh", saved["name"]
            )
            continue
        windows.next_window = saved["next_window"]
        windows.closed = [
            Pane(pane["number"], pane["flows"], Nodes(**pane["nodes"]), Exchanges(**pane["exchanges"]))
            for pane in saved["closed"]
        ]
        history, past = windows.history, saved["history"]
        history.clock, history.keys = past["clock"], past["keys"].view("S16")
        history.last_seen, history.local = past["last_seen"], past["local"]
        # Format 1 has fewer columns, and no pairs.
        history.rows = np.pad(past["rows"], [(0, 0), (0, history.rows.shape[1] - past["rows"].shape[1])])
        vars(windows.pairs).update(saved.get("pairs", {}))
