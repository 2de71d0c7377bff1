from math import isnan

import pytest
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
