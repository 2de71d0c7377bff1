"""What alerts carry for the console to draw."""

import numpy as np
import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import flow, windows

from flowprism.stream import blobs
from flowprism.stream.addresses import to_text
from flowprism.stream.alerts.incidents import Incidents
from flowprism.stream.alerts.neighbourhood import busiest
from flowprism.stream.alerts.stage import Scorer
from flowprism.stream.console import drawings
from flowprism.stream.kafka.scoring import ScoreStep
from flowprism.stream.offline import ordered_flows
from flowprism.stream.optical.stage import Polling
from flowprism.stream.readers.tally import Tally
from flowprism.stream.settings import STARTER, Reading, Windowing

HOST = "10.0.0.66"


@pytest.fixture(scope="module")
def scorer():
    return Scorer(STARTER, "cpu")


def alerts_of(scorer, records, from_minute=0):
    """The host is flagged from that minute on, by 0.01 less each window. It and .1 are Anomaly."""
    state, alerts, minute = Incidents(), [], 0
    for graphs in windows(records):
        scored, names = scorer.score(graphs), np.array([to_text(address) for address in graphs.addresses])
        minutes = graphs.window + minute
        scored.scores[:] = (names == HOST) * (minutes >= from_minute) * (1 - minutes / 100)
        scored.types.numpy()[:] = np.isin(names, [HOST, "10.0.0.1"])
        alerts += scorer.judge(graphs, scored, state).alerts
        minute += len(graphs.starts)
    return alerts + scorer.finish("default", state)


def test_a_host_with_many_peers_gives_a_small_graph_that_counts_them_all(scorer):
    records = [flow(HOST, f"10.1.{n // 250}.{n % 250 + 1}") for n in range(3000)]
    records += [flow(HOST, "10.0.0.2", src_port=50_000 + n) for n in range(3)]
    records += [flow("10.0.0.1", HOST), flow("10.0.0.1", "10.0.0.2"), flow("10.0.0.3", "10.0.0.2")]

    opened = alerts_of(scorer, records)[0]

    found = opened.evidence["neighbourhood"]
    assert found["peers"][:2] == [
        {
            "node": "10.0.0.2",
            "type": "Normal",
            "flows": 3,
            "incoming": False,
            "others": {"Normal": 1, "Anomaly": 1},
        },
        {"node": "10.0.0.1", "type": "Anomaly", "flows": 1, "incoming": True, "others": {"Normal": 1}},
    ]
    assert (found["type"], len(found["peers"]), found["more"]) == ("Anomaly", 8, {"Normal": 2994})
    assert len(orjson.dumps(opened)) < 4000
    assert alerts_of(scorer, records[::-1])[0].evidence["neighbourhood"] == found
    drawn = drawings.neighbourhood(HOST, found, [{"path": "Anomaly-Normal-Anomaly"}])
    assert all(a is b or a.x != b.x or abs(a.y - b.y) >= 40 for a in drawn.nodes for b in drawn.nodes)
    assert {
        edge.end.name for edge in drawn.edges if "path-0" in edge.classes and edge.start.name != HOST
    } == {"2 other peers"}


def test_its_own_normal_and_every_windows_score_are_told(scorer):
    peers = [4] * 5 + [90] * 8
    records = [
        flow(HOST, f"10.1.0.{n + 1}", 60 * minute) for minute, count in enumerate(peers) for n in range(count)
    ]

    alerts = alerts_of(scorer, records, 5)

    assert {"name": "out_peers", "value": 90, "usual": 4} in alerts[0].evidence["usual"]
    assert [[score for _, score in alert.evidence["scores"]] for alert in alerts] == [
        [0.95],
        [0.94, 0.93, 0.92, 0.91, 0.9],
        [0.89, 0.88],
    ]
    assert alerts_of(scorer, records)[0].evidence["usual"] == []


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), unique_by=lambda row: row[1:]), st.integers(1, 8))
def test_the_busiest_are_those_that_a_full_sort_gives(rows, count):
    table = np.array(rows, np.uint64).reshape(-1, 3)

    chosen = busiest(table[:, 0].astype(float), table[:, 1:], count)

    assert [rows[row] for row in chosen] == sorted(rows, key=lambda row: (-row[0], *row[1:]))[:count]


def test_a_faults_readings_are_the_same_in_batches_and_across_checkpoints(scorer, mesh, mesh_files):
    windowing = Windowing(topology=mesh.topology)
    (table,) = ordered_flows([str(mesh_files[0])], Reading(), windowing, Tally())

    def alerts_in(pieces):
        polling, step, alerts = Polling("default", windowing), ScoreStep(scorer), []
        for piece in table.iter_slices(len(table) // pieces + 1):
            polling.add(piece)
            for rounds in polling.advance(piece["end"][-1]):
                alerts += step._score(rounds)[0].alerts
            state, step = blobs.loads(blobs.dumps(step.snapshot())), ScoreStep(scorer)
            step.restore(state)
        return [alert.evidence | {"scores": len(alert.evidence["scores"])} for alert in alerts]

    whole = alerts_in(1)

    assert whole == alerts_in(20)
    moved, readings = whole[0]["features"][0], whole[0]["readings"]
    assert readings[moved["name"]][-1] == moved["value"]
    assert readings[moved["name"]][0] == pytest.approx(moved["typical"], abs=1)
    assert max(len(orjson.dumps(evidence)) for evidence in whole) < 6000
