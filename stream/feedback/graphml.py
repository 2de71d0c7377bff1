"""The kept window behind an alert, as GraphML for Gephi, Cytoscape, yEd or networkx."""

import io
import math

import networkx as nx

from ..addresses import to_text
from ..alerts.alert import Alert
from ..alerts.output import printable
from ..errors import FlowprismError
from ..flows import from_iso, iso_time
from ..optical.features import DEVICE_NAMES
from ..windows.vocabulary import NAMES
from .joining import readable_windows
from .kept import Kept
from .store import WINDOW_DAYS, Store

_NEAR = 600_000  # milliseconds: a window is written just before or after its alerts


def window_of(store: Store, alert: Alert, written: int) -> Kept:
    """`written` is when the alert was stored, in milliseconds. It spares reading the whole log."""
    for window in readable_windows(store.between("windows", written - _NEAR, written + _NEAR)):
        if alert.incident in window.incidents and window.start == from_iso(alert.window_start):
            return window
    raise FlowprismError(
        f"the window of alert {alert.id} is not kept. Those behind a host's or a fault's `open` and "
        f"`update` alerts are, for up to {WINDOW_DAYS} days"
    )


def graphml(window: Kept, incident: str) -> bytes:
    """Fibres are directed, and conversations are not. A feature that is unknown is left out."""
    graph: nx.Graph[str] = nx.DiGraph() if window.devices else nx.Graph()
    graph.graph.update(
        site=printable(window.site),
        window_start=iso_time(window.start),
        window_end=iso_time(window.start + window.length),
    )
    # XML cannot hold control characters at all.
    names = [*map(printable, window.devices)] or [*map(to_text, window.addresses)]
    flagged = {node for nodes in window.incidents.values() for node in nodes}
    columns = DEVICE_NAMES if window.devices else NAMES
    for node, (name, values) in enumerate(zip(names, window.features.tolist(), strict=True)):
        known = {
            column: float(f"{value:.7g}")
            for column, value in zip(columns, values, strict=False)  # earlier releases kept fewer
            if math.isfinite(value)
        }
        graph.add_node(
            name, label=name, flagged=node in flagged, in_incident=node in window.incidents[incident], **known
        )
    graph.add_edges_from((names[one], names[other]) for one, other in window.edges.T.tolist())
    written = io.BytesIO()
    nx.write_graphml(graph, written, named_key_ids=True)
    return written.getvalue()
