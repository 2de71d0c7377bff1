import polars as pl
from making import T0, flow, frame

from flowprism.stream.evaluation.episodes import Truth, episodes, false_incidents, spans_of
from flowprism.stream.flows import SECOND


def touches(*attacks):
    truth = Truth()
    flows = frame(flow(source, "10.0.0.1", at, attack=True) for source, at, _ in attacks)
    list(truth.watch([flows.with_columns(attack_name=pl.Series([name for *_, name in attacks]))]))
    return truth.touches()


def spans(*incidents):
    return spans_of(("default", node, (T0 + a) * SECOND, (T0 + b) * SECOND) for node, a, b in incidents)


def test_an_episode_ends_at_a_gap_and_is_found_by_its_source_or_target():
    attacks = touches(
        *(("10.0.0.6", at, "scan") for at in (10, 500, 1000, 1700, 5000)), ("10.0.0.7", 20, "flood")
    )

    found = episodes(attacks, spans(("10.0.0.6", 480, 540), ("10.0.0.0/24", 4980, 5040)), 60 * SECOND)

    assert found.select("name", "flows", "delay").rows() == [
        ("scan", 3, 530),
        ("flood", 1, None),
        ("scan", 1, None),
        ("scan", 1, 40),
    ]


def test_an_incident_is_false_unless_an_attack_touches_its_node_while_it_is_open():
    attacks = touches(("10.0.0.6", 1000, "scan"))
    true, false = (
        [("10.0.0.1", 960, 1020), ("10.0.0.6", 420, 480)],
        [("10.0.0.6", 0, 60), ("10.0.0.9", 960, 1020)],
    )

    found = false_incidents(attacks, spans(*true, *false, ("10.0.0.6", 1020, 1080)))

    assert found.equals(spans(*false, ("10.0.0.6", 1020, 1080)))
