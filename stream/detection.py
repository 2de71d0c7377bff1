"""`detect`: files in, alerts and scores out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .alerts.alert import Alert
from .alerts.incidents import Incidents
from .alerts.silence import silence_alert
from .flows import iso_time
from .offline import ordered_flows, windows_of
from .readers.tally import Tally
from .records import address_texts
from .runtime import ahead
from .settings import Reading, Windowing
from .windows.exporters import Silence
from .windows.graphs import Graphs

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
) -> Iterator[list[Alert]]:
    """Alerts in time order, a few windows' at a time."""
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(_load, model, device)  # torch loads while the files are read
        ordered = ordered_flows(paths, reading, windowing, tally)
        ordered = chain(list(islice(ordered, 1)), ordered)
        scorer = loading.result()
    with_site = reading.site_field is not None or "site" in reading.columns
    if scores:
        scores.write(b"window_start,node,score" + b",site" * with_site + b"\n")
    incidents: dict[str, Incidents] = defaultdict(Incidents)
    for graphs in ahead(windows_of(ordered, windowing)):
        if isinstance(graphs, Silence):
            yield [silence_alert(graphs, scorer.card.name)]
            continue
        scored = scorer.score(graphs)
        if scores:
            scores.write(
                _score_table(graphs, scored.scores, with_site).write_csv(include_header=False).encode()
            )
        yield scorer.alerts(graphs, scored, incidents[graphs.site])
    for site, still_open in incidents.items():
        yield scorer.finish(site, still_open)


def _load(model: Path, device: str) -> "Scorer":
    from .alerts.stage import Scorer

    return Scorer(model, device)


def _score_table(graphs: Graphs, scores: NDArray[np.float64], with_site: bool) -> pl.DataFrame:
    starts = pl.Series([iso_time(start) for start in graphs.starts.tolist()]).gather(graphs.window)
    table = pl.DataFrame({"window_start": starts, "node": address_texts(graphs.addresses), "score": scores})
    # A spreadsheet would run a name that begins like a formula.
    site = "'" * graphs.site.startswith(("=", "+", "-", "@")) + graphs.site
    return table.with_columns(site=pl.lit(site)) if with_site else table
