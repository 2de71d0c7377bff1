"""Runs a model's test scores through the incident rules, as `detect` would, and counts the outcome."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..alerts.incidents import Incident, Incidents
from ..alerts.suspects import Suspects
from ..windows.graphs import Graphs
from .episodes import Truth, episodes, false_incidents, spans_of


def incident_spans(windows: Sequence[Graphs], scores: NDArray[np.float64], threshold: float) -> pl.DataFrame:
    """`scores` holds every node's of all the windows, one after another."""
    sites: dict[str, Incidents] = defaultdict(Incidents)
    closed: list[tuple[str, Incident]] = []
    cuts = np.cumsum([len(graphs.addresses) for graphs in windows])
    for graphs, own in zip(windows, np.split(scores, cuts), strict=False):
        suspects, incidents = Suspects(graphs, own, threshold), sites[graphs.site]
        for index, start in enumerate(graphs.starts.tolist()):
            closed += [(graphs.site, incident) for incident in incidents.expire(start)]
            incidents.observe(start, graphs.length, suspects.of_window(index, incidents.open))
    closed += [(site, incident) for site, incidents in sites.items() for incident in incidents.close_all()]
    return spans_of((site, i.node, i.first, i.last + i.length) for site, i in closed)


class Operations:
    """The test part of timed flows: the windows that hold it, and a mask of its nodes among theirs."""

    def __init__(self, windows: Sequence[Graphs], test: NDArray[np.bool_], truth: Truth) -> None:
        self._windows, self._test = windows, test
        since = int(np.concatenate([graphs.starts[graphs.window] for graphs in windows])[test].min())
        self._touches, self._days = truth.touches(since), truth.days(since)

    def count(self, scores: NDArray[np.float64], threshold: float) -> dict[str, float | None]:
        everywhere = np.full(len(self._test), -1.0)
        everywhere[self._test] = scores
        spans = incident_spans(self._windows, everywhere, threshold)
        delays = episodes(self._touches, spans, self._windows[0].length)["delay"]
        return {
            "episodes": len(delays),
            "episodes_found": delays.count(),
            "seconds_to_first_alert": float(np.median(delays.drop_nulls())) if delays.count() else None,
            "false_incidents_per_day": len(false_incidents(self._touches, spans)) / self._days,
        }
