from itertools import pairwise
from math import isnan

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from making import T0, flow, frame, hosts, windows

from flowprism.stream.flows import SECOND
from flowprism.stream.settings import Windowing
from flowprism.stream.windows import history
from flowprism.stream.windows.stage import Windows

A, B = "10.0.0.1", "2001:db8::2"


def test_a_host_is_compared_with_its_own_past():
    steady = [flow(A, B, 60 * minute) for minute in range(10)]
    burst = [flow(A, f"10.9.0.{n}", 600) for n in range(19)]

    found = hosts(windows(steady + burst))

    assert isnan(found[0, A]["seen_usually"])
    assert [
        found[540, A][name] for name in ("seen_lately", "out_flows_rise", "out_new_peers")
    ] == pytest.approx([1, 1, 0], abs=1e-5)
    assert [found[600, A][name] for name in ("out_peers_rise", "out_new_peers")] == pytest.approx(
        [10, 1], rel=1e-5
    )
    assert found[600, "10.9.0.1"]["seen_usually"] == 0


@pytest.mark.parametrize("spoofed", ["198.18", "10.200"])
def test_a_flood_neither_grows_the_table_nor_evicts_a_known_host(monkeypatch, spoofed):
    monkeypatch.setattr(history, "MOST_HOSTS", 100)
    stage = Windows("site", Windowing())
    flood = [
        flow(f"{spoofed}.{minute}.{n}", "10.0.0.9", 60 * minute)
        for minute in range(1, 60)
        for n in range(250)
    ]
    stage.add(frame([flow(A, B, 0), *flood, flow(A, B, 3600)]))

    found = hosts(stage.advance((T0 + 3660) * SECOND))

    assert len(stage.history.keys) <= 200
    assert found[3600, A]["seen_usually"] > 0


@settings(max_examples=15)
@given(
    st.dictionaries(st.sampled_from(["10.0.0.7", "198.18.0.1", B]), st.sets(st.integers(0, 200), max_size=4))
)
def test_what_is_remembered_does_not_depend_on_how_many_windows_come_together(visits):
    flows = [flow(A, "10.0.0.9", 60 * minute) for minute in range(201)]
    flows += [flow(host, A, 60 * minute) for host, minutes in visits.items() for minute in minutes]
    graphs = windows(flows)[0]
    features, alone = graphs.features.copy(), history.History(Windowing())

    for start, stop in pairwise(graphs.first_node):
        alone.observe(graphs.addresses[start:stop], features[:, start:stop], np.array([0, stop - start]))

    np.testing.assert_array_equal(features, graphs.features)


@pytest.mark.parametrize(
    ("host", "minutes", "remembered"),
    [("198.18.0.1", 20, True), ("198.18.0.1", 50, False), ("10.0.0.7", 50, True), ("10.0.0.7", 170, False)],
)
def test_a_passer_by_is_forgotten_sooner_than_a_local_host(host, minutes, remembered):
    steady = [flow(A, B, 60 * minute) for minute in range(minutes + 1)]

    found = hosts(windows([*steady, flow(host, A, 0), flow(host, A, 60 * minutes)]))

    assert (found[60 * minutes, host]["seen_usually"] > 0) == remembered
