from making import T0, flow, frame

from flowprism.stream.alerts.silence import silence_alert
from flowprism.stream.flows import SECOND
from flowprism.stream.offline import windows_of
from flowprism.stream.settings import Windowing
from flowprism.stream.windows.exporters import Silence


def silences(**minutes):
    records = [
        flow("10.0.0.1", "10.0.0.2", 60 * at, exporter=name) for name in minutes for at in minutes[name]
    ]
    items = windows_of(iter([frame(records).sort("end")]), Windowing())
    return [item for item in items if isinstance(item, Silence)]


def test_an_exporter_that_stops_is_one_incident_which_closes_when_it_returns():
    found = silences(core=range(60), edge=[*range(10), *range(30, 60)])

    assert [(s.exporter, s.since / SECOND - T0, s.over) for s in found] == [
        ("edge", 600, False),
        ("edge", 600, True),
    ]
    opened, closed = (silence_alert(silence, "model") for silence in found)
    assert (opened.node, opened.role, opened.kind, opened.status) == (
        "edge",
        "device",
        "exporter_silent",
        "open",
    )
    assert (closed.incident, closed.status) == (opened.incident, "closed")


def test_an_exporter_that_is_always_sparse_is_not_missed():
    assert silences(core=range(200), branch=range(0, 200, 12)) == []


def test_neither_a_gap_in_the_whole_capture_nor_one_wrong_time_is_a_silence():
    both = [*range(10), *range(1000, 1010)]

    assert silences(core=both, edge=[*both, 70_000]) == []
