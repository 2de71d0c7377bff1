"""Scores a table's records. Each one over the threshold is an alert, and an incident of its own."""

import numpy as np
import torch
from numpy.typing import NDArray

from ...model.file import Detector
from ...model.graph import Graph
from ...model.neighbours import nearest
from ..flows import iso_time
from ..windows.table import Table
from .alert import Alert, identifier

_FEATURES = 3


def score_records(detector: Detector, table: Table) -> tuple[NDArray[np.float64], list[Alert]]:
    model, names = detector.hosts, detector.card.features
    values = table.features(names)
    features = torch.from_numpy(values)
    scores = model.scores(features, Graph.from_edges(nearest(features), len(values)))
    rows = np.flatnonzero(scores >= detector.card.threshold_for(table.site))
    # A word that a record does not have says little.
    silent = np.array(["=" in name for name in names]) & (values[rows] == 0)
    distance = np.abs(model.deviations(values[rows])) * ~silent
    ranked = np.argsort(-distance.round(3), axis=1, kind="stable")[:, :_FEATURES]
    typical = [round(value, 3) for value in model.scaler.typical.tolist()]
    start, end = iso_time(table.start), iso_time(table.start + table.length)
    alerts = []
    for node, score, columns, own in zip(
        table.names.gather(rows),
        scores[rows].round(6).tolist(),
        ranked.tolist(),
        np.take_along_axis(values[rows], ranked, 1).astype(np.float64).round(3).tolist(),
        strict=True,
    ):
        standing = [
            {"name": names[c], "value": v, "typical": typical[c], "text": _text(names[c], v, typical[c])}
            for c, v in zip(columns, own, strict=True)
        ]
        summary = "Stands out by " + "; ".join(str(feature["text"]) for feature in standing) + "."
        evidence = {"summary": summary, "features": standing}
        own_id, incident = (
            identifier(table.site, node, "record", of, table.start) for of in ("open", "incident")
        )
        alerts.append(
            Alert(
                *(own_id, incident, "open", table.site, node, "record", "anomaly", score),
                *(start, end, detector.card.name, evidence),
            )
        )
    return scores, alerts


def _text(name: str, value: float, typical: float) -> str:
    return name.replace("=", " ", 1) if "=" in name else f"{name} {value:,g} (typical: {typical:,g})"
