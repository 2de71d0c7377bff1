"""The scoring stage: graphs in, alerts out."""

import logging
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ...model import file
from ...model.blend import choose_device
from ...model.graph import Graph
from ...model.host_model import Scored
from ..errors import FlowprismError, Misfit
from ..flows import SECOND, TELEMETRY, extras_of, iso_time
from ..optical import scoring as optical
from ..optical.features import DEVICE_NAMES
from ..optical.rounds import Rounds
from ..settings import STARTER
from ..windows.exporters import Silence
from ..windows.flow_features import FLOW_NAMES
from ..windows.graphs import Graphs
from ..windows.grouping import Index
from ..windows.table import Table
from ..windows.vocabulary import NAMES
from .alert import Alert, Status, identifier
from .allowlist import Allowlist
from .evidence import conversations_of, explain
from .flow_scores import most_suspicious, score_flows
from .incidents import Incident, Incidents
from .records import score_records
from .silence import silence_alert
from .suspects import Suspect, Suspects

log = logging.getLogger(__name__)


@dataclass
class Outcome:
    """Of scoring some windows."""

    alerts: list[Alert] = field(default_factory=list)
    named: dict[int, dict[str, Index]] = field(
        default_factory=dict
    )  # by window: each incident's flagged nodes
    told: set[int] = field(default_factory=set)  # the windows that an alert has its evidence from


def places(needed: list[str], known: list[str], model: str) -> Index:
    if unknown := set(needed) - set(known):
        raise FlowprismError(f"{model} needs features that this release lacks: {', '.join(sorted(unknown))}")
    return np.array([known.index(name) for name in needed], np.intp)


def _incident_id(site: str, incident: Incident) -> str:
    return identifier(site, incident.node, incident.role, "incident", incident.first)


class Scorer:
    """A loaded model. Nothing in it decides a later window's alerts: each site's state is its `Incidents`."""

    def __init__(self, model: Path | bytes, device: str = "auto", allowlist: Allowlist | None = None) -> None:
        self.detector = file.load(model, choose_device(device))
        self.model, self.card = self.detector.hosts, self.detector.card
        self.allowlist = allowlist or Allowlist()
        self.suppressed: Counter[str] = Counter()  # by the allowlist: hosts in windows, by kind
        self.held_back = 0
        name = f"model {self.card.name}"
        self.columns = places([] if self.card.columns else self.card.features, NAMES, name)
        self._flow_columns = places(self.card.flow_features, FLOW_NAMES, name)

    def check(self, item: object) -> None:
        """On Kafka, windows may have been made for another model."""
        card, waiting = self.card, None
        if isinstance(item, Table) and not (card.columns and {*card.columns} <= {*extras_of(item.records)}):
            waiting = "a table's records"
        elif isinstance(item, Graphs) and (card.columns or item.length != round(card.window * SECOND)):
            waiting = f"{item.length / SECOND:g}s"
        if waiting:
            raise Misfit(
                f"a window of {waiting} is waiting, and the model is for "
                f"{'a table' if card.columns else f'{card.window:g}s'}; give every service the same "
                "model, and score what waits with `flowprism run score --drain` and a model that fits it"
            )

    def score(self, graphs: Graphs) -> Scored:
        graph = Graph(
            *(torch.from_numpy(part) for part in (graphs.row_starts, graphs.columns, graphs.window))
        )
        features = graphs.features if self.card.features == NAMES else graphs.features[self.columns]
        return self.model.score(torch.from_numpy(features).T, graph)

    def score_flows(self, graphs: Graphs) -> NDArray[np.float64]:
        """Of every conversation."""
        assert self.detector.flows
        rows = np.arange(len(graphs.conversations.opener))
        return score_flows(self.detector.flows, self._flow_columns, graphs, rows)

    def score_table(self, table: Table) -> tuple[NDArray[np.float64], list[Alert]]:
        return score_records(self.detector, table)

    def judge(self, graphs: Graphs, scored: Scored, incidents: Incidents) -> Outcome:
        threshold = self.card.threshold_for(graphs.site)
        suspects = Suspects(graphs, scored.scores, threshold, self.allowlist, self.suppressed)
        outcome = Outcome()
        # Evidence is gathered for all the windows at once, and only for what is told.
        events: list[tuple[Status, Incident, int]] = []
        told: list[Suspect] = []
        for index, start in enumerate(graphs.starts.tolist()):
            events += [("closed", incident, 0) for incident in incidents.expire(start)]
            if not (named := suspects.of_window(index, incidents.open)):
                continue
            news, held_back = incidents.observe(start, graphs.length, named)
            events += [(status, replace(incident), held_back) for status, incident in news]
            told += [named[incident.node, incident.role] for _, incident in news]
            outcome.told |= {index} if news else set()
            outcome.named[index] = {
                _incident_id(graphs.site, incidents.open[key]): suspect.sources
                for key, suspect in named.items()
                if key in incidents.open
            }
            self.held_back += held_back
            if held_back:
                log.warning(
                    "%s: %d more hosts are over the threshold than can be named", iso_time(start), held_back
                )

        explained = zip(told, self._explain(graphs, scored, told), strict=True)
        for status, incident, held_back in events:
            if status == "closed":
                outcome.alerts.append(self._closing(graphs.site, incident, incidents, "Quiet since"))
                continue
            suspect, evidence = next(explained)
            evidence |= {"threshold": round(threshold, 3)} | ({"held_back": held_back} if held_back else {})
            outcome.alerts.append(self._alert(graphs.site, incident, status, suspect.score, evidence))
        return outcome

    @cached_property
    def optical(self) -> file.Detector:
        """The detector with a model of devices: its own, or else the starter's."""
        if self.detector.devices:
            return self.detector
        return file.with_devices_of(self.detector, file.load(STARTER, self.model.device))

    @cached_property
    def device_columns(self) -> Index:
        return places(self.optical.card.device_features, DEVICE_NAMES, f"model {self.card.name}")

    def score_rounds(self, rounds: Rounds) -> NDArray[np.float64]:
        assert self.optical.devices
        return optical.score_rounds(self.optical.devices, self.device_columns, rounds)

    def judge_rounds(self, rounds: Rounds, scores: NDArray[np.float64], incidents: Incidents) -> Outcome:
        assert self.optical.devices
        site, outcome = rounds.site, Outcome()
        threshold = self.card.device_thresholds.get(site, self.optical.devices.threshold)
        for found in optical.findings(rounds, scores, threshold, incidents, self.allowlist, self.suppressed):
            outcome.alerts += [self._closing(site, own, incidents, "Normal since") for own in found.closed]
            for status, incident, evidence in found.told:
                outcome.alerts.append(
                    self._alert(site, incident, status, found.faults[incident.node].score, evidence)
                )
                outcome.told.add(found.index)
            outcome.named[found.index] = {
                _incident_id(site, incidents.open[name, "device"]): np.array([fault.device, *fault.seen_by])
                for name, fault in found.faults.items()
                if (name, "device") in incidents.open
            }
        return outcome

    def _explain(self, graphs: Graphs, scored: Scored, suspects: list[Suspect]) -> list[dict[str, Any]]:
        if not suspects:
            return []
        rows = list(conversations_of(graphs, suspects))
        explained = list(explain(graphs, scored, self.columns, suspects, rows))
        if self.detector.flows:
            named = most_suspicious(self.detector.flows, self._flow_columns, graphs, rows)
            for evidence, flows in zip(explained, named, strict=True):
                evidence["flows"] = flows
        return explained

    def silence(self, silence: Silence, incidents: Incidents) -> list[Alert]:
        """A silence that was allowed when it began is not told of when it ends."""
        alert = silence_alert(silence, self.card.name)
        if silence.over:
            return [] if incidents.hushed.pop(silence.exporter, False) else [alert]
        if not self.allowlist.covers_device(silence.site, silence.exporter, alert.kind, silence.since):
            return [alert]
        incidents.hushed[silence.exporter] = True
        self.suppressed[alert.kind] += 1
        return []

    def finish(self, site: str, incidents: Incidents) -> list[Alert]:
        """The input has ended or gone quiet: close what is still open."""
        return [
            self._closing(site.removesuffix(TELEMETRY), incident, incidents, "No more has come; last seen")
            for incident in incidents.close_all()
        ]

    def _closing(self, site: str, incident: Incident, incidents: Incidents, why: str) -> Alert:
        since, until = iso_time(incident.first), iso_time(incident.last + incident.length)
        evidence = {
            "summary": f"{why} {until}. Named in {incident.windows} window{'s' * (incident.windows > 1)}.",
            "since": since,
            "windows": incident.windows,
            **incidents.readings.evidence(incident.node),
        }
        return self._alert(site, incident, "closed", incident.peak, evidence)

    def _alert(
        self, site: str, incident: Incident, status: Status, score: float, evidence: dict[str, Any]
    ) -> Alert:
        return Alert(
            id=identifier(site, incident.node, incident.role, status, incident.last),
            incident=_incident_id(site, incident),
            status=status,
            site=site,
            node=incident.node,
            role=incident.role,
            kind=incident.kind,
            score=round(score, 6),
            window_start=iso_time(incident.last),
            window_end=iso_time(incident.last + incident.length),
            model=self.card.name,
            evidence=evidence | {"scores": [[iso_time(start), own] for start, own in incident.scores]},
            technique=incident.technique,
        )
