"""Compares what a disturbed pipeline has published with what an undisturbed one gives."""

from collections import defaultdict
from pathlib import Path

import orjson
from rig import Tail, flowprism

from flowprism.stream.kafka import wire
from flowprism.stream.kafka.cluster import Cluster
from flowprism.stream.offline import graphs_of, ordered_flows
from flowprism.stream.readers.tally import Tally
from flowprism.stream.settings import Reading, Windowing
from flowprism.stream.windows.graphs import Graphs

SCORE_TOLERANCE = 1e-5


def windows_in(graphs: Graphs) -> list[tuple[tuple[str, int], int]]:
    return [
        ((graphs.site, start), flows)
        for start, flows in zip(graphs.starts.tolist(), graphs.flows.tolist(), strict=True)
    ]


class Check:
    def __init__(self, cluster: Cluster, capture: Path, model: Path) -> None:
        """The undisturbed result is that of `detect` on the capture."""
        lines = flowprism("detect", capture, "--model", model, "--site-field", "site").splitlines()
        self.expected_alerts = {alert["id"]: alert for alert in map(orjson.loads, lines)}
        flows = ordered_flows([str(capture)], Reading(site_field="site"), Windowing(), Tally())
        self.expected_windows = dict(
            w for graphs in graphs_of(flows, Windowing()) for w in windows_in(graphs)
        )
        self._tails = {
            name: Tail(cluster, name, count)
            for name, count in (("alerts", 1), ("rejected", 1), ("graphs", cluster.partitions))
        }
        self._parts: dict[int, wire.Parts] = defaultdict(wire.Parts)
        self.alerts: set[str] = set()
        self.windows: dict[tuple[str, int], int] = {}
        self.rejected: set[tuple[int, int]] = set()
        self.repeats = 0

    def update(self) -> None:
        """Every copy of everything published so far must be right, and not only the first."""
        for record in self._tails["graphs"].records():
            blob = self._parts[record.partition].add(wire.read_header(record.headers), record.value)
            if blob and isinstance(graphs := wire.unpack_graphs(blob), Graphs):
                for window, flows in windows_in(graphs):
                    expected = self.expected_windows.get(window)
                    assert flows == expected, f"window {window} holds {flows} flows, not {expected}"
                    self.repeats += window in self.windows
                    self.windows[window] = flows
        for record in self._tails["alerts"].records():
            alert = orjson.loads(record.value)
            expected = self.expected_alerts.get(alert["id"])
            assert expected, f"an alert that the undisturbed run lacks: {alert}"
            assert abs(alert["score"] - expected["score"]) <= SCORE_TOLERANCE, (
                f"{alert} changed from {expected}"
            )
            assert _gist(alert) == _gist(expected), f"{alert} changed from {expected}"
            self.repeats += alert["id"] in self.alerts
            self.alerts.add(alert["id"])
        for record in self._tails["rejected"].records():
            report = orjson.loads(record.value)
            self.rejected.add((report["partition"], report["offset"]))

    def complete_until(self, time: int, iso: str) -> bool:
        """Whether all the windows that start before the time, and their alerts, have come."""
        self.update()
        windows = (window for window in self.expected_windows if window[1] < time)
        alerts = (
            key
            for key, a in self.expected_alerts.items()
            if a["window_start"] < iso and a["status"] != "closed"
        )
        return all(window in self.windows for window in windows) and all(key in self.alerts for key in alerts)

    def close(self) -> None:
        for tail in self._tails.values():
            tail.close()


def _gist(alert: dict) -> dict:
    """All but the figures that follow the scores' last digits."""
    return {**alert, "score": None, "evidence": {**alert["evidence"], "metapaths": None, "scores": None}}
