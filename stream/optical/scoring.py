"""The scoring stage for telemetry: rounds in, located faults out."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ...model.graph import Graph
from ...model.host_model import HostModel
from ..alerts.alert import Status
from ..alerts.allowlist import Allowlist
from ..alerts.incidents import Incident, Incidents
from ..flows import SECOND
from ..windows.grouping import Index
from .evidence import explain
from .features import EXCESS, LEVEL
from .location import Fault, Locator
from .rounds import Rounds

QUIET = 60 * SECOND  # or three rounds, if longer, before a fault's incident closes
_RECOVERY = 15 * SECOND  # or three rounds: how long what lies downstream may take


@dataclass(frozen=True)
class Finding:
    """What one round gave."""

    index: int
    closed: list[Incident]
    faults: dict[str, Fault]
    told: list[tuple[Status, Incident, dict[str, Any]]]


def score_rounds(model: HostModel, columns: Index, rounds: Rounds) -> NDArray[np.float64]:
    """A device with no history yet, or with no reading, scores 0."""
    graph = Graph.from_edges(
        torch.from_numpy(rounds.edges), len(rounds.marks), torch.from_numpy(rounds.window)
    )
    scores = model.scores(torch.from_numpy(rounds.features[columns]).T, graph)
    return np.where(np.isnan(rounds.features[EXCESS][: LEVEL.stop - LEVEL.start]).all(0), 0, scores)


def findings(
    rounds: Rounds,
    scores: NDArray[np.float64],
    threshold: float,
    incidents: Incidents,
    allowlist: Allowlist,
    suppressed: Counter[str],
) -> Iterator[Finding]:
    """An allowed device's fault is hidden whole, with all that it causes downstream."""
    locator, numbers = None, {name: number for number, name in enumerate(rounds.devices)}
    for index, (start, end) in enumerate(zip(rounds.starts.tolist(), rounds.ends.tolist(), strict=True)):
        incidents.readings.observe(rounds, index)
        gap = start - incidents.now if incidents.now else 0
        pace, incidents.pace = (
            min(gap, incidents.pace),
            gap,
        )  # one long gap is an outage, and two are the pace
        closed = list(incidents.expire(start, max(QUIET, 3 * pace)))
        incidents.recent = {
            name: at for name, at in incidents.recent.items() if 0 <= start - at <= max(_RECOVERY, 3 * pace)
        }
        faults, told = {}, []
        if len(flagged := np.flatnonzero(scores[rounds.of_round(index)] >= threshold)):
            locator = locator or Locator(rounds)
            for fault in locator.faults(
                index, flagged, scores, [numbers[name] for name in incidents.recent if name in numbers]
            ):
                incidents.recent[fault.name] = start
                if allowlist.covers_device(rounds.site, fault.name, fault.kind, start):
                    suppressed[fault.kind] += 1
                else:
                    faults[fault.name] = fault
            news, held_back = incidents.observe(
                start, end - start, {(name, "device"): f for name, f in faults.items()}
            )
            further = {"threshold": round(threshold, 3)} | ({"held_back": held_back} if held_back else {})
            told = [
                (status, own, explain(rounds, index, faults[own.node], locator, incidents.readings) | further)
                for status, own in news
            ]
        yield Finding(index, closed, faults, told)
