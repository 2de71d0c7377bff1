"""Says why a host was named: the features that stand out, its peers, and the metapaths."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...model.host_model import Scored
from ..addresses import to_text
from ..windows.exchanges import NO_PORT
from ..windows.graphs import Graphs
from ..windows.grouping import Index
from ..windows.vocabulary import COLUMN, FEATURES, NAMES, TRACKED
from .kinds import SIGNS
from .neighbourhood import busiest, neighbourhoods
from .suspects import Suspect

_FEATURES = 4
_PEERS = 5
_METAPATHS = 3
_OUTGOING = np.array([not name.startswith("in_") for name in NAMES])
# High values of these describe a regular, and are never a reason for an alert.
_REGULAR = ("seen_lately", "_usually", "_finished", "_tcp", "_familiar", "local", "_local_peers")
_TELLING = np.array([not name.endswith(_REGULAR) for name in NAMES])


def explain(
    graphs: Graphs, scored: Scored, used: Index, suspects: Sequence[Suspect], conversations: Sequence[Index]
) -> Iterator[dict[str, Any]]:
    """Each suspect's evidence. `used` lists the features that the model reads."""
    nodes = np.array([suspect.node for suspect in suspects])
    values = graphs.features[:, nodes].T
    deviations = np.zeros_like(values)
    deviations[:, used] = scored.model.deviations(values[:, used])
    typical = dict(zip(used.tolist(), scored.model.scaler.typical.tolist(), strict=True))
    metapaths = scored.metapaths(nodes)
    surroundings = neighbourhoods(graphs, scored.types.cpu().numpy(), suspects, conversations)
    for index, (suspect, rows) in enumerate(zip(suspects, conversations, strict=True)):
        host = dict(zip(NAMES, values[index].tolist(), strict=True))
        peers, peer_count, flows = _peers(graphs, suspect, rows)
        is_source = suspect.role == "source"
        # A source that sent only what looks like replies, as a reflector does, stands out as a server.
        as_client = is_source and host["out_flows"] > 0
        standing = np.where(_TELLING & (as_client == _OUTGOING), deviations[index], -np.inf).round(3)
        standing += np.isin(NAMES, SIGNS.get(suspect.kind, ())) * np.where(standing > 0, 100, 0)
        ranked = np.argsort(-standing, kind="stable")[:_FEATURES]
        columns = ranked[standing[ranked] > 0].tolist() or [COLUMN["out_flows" if as_client else "in_flows"]]
        features = [_feature(column, host[NAMES[column]], typical[column]) for column in columns]
        shares = sorted(((round(share[index], 3), path) for path, share in metapaths.items()), reverse=True)
        yield {
            "summary": _summary(suspect, flows, peers, peer_count, features),
            "features": features,
            "peers": peers,
            "metapaths": [
                {"path": "-".join(path), "share": share} for share, path in shares[:_METAPATHS] if share
            ],
            "usual": [] if "/" in suspect.name else _usual(host, "out_" if as_client else "in_"),
            "neighbourhood": next(surroundings),
            **({"pattern": suspect.pattern} if suspect.pattern else {}),
        }


def conversations_of(graphs: Graphs, suspects: Sequence[Suspect]) -> Iterator[Index]:
    """The rows that each one's flagged sources began."""
    owner = np.full(len(graphs.addresses), -1)
    for index, suspect in enumerate(suspects):
        owner[suspect.sources] = index
    owner = owner[graphs.conversations.opener]
    rows = np.flatnonzero(owner >= 0)
    rows = rows[np.argsort(owner[rows], kind="stable")]
    return iter(np.split(rows, np.searchsorted(owner[rows], np.arange(1, len(suspects)))))


def _peers(graphs: Graphs, suspect: Suspect, rows: Index) -> tuple[list[dict[str, Any]], int, int]:
    """The main peers, how many there are in all, and the number of connections."""
    talks = graphs.conversations
    ends = talks.opener[rows] if suspect.role == "target" else talks.node[:, rows].sum(0) - suspect.node
    peers, which = np.unique(ends, return_inverse=True)
    flows = np.bincount(which, talks.count[rows])
    address = graphs.addresses[peers]
    listed = []
    for peer in busiest(flows, address, _PEERS):
        own = rows[which == peer]
        octets = talks.bytes[:, own]
        listed.append(
            {
                "node": to_text(address[peer]),
                "flows": max(1, round(flows[peer])),
                "bytes": None if np.isnan(octets).all() else round(np.nansum(octets, dtype=np.float64)),
                "ports": _commonest(talks.port[1, own]),
            }
        )
    return listed, len(peers), max(1, round(flows.sum()))


def _commonest(ports: NDArray[np.int32]) -> list[int]:
    distinct, counts = np.unique(ports[ports != NO_PORT], return_counts=True)
    return [int(port) for port in distinct[np.argsort(-counts, kind="stable")[:3]]]


def _feature(column: int, value: float, typical: float) -> dict[str, Any]:
    feature = FEATURES[column]
    shown, usual = (feature.shown(number) for number in (value, typical))
    return {
        "name": feature.name,
        "value": _rounded(value),
        "typical": _rounded(typical),
        "text": f"{shown} {feature.words}"
        + ("" if feature.name.endswith("_rise") else f" (typical: {usual})"),
    }


def _usual(host: dict[str, float], role: str) -> list[dict[str, Any]]:
    """The host against its own past, if it has one. A rise is (1 + now) / (1 + usual)."""
    return [
        {
            "name": name,
            "value": round(host[name]),
            "usual": float(f"{round(max((1 + host[name]) / rise - 1, 0), 1):.2g}"),
        }
        for name in TRACKED
        if name.startswith(role) and host["seen_usually"] > 0 and (rise := host[f"{name}_rise"]) > 0
    ]


def _rounded(number: float) -> float:
    return round(number, 0 if number >= 100 else 3)


def _summary(
    suspect: Suspect, flows: int, peers: list[dict[str, Any]], peer_count: int, features: list[dict[str, Any]]
) -> str:
    connections = f"{flows:,} connection{'s' * (flows > 1)}"
    if suspect.role == "target":
        return f"Received {connections} from {peer_count:,} hostile-looking source{'s' * (peer_count > 1)}."
    whom = peers[0]["node"] if peer_count == 1 else f"{peer_count:,} hosts"
    reasons = [feature["text"] for feature in features if feature["name"] not in ("out_flows", "out_peers")]
    return "; ".join([f"Opened {connections} to {whom}", *reasons[:2]]) + "."
