import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import flow, hosts, windows

from flowprism.stream.settings import Windowing
from flowprism.stream.windows import pair_history
from flowprism.stream.windows.pair_history import PairHistory, Sightings


def sightings(rows):
    window, key = np.array(rows).T
    return Sightings(key.astype(np.uint64), window, window * 60.0, 1.0 + key % 2 * window, np.ones(len(key)))


@given(st.lists(st.sets(st.integers(0, 9), min_size=1), min_size=1, max_size=30), st.sampled_from([4, 1000]))
def test_windows_together_give_what_they_give_one_by_one(keys, most):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pair_history, "MOST_PAIRS", most)
        patch.setattr(pair_history, "_FORGET_AFTER", 3)
        seen = sightings([(window, key) for window, own in enumerate(keys) for key in own])
        together, apart = PairHistory(Windowing()), PairHistory(Windowing())

        found = together.observe(seen, len(keys))
        parts = [seen.take(seen.window == window) for window in range(len(keys))]
        expected = [
            apart.observe(Sightings(p.key, p.window * 0, p.time, p.connections, p.size), 1) for p in parts
        ]

    assert found == pytest.approx(np.concatenate(expected, 1), abs=1e-5)
    assert together.keys.tolist() == apart.keys.tolist()
    assert len(together.keys) <= most


def test_a_flood_evicts_no_regular(monkeypatch):
    monkeypatch.setattr(pair_history, "MOST_PAIRS", 50)
    rows = [(0, 1), (1, 1), *((2, key) for key in range(100, 1000)), (3, 1)]

    assert PairHistory(Windowing()).observe(sightings(rows), 4)[0, -1] == 2


@pytest.mark.parametrize("step", [60, 20])
def test_a_beacon_is_followed_across_windows(step):
    flows = [flow("10.0.0.9", "10.0.0.1", at) for at in range(0, 3600, 20)]
    flows += [flow("10.0.0.2", "100.64.0.1", 901 + 150 * call) for call in range(12)]
    flows += [flow("10.0.0.3", "100.64.0.2", 1 + 150 * call) for call in range(18)]  # there from the start
    flows += [flow("10.0.0.5", "224.0.0.251", 901 + 150 * call) for call in range(12)]
    flows += [flow("10.0.0.4", "100.64.0.3", 901 + 70 * call + 60 * (call % 2)) for call in range(20)]

    found = hosts(windows(flows, Windowing(60, step)))

    def longest(host):
        return np.nanmax([features["out_steady"] for (_, name), features in found.items() if name == host])

    assert [longest(f"10.0.0.{n}") for n in (2, 3, 5, 9)] == [10, 0, 0, 0]
    assert longest("10.0.0.4") <= 1


def test_places_and_new_pairs():
    flows = [flow("10.0.0.9", "10.0.1.1")] + [flow("10.0.0.9", f"10.0.1.{n}", 60) for n in (1, 2, 3)]
    flows += [flow("10.0.0.9", "100.64.0.1", 60), flow("100.64.9.9", "10.0.1.7", 60)]

    host = hosts(windows(flows))[60, "10.0.0.9"]

    expected = {
        "local": 1,
        "out_local_peers": 0.75,
        "out_prefix_peers": 3,
        "out_new_pairs": 0.75,
        "out_new_lately": 3,
    }
    assert {name: host[name] for name in expected} == expected
