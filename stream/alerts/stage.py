"""The scoring stage: graphs in, alerts out."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ...model import file
from ...model.blend import choose_device
from ...model.graph import Graph
from ...model.host_model import Scored
from ..errors import FlowprismError
from ..flows import extras_of, iso_time
from ..windows.flow_features import FLOW_NAMES
from ..windows.graphs import Graphs
from ..windows.grouping import Index
from ..windows.table import Table
from ..windows.vocabulary import NAMES
from .alert import Alert, Status, identifier
from .evidence import conversations_of, explain
from .flow_scores import most_suspicious, score_flows
from .incidents import Incident, Incidents
from .records import score_records
from .suspects import Suspect, suspects_by_window

log = logging.getLogger(__name__)

_OTHER_INPUT = (
    "a window of {} is waiting, and the model is for {}; give every service the same model, and score "
    "what waits with `flowprism run score --drain` and a model that fits it"
)


def _places(needed: list[str], known: list[str], path: Path) -> Index:
    if unknown := set(needed) - set(known):
        raise FlowprismError(f"{path} needs features that this release lacks: {', '.join(sorted(unknown))}")
    return np.array([known.index(name) for name in needed], np.intp)


class Scorer:
    """A loaded model. It keeps nothing between windows: each site's state is its `Incidents`."""

    def __init__(self, path: Path, device: str = "auto") -> None:
        self.detector = file.load(path, choose_device(device))
        self.model, self.card = self.detector.hosts, self.detector.card
        self._columns = _places([] if self.card.columns else self.card.features, NAMES, path)
        self._flow_columns = _places(self.card.flow_features, FLOW_NAMES, path)

    def score(self, graphs: Graphs) -> Scored:
        if self.card.columns:
            raise FlowprismError(_OTHER_INPUT.format("hosts", "a table's records"))
        graph = Graph(
            *(torch.from_numpy(part) for part in (graphs.row_starts, graphs.columns, graphs.window))
        )
        features = graphs.features if self.card.features == NAMES else graphs.features[self._columns]
        return self.model.score(torch.from_numpy(features).T, graph)

    def score_flows(self, graphs: Graphs) -> NDArray[np.float64]:
        """Of every conversation."""
        assert self.detector.flows
        rows = np.arange(len(graphs.conversations.opener))
        return score_flows(self.detector.flows, self._flow_columns, graphs, rows)

    def score_table(self, table: Table) -> tuple[NDArray[np.float64], list[Alert]]:
        if not self.card.columns or set(self.card.columns) - set(extras_of(table.records)):
            raise FlowprismError(_OTHER_INPUT.format("a table's records", "other input"))
        return score_records(self.detector, table)

    def _explain(
        self, graphs: Graphs, scored: Scored, suspects: list[Suspect]
    ) -> list[tuple[str, dict[str, Any]]]:
        if not suspects:
            return []
        rows = list(conversations_of(graphs, suspects))
        explained = list(explain(graphs, scored, self._columns, suspects, rows))
        if self.detector.flows:
            named = most_suspicious(self.detector.flows, self._flow_columns, graphs, rows)
            for (_, evidence), flows in zip(explained, named, strict=True):
                evidence["flows"] = flows
        return explained

    def alerts(self, graphs: Graphs, scored: Scored, incidents: Incidents) -> list[Alert]:
        named = suspects_by_window(graphs, scored.scores, self.model.threshold)

        # Evidence is gathered for all the windows at once, and only for what is told.
        events: list[tuple[Status, Incident, Incident, int]] = []
        told: list[Suspect] = []
        for index, start in enumerate(graphs.starts.tolist()):
            events += [("closed", incident, incident, 0) for incident in incidents.expire(start)]
            scores = {key: suspect.score for key, suspect in named.get(index, {}).items()}
            news, held_back = incidents.observe(start, graphs.length, scores)
            events += [(status, incident, replace(incident), held_back) for status, incident in news]
            told += [named[index][incident.node, incident.role] for _, incident in news]
            if held_back:
                log.warning(
                    "%s: %d more hosts are over the threshold than can be named", iso_time(start), held_back
                )

        explained = zip(told, self._explain(graphs, scored, told), strict=True)
        alerts = []
        for status, incident, then, held_back in events:
            if status == "closed":
                alerts.append(self._closing(graphs.site, incident, "Quiet since"))
                continue
            suspect, (kind, evidence) = next(explained)
            if kind != "anomaly":
                incident.kind = kind
            evidence |= {"held_back": held_back} if held_back else {}
            alerts.append(self._alert(graphs.site, then, status, incident.kind, suspect.score, evidence))
        return alerts

    def finish(self, site: str, incidents: Incidents) -> list[Alert]:
        """The input has ended or gone quiet: close what is still open."""
        return [
            self._closing(site, incident, "No more flows have come; last seen")
            for incident in incidents.close_all()
        ]

    def _closing(self, site: str, incident: Incident, why: str) -> Alert:
        since, until = iso_time(incident.first), iso_time(incident.last + incident.length)
        evidence = {
            "summary": f"{why} {until}. Named in {incident.windows} window{'s' * (incident.windows > 1)}.",
            "since": since,
            "windows": incident.windows,
        }
        return self._alert(site, incident, "closed", incident.kind, incident.peak, evidence)

    def _alert(
        self, site: str, incident: Incident, status: Status, kind: str, score: float, evidence: dict[str, Any]
    ) -> Alert:
        return Alert(
            id=identifier(site, incident.node, incident.role, status, incident.last),
            incident=identifier(site, incident.node, incident.role, "incident", incident.first),
            status=status,
            site=site,
            node=incident.node,
            role=incident.role,
            kind=kind,
            score=round(score, 6),
            window_start=iso_time(incident.last),
            window_end=iso_time(incident.last + incident.length),
            model=self.card.name,
            evidence=evidence,
        )
