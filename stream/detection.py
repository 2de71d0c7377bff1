"""`detect`: files in, alerts and scores out."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, TYPE_CHECKING

import orjson

from .alerts.alert import Alert
from .alerts.allowlist import Allowlist
from .alerts.incidents import Incidents
from .feedback.kept import rounds_to_keep, windows_to_keep
from .feedback.rules import Rules
from .feedback.runs import Run
from .feedback.store import LocalStore
from .flows import SECOND, TELEMETRY
from .offline import ordered_flows, windows_of
from .optical.rounds import Rounds
from .readers.tally import Tally
from .runtime import ahead
from .score_files import FLOW_COLUMNS, NODE_COLUMNS, ScoreFile
from .settings import Reading, Windowing
from .windows.exporters import Silence
from .windows.stage import Window
from .windows.table import Table

if TYPE_CHECKING:
    from .alerts.stage import Scorer
    from .console.report import Report

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outputs:
    """What is written beside the alerts. A store also gives the allowlist."""

    scores: IO[bytes] | None = None
    flow_scores: IO[bytes] | None = None
    store: LocalStore | None = None
    report: "Report | None" = None


def detect(
    paths: Sequence[str],
    model: Path | bytes,
    reading: Reading,
    windowing: Windowing,
    tally: Tally,
    outputs: Outputs = Outputs(),
    device: str = "auto",
) -> Iterator[list[Alert]]:
    """Alerts in time order, a few windows' at a time."""
    began, clock, opened = time.time(), time.perf_counter(), 0
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(_load, model, device)  # torch loads while the files are read
        ordered = ordered_flows(paths, reading, windowing, tally)
        ordered = chain(list(islice(ordered, 1)), ordered)
        scorer = loading.result()
    if store := outputs.store:
        scorer.allowlist = Allowlist(Rules(store.read("allowlist")).standing.values())
    with_site = reading.site_field is not None or "site" in reading.columns
    for alerts in _alerts(ahead(windows_of(ordered, windowing)), scorer, outputs, with_site):
        if store:
            store.put("alerts", ((alert.id, orjson.dumps(alert)) for alert in alerts))
        if outputs.report:
            outputs.report.add(map(orjson.dumps, alerts))
        opened += sum(alert.status == "open" for alert in alerts)
        yield alerts
    run = Run.of(paths, tally, round(began * SECOND), time.perf_counter() - clock, scorer.card.name, opened)
    if outputs.report:
        outputs.report.runs.append(run)
    if store:
        store.append("runs", [run.dumps()])
        store.trim_windows()
    if scorer.suppressed:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in scorer.suppressed.most_common())
        log.info("The allowlist suppressed these host-windows: %s.", counts)


def _alerts(
    items: Iterator[Window | Silence], scorer: "Scorer", outputs: Outputs, with_site: bool
) -> Iterator[list[Alert]]:
    node_file = outputs.scores and ScoreFile(outputs.scores, NODE_COLUMNS, with_site)
    flow_file = outputs.flow_scores and ScoreFile(outputs.flow_scores, FLOW_COLUMNS, with_site)
    incidents: dict[str, Incidents] = defaultdict(Incidents)
    for item in items:
        if isinstance(item, Silence):
            yield scorer.silence(item, incidents[item.site])
            continue
        if isinstance(item, Table):
            scores, alerts = scorer.score_table(item)
        elif isinstance(item, Rounds):
            scores = scorer.score_rounds(item)
            outcome = scorer.judge_rounds(item, scores, incidents[item.site + TELEMETRY])
            alerts = outcome.alerts
            if outputs.store:
                outputs.store.put("windows", ((w.key, w.dumps()) for w in rounds_to_keep(item, outcome)))
        else:
            scored = scorer.score(item)
            outcome = scorer.judge(item, scored, incidents[item.site])
            scores, alerts = scored.scores, outcome.alerts
            if outputs.store:
                outputs.store.put(
                    "windows", ((w.key, w.dumps()) for w in windows_to_keep(item, scores, outcome))
                )
            if flow_file:
                flow_file.write_flows(item, scorer.score_flows(item))
        if node_file:
            node_file.write_nodes(item, scores)
        yield alerts
    for site, still_open in incidents.items():
        yield scorer.finish(site, still_open)


def _load(model: Path | bytes, device: str) -> "Scorer":
    from .alerts.stage import Scorer

    return Scorer(model, device)
