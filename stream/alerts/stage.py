"""The scoring stage: graphs in, alerts out."""

import logging
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from ...model import file
from ...model.graph import Graph
from ...model.host_model import Scored, choose_device
from ..addresses import to_text
from ..errors import FlowprismError
from ..flows import iso_time
from ..windows.graphs import Graphs
from ..windows.vocabulary import NAMES
from .alert import Alert, Status, identifier
from .evidence import explain
from .incidents import Incident, Incidents, Key
from .suspects import Suspect, find_suspects

log = logging.getLogger(__name__)


class Scorer:
    """A loaded model. It keeps nothing between windows: each site's state is its `Incidents`."""

    def __init__(self, path: Path, device: str = "auto") -> None:
        self.model, self.card = file.load(path, choose_device(device))
        if unknown := set(self.card.features) - set(NAMES):
            raise FlowprismError(
                f"{path} needs features that this release lacks: {', '.join(sorted(unknown))}"
            )
        if self.card.features != NAMES:
            raise FlowprismError(f"{path} was not trained on this release's host features")

    def score(self, graphs: Graphs) -> Scored:
        graph = Graph(
            *(torch.from_numpy(part) for part in (graphs.row_starts, graphs.columns, graphs.window))
        )
        return self.model.score(torch.from_numpy(graphs.features).T, graph)

    def alerts(self, graphs: Graphs, scored: Scored, incidents: Incidents) -> list[Alert]:
        window = graphs.window
        named: dict[int, dict[Key, Suspect]] = defaultdict(dict)
        for suspect in find_suspects(graphs, scored.scores, self.model.threshold):
            named[window[suspect.node]][to_text(graphs.addresses[suspect.node]), suspect.role] = suspect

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

        explained = zip(told, explain(graphs, scored, told), strict=True)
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
