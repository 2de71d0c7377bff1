"""Readings written by hand, through the stages and the starter model."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowprism.stream import blobs
from flowprism.stream.alerts.allowlist import Allowlist, Rule
from flowprism.stream.alerts.incidents import Incidents
from flowprism.stream.alerts.stage import Scorer
from flowprism.stream.flows import MEASURES, SCHEMA, SECOND
from flowprism.stream.offline import windows_of
from flowprism.stream.optical.stage import Polling
from flowprism.stream.settings import STARTER, Windowing
from flowprism.stream.windows.exporters import Silence
from flowprism.stream.windows.panes import END_OF_TIME

LINE = (("tx", "a1"), ("a1", "a2"), ("a2", "rx1"), ("a2", "rx2"))
NORMAL = {
    "tx": {"out_power": 0},
    **{name: {"in_power": -18, "out_power": 2} for name in ("a1", "a2")},
    **{name: {"in_power": -8, "osnr": 25, "ber": 1e-7} for name in ("rx1", "rx2")},
}
T0 = 1_767_600_000
scorer = cache(lambda: Scorer(STARTER, "cpu"))


def readings(rounds, change=lambda number: {}):
    """A round every 5 s. `change` gives, by device, what is added to its readings, or None for silence."""
    random, rows = np.random.default_rng(0), []
    for number in range(rounds):
        for device, values in NORMAL.items():
            if (added := change(number).get(device, {})) is not None:
                noisy = {
                    m: v + added.get(m, 0) + random.normal(0, 0.04) * (m != "ber") for m, v in values.items()
                }
                rows.append({"end": (T0 + 5 * number) * SECOND, "device": device, **noisy})
    return pl.DataFrame(rows, {**SCHEMA, "device": pl.String, **dict.fromkeys(MEASURES, pl.Float32)})


def alerts_of(table, allowed=(), **settings):
    incidents, alerts = Incidents(), []
    scorer().allowlist = Allowlist(allowed)
    for item in windows_of(iter([table]), Windowing(**{"topology": LINE} | settings)):
        if isinstance(item, Silence):
            alerts += scorer().silence(item, incidents)
        else:
            alerts += scorer().judge_rounds(item, scorer().score_rounds(item), incidents).alerts
    return alerts


def opened(alerts):
    return [(alert.node, alert.kind) for alert in alerts if alert.status == "open"]


def from_a1(decibels):
    both, behind = (
        {"in_power": decibels, "out_power": decibels},
        {"in_power": decibels, "osnr": min(decibels, 0) * 0.6},
    )
    return {"a1": both, "a2": both, "rx1": behind, "rx2": behind}


def during(first, last, change):
    return lambda number: change if first <= number < last else {}


@pytest.mark.parametrize(
    ("decibels", "kind"), [(-3, "added_loss"), (-22, "loss_of_signal"), (5, "excess_power")]
)
def test_a_fault_that_all_see_is_one_incident_on_the_most_upstream(decibels, kind):
    alerts = alerts_of(readings(80, during(40, 50, from_a1(decibels))))

    assert [(a.node, a.role, a.kind, a.status) for a in alerts] == [
        ("a1", "device", kind, s) for s in ("open", "closed")
    ]
    evidence = alerts[0].evidence
    assert alerts[0].window_start == "2026-01-05T08:03:20Z"
    assert evidence["span"] == {"from": ["tx"], "to": "a1"}
    assert evidence["features"][0]["change"] == pytest.approx(decibels, abs=0.3)
    assert evidence["downstream"] == evidence["seen_by"] == ["a2", "rx1", "rx2"]


def test_jamming_that_only_receivers_measure_is_one_incident_where_their_paths_part():
    jammed = {name: {"osnr": -8, "ber": 1e-4} for name in ("rx1", "rx2")}

    assert opened(alerts_of(readings(60, during(40, 50, jammed)))) == [("a2", "degradation")]


def test_two_faults_on_one_path_are_two_incidents():
    both = {"a1": {"in_power": -5}, "rx2": {"in_power": -6}}

    assert sorted(opened(alerts_of(readings(60, during(40, 50, both))))) == [
        ("a1", "added_loss"),
        ("rx2", "added_loss"),
    ]


def test_without_a_topology_it_detects_and_says_that_it_cannot_locate():
    (alert,) = alerts_of(readings(50, during(40, 50, from_a1(-6))), topology=())

    assert "cannot be located, as there is no topology" in alert.evidence["summary"]
    assert (alert.evidence["located"], alert.evidence["span"]) == (False, None)


def test_an_allowed_device_hides_what_it_causes_downstream():
    assert alerts_of(readings(60, during(40, 50, from_a1(-6))), [Rule("a1")]) == []


def test_a_long_fault_never_becomes_the_baseline_unless_asked():
    table = readings(1500, during(40, 1500, {"a1": {"in_power": -4}}))

    assert {alert.status for alert in alerts_of(table)} == {"open", "update"}
    assert [alert.status for alert in alerts_of(table, rebase_after=200)] == ["open", "closed"]


def test_slow_drift_is_normal_until_it_passes_a_limit():
    table = readings(1600, lambda number: {"a1": {"in_power": -number / 200}})

    for limits, decibels in (({}, 6), ({"in_power": -22}, 4)):
        first = alerts_of(table, limits=limits)[0]
        assert (first.node, first.kind) == ("a1", "past_limit")
        assert first.evidence["features"][0]["value"] == pytest.approx(-18 - decibels, abs=0.5)


@pytest.mark.parametrize(
    ("silent", "node"), [(["a2"], "a2"), (NORMAL, "default"), (["a1", "a2", "rx1", "rx2"], "default")]
)
def test_one_silent_device_is_an_alert_and_so_are_all_together(silent, node):
    alerts = alerts_of(readings(200, during(40, 120, dict.fromkeys(silent))))

    assert [(a.node, a.kind, a.status) for a in alerts] == [
        (node, "device_silent", s) for s in ("open", "closed")
    ]


@given(
    st.lists(
        st.tuples(st.integers(0, 90), st.sampled_from(list(NORMAL)), st.sampled_from(MEASURES)),
        min_size=1,
        unique=True,
    ),
    st.integers(1, 9),
)
def test_neither_batches_nor_a_restart_change_the_rounds(rows, size):
    table = pl.DataFrame(
        [
            {"end": (T0 + at) * SECOND, "device": device, measure: 0.1 + at % 3 / 10}
            for at, device, measure in sorted(rows)
        ],
        readings(0).schema,
    )

    def rounds(size):
        stage, given = Polling("default", Windowing(topology=LINE)), []
        for part in table.iter_slices(size):
            stage.add(part)
            given += stage.advance(part["end"][-1])
            state, panes = blobs.loads(blobs.dumps(stage.snapshot())), stage.panes
            stage = Polling("default", stage.windowing)
            stage.restore(state)
            stage.panes = panes
        given += stage.advance(END_OF_TIME)
        return [
            (start, own.features[:, own.of_round(n)].tobytes())
            for own in given
            for n, start in enumerate(own.starts)
        ]

    assert rounds(size) == rounds(len(table))


def test_a_standing_fault_hides_neither_a_later_cut_nor_without_a_topology_later_jamming():
    cut = from_a1(-3) | {"rx2": {"in_power": -40}}
    jammed = {"a1": {"in_power": -3}, "rx2": {"osnr": -10}}

    assert opened(alerts_of(readings(120, lambda n: cut if n >= 100 else during(40, 100, from_a1(-3))(n))))[
        1:
    ] == [("rx2", "loss_of_signal")]
    table = readings(120, lambda n: jammed if n >= 100 else during(40, 100, {"a1": {"in_power": -3}})(n))
    assert opened(alerts_of(table, topology=())) == [("a1", "added_loss"), ("rx2", "degradation")]


def test_going_dark_is_told_at_once_and_hourly_polls_make_one_incident():
    table = readings(60, lambda n: {"a1": {"in_power": -3 * (n >= 40) - 30 * (n >= 50)}})

    assert [(a.status, a.kind) for a in alerts_of(table)] == [
        ("open", "added_loss"),
        ("update", "loss_of_signal"),
    ]
    hourly = table.with_columns((pl.col("end") - T0 * SECOND) * 720 + T0 * SECOND)
    assert [
        alert.node for alert in alerts_of(hourly) if alert.status == "open" and alert.kind != "device_silent"
    ] == ["a1"]


def test_names_that_come_once_are_forgotten():
    table = readings(600).with_columns(device=pl.int_range(pl.len()).cast(pl.String))

    assert max(len(rounds.devices) for rounds in windows_of(iter([table]), Windowing(silence=10))) < 200
