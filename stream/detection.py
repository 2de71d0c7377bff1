"""`detect`: files in, alerts and scores out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path
from typing import IO, TYPE_CHECKING

from .alerts.alert import Alert
from .alerts.incidents import Incidents
from .alerts.silence import silence_alert
from .offline import ordered_flows, windows_of
from .readers.tally import Tally
from .runtime import ahead
from .score_files import FLOW_COLUMNS, NODE_COLUMNS, ScoreFile
from .settings import Reading, Windowing
from .windows.exporters import Silence
from .windows.table import Table

if TYPE_CHECKING:
    from .alerts.stage import Scorer


def detect(
    paths: Sequence[str],
    model: Path,
    reading: Reading,
    windowing: Windowing,
    tally: Tally,
    scores: IO[bytes] | None = None,
    device: str = "auto",
    flow_scores: IO[bytes] | None = None,
) -> Iterator[list[Alert]]:
    """Alerts in time order, a few windows' at a time."""
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(_load, model, device)  # torch loads while the files are read
        ordered = ordered_flows(paths, reading, windowing, tally)
        ordered = chain(list(islice(ordered, 1)), ordered)
        scorer = loading.result()
    with_site = reading.site_field is not None or "site" in reading.columns
    node_file = scores and ScoreFile(scores, NODE_COLUMNS, with_site)
    flow_file = flow_scores and ScoreFile(flow_scores, FLOW_COLUMNS, with_site)
    incidents: dict[str, Incidents] = defaultdict(Incidents)
    for item in ahead(windows_of(ordered, windowing)):
        if isinstance(item, Silence):
            yield [silence_alert(item, scorer.card.name)]
            continue
        if isinstance(item, Table):
            found, alerts = scorer.score_table(item)
        else:
            scored = scorer.score(item)
            found, alerts = scored.scores, scorer.alerts(item, scored, incidents[item.site])
            if flow_file:
                flow_file.write_flows(item, scorer.score_flows(item))
        if node_file:
            node_file.write_nodes(item, found)
        yield alerts
    for site, still_open in incidents.items():
        yield scorer.finish(site, still_open)


def _load(model: Path, device: str) -> "Scorer":
    from .alerts.stage import Scorer

    return Scorer(model, device)
