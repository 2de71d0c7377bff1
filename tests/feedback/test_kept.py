import numpy as np
import orjson
import pytest
from making import T0, flow, windows

from flowprism.stream.addresses import to_text
from flowprism.stream.alerts.incidents import Incidents
from flowprism.stream.alerts.stage import Scorer
from flowprism.stream.feedback import kept, store
from flowprism.stream.feedback.joining import join
from flowprism.stream.feedback.store import LocalStore
from flowprism.stream.feedback.verdicts import standing, to_message
from flowprism.stream.settings import STARTER

BAD = "10.9.9.9"


def keep(records):
    scorer, incidents, alerts, found = Scorer(STARTER), Incidents(), [], []
    for graphs in windows(records):
        scored = scorer.score(graphs)
        scored.scores[:] = [to_text(address) == BAD for address in graphs.addresses]
        outcome = scorer.judge(graphs, scored, incidents)
        alerts += outcome.alerts
        found += kept.windows_to_keep(graphs, scored.scores, outcome)
    return alerts + scorer.finish("default", incidents), found


def test_a_large_window_is_cut_to_one_message_around_its_suspect():
    records = [flow(f"10.1.{n // 250}.{n % 250}", f"10.2.0.{n % 40}") for n in range(9000)]
    records += [flow(BAD, f"10.3.0.{n}") for n in range(30)]

    (alert, _), (window,) = keep(records)

    window = kept.Kept.loads(value := window.dumps())
    (node,) = window.incidents[alert.incident]
    assert len(value) < 900_000
    assert len(window.addresses) <= kept.MOST_NODES
    assert to_text(window.addresses[node]) == BAD
    assert np.count_nonzero(window.edges == node) == 30


@pytest.fixture
def judged(tmp_path):
    local = LocalStore(tmp_path, create=True)
    alerts, found = keep(
        flow(host, "10.0.0.1", 60 * minute) for minute in range(7) for host in (BAD, "10.0.0.5")
    )
    local.append("alerts", map(orjson.dumps, alerts))
    local.append("windows", [window.dumps() for window in found * 2] + [b"damaged"])

    def run(*verdicts):
        local.append("feedback", (to_message(**verdict) for verdict in verdicts))
        joined = join(local, standing(local.read("feedback"))[0])
        minutes = [
            (j.host, j.verdict.attack, [int(joined.windows[w].start / 1e6 - T0) // 60 for w, _ in j.places])
            for j in joined.judged
        ]
        return minutes, len(joined.unknown), len(joined.gone)

    return alerts, run


def test_verdicts_find_their_windows_and_a_later_one_takes_its_own(judged):
    (opened, update, _), run = judged
    missed = {"node": "10.0.0.5", "verdict": "attack"}

    found = run(
        {"id": opened.incident, "verdict": "attack"},
        {"id": update.id, "verdict": "benign"},
        missed | {"start": T0 + 70, "end": T0 + 130},
        missed | {"start": T0 - 900, "end": T0 - 600},
        {"id": "f" * 16, "verdict": "attack"},
    )

    assert found == ([(BAD, True, [0, 1, 2, 3, 4, 6]), (BAD, False, [5]), ("10.0.0.5", True, [1, 2])], 1, 1)
    assert len(run({"id": opened.incident, "verdict": "none"})[0]) == 1


def test_the_oldest_windows_go_first_and_nothing_else_does(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "WINDOW_BYTES", 25)
    local = LocalStore(tmp_path, create=True)
    for log in ("feedback", "windows"):
        local.append(log, [bytes([n]) * 10 for n in range(5)])

    local.trim_windows()

    assert [entry.value[0] for entry in local.read("windows")] == [3, 4]
    assert len(list(local.read("feedback"))) == 5
