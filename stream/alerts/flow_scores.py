"""Scores chosen flows with the flow model, which needs to see only the flows near them."""

from ipaddress import ip_address
from typing import Any

import communityid
import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from ...model.endpoints import Endpoints
from ...model.flow_model import FlowModel
from ..addresses import to_text
from ..flows import SCTP, TCP, UDP, iso_time
from ..windows.exchanges import NEVER, NO_PORT, NO_PROTOCOL
from ..windows.flow_features import MOST_TOGETHER, describe_flows, flow_ends, spans
from ..windows.graphs import Graphs
from ..windows.grouping import Index

_CONSIDERED = 200  # of a host's flows
_NAMED = 5


def score_flows(model: FlowModel, columns: Index, graphs: Graphs, wanted: Index) -> NDArray[np.float64]:
    """`wanted` lists conversations in rising order, and `columns` the model's features among ours."""
    scores = [np.zeros(0)]
    for span in spans(graphs):
        own = wanted[slice(*np.searchsorted(wanted, [span.start, span.stop]))]
        if not len(own):
            continue
        hosts, ports = flow_ends(graphs, span)
        for start in range(0, len(own), MOST_TOGETHER):
            rows = own[start : start + MOST_TOGETHER]
            near = _near(hosts << 17 | ports, rows - span.start, model.network.architecture.layers)
            context = np.union1d(rows, _sample(graphs, near + span.start, MOST_TOGETHER))
            graph = Endpoints.from_flows(*map(torch.from_numpy, flow_ends(graphs, context)))
            features = torch.from_numpy(describe_flows(graphs, context)[columns]).T
            scores.append(model.scores(features, graph, torch.from_numpy(np.searchsorted(context, rows))))
    return np.concatenate(scores)


def _near(ends: Index, rows: Index, hops: int) -> Index:
    """The flows within so many shared endpoints of the rows."""
    source, destination = pl.Series(ends[0]), pl.Series(ends[1])
    for _ in range(hops):
        shared = source.is_in(source.gather(rows).implode()) | destination.is_in(
            destination.gather(rows).implode()
        )
        rows = np.flatnonzero(shared.to_numpy())
    return rows


def _sample(graphs: Graphs, rows: Index, count: int) -> Index:
    """Chosen by what the flows hold, so that neither their order nor their addresses decide."""
    if len(rows) <= count:
        return rows
    talks = graphs.conversations
    content = talks.start[rows] * 1_000_003 + talks.port[0, rows] * np.int64(65_599) + talks.port[1, rows]
    return rows[np.argpartition(content.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15), count)[:count]]


def most_suspicious(
    model: FlowModel, columns: Index, graphs: Graphs, candidates: list[Index]
) -> list[list[dict[str, Any]]]:
    """For each list of conversations, those with the highest scores, as evidence."""
    candidates = [_sample(graphs, rows, _CONSIDERED) for rows in candidates]
    wanted = np.unique(np.concatenate(candidates))
    scores = score_flows(model, columns, graphs, wanted).round(4)
    talks, named = graphs.conversations, []
    for rows in candidates:
        own = scores[np.searchsorted(wanted, rows)]
        best = np.lexsort((*talks.port[:, rows], talks.start[rows], -own))[:_NAMED]
        named.append([_flow(graphs, rows[[index]]) | {"score": float(own[index])} for index in best])
    return named


def _flow(graphs: Graphs, row: Index) -> dict[str, Any]:
    talks = graphs.conversations
    hosts, ports = flow_ends(graphs, row)
    source, destination = (to_text(graphs.addresses[host]) for host in hosts[:, 0])
    source_port, destination_port = (None if port == NO_PORT else int(port) for port in ports[:, 0])
    start, protocol = talks.start[row].item(), talks.protocol[row].item()
    totals = {name: getattr(talks, name)[:, row].sum(dtype=np.float64) for name in ("packets", "bytes")}
    return {
        "start": None if start == NEVER else iso_time(start),
        "src_ip": source,
        "src_port": source_port,
        "dst_ip": destination,
        "dst_port": destination_port,
        "protocol": None if protocol == NO_PROTOCOL else protocol,
        **{name: None if np.isnan(total) else round(total) for name, total in totals.items()},
        "community_id": community_id(protocol, source, destination, source_port, destination_port),
    }


def community_id(
    protocol: int, source: str, destination: str, source_port: int | None, destination_port: int | None
) -> str | None:
    """Version 1 with seed 0, as Zeek and Suricata write it. ICMP's needs a type and code, which we lack."""
    with_ports = protocol in (TCP, UDP, SCTP) and None not in (source_port, destination_port)
    if not with_ports or ip_address(source).version != ip_address(destination).version:
        return None
    flow = communityid.FlowTuple(protocol, source, destination, source_port, destination_port)
    return str(communityid.CommunityID().calc(flow))
