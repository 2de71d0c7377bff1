import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import T0, assert_same_hosts, flow, flow_counts, frame, hosts, windows

from flowprism.stream.errors import FlowprismError
from flowprism.stream.flows import SECOND
from flowprism.stream.offline import graphs_of
from flowprism.stream.settings import Windowing
from flowprism.stream.windows import panes
from flowprism.stream.windows.stage import Windows
from flowprism.stream.windows.vocabulary import FEATURES

A, B = "10.0.0.1", "10.0.0.2"
records = st.lists(
    st.builds(
        lambda ends, at, port: flow(*ends[:2], at, dst_port=port),
        st.permutations([A, B, "10.0.0.3", "fd00::4"]),
        st.integers(0, 200) | st.integers(5000, 5100),
        st.sampled_from([22, 443]),
    ),
    min_size=1,
    max_size=30,
).map(lambda found: sorted(found, key=lambda record: record["end"]))
windowings = st.sampled_from([Windowing(60, 60), Windowing(60, 20), Windowing(60, 45), Windowing(10, 10)])


def at(seconds):
    return (T0 + seconds) * SECOND


@given(records, windowings)
def test_each_window_holds_exactly_the_flows_that_end_in_it(records, windowing):
    ends = [record["end"] // SECOND - T0 for record in records]
    starts = [start for start in range(-60, 5101) if (T0 + start) % windowing.step == 0]
    expected = {start: sum(start <= end < start + windowing.window for end in ends) for start in starts}

    assert flow_counts(windows(records, windowing)) == {
        start: count for start, count in expected.items() if count
    }


@given(records, windowings, st.integers(1, 7))
def test_how_flows_are_batched_changes_nothing(records, windowing, size):
    in_pieces = graphs_of(frame(records).iter_slices(size), windowing)

    assert_same_hosts(hosts(in_pieces), hosts(windows(records, windowing)))


@given(records)
def test_an_overlapping_window_is_what_its_flows_would_give_alone(records):
    present = [f.name for f in FEATURES if f.needs != "history" and not f.name.endswith("_rise")]
    overlapping = hosts(windows(records, Windowing(60, 20)))
    plain = hosts(windows(records))

    assert_same_hosts(
        *(
            {key: {name: side[key][name] for name in present} for key in plain}
            for side in (overlapping, plain)
        )
    )


def test_a_late_flow_joins_the_oldest_open_window_and_is_counted():
    stage = Windows("site", Windowing())
    stage.add(frame([flow(A, B, 10), flow(A, B, 70)]))
    assert flow_counts(stage.advance(at(60))) == {0: 1}

    stage.add(frame([flow(A, B, 20)]))

    assert flow_counts(stage.advance(at(120))) == {60: 2}
    assert stage.panes.counts["late"] == 1


def test_a_late_backlog_counts_at_its_rate():
    stage = Windows("site", Windowing())
    stage.add(frame([flow(B, A, 290)]))
    list(stage.advance(at(300)))
    stage.add(frame(flow(A, f"10.1.0.{n}", n) for n in range(240)))

    host = hosts(stage.advance(at(360)))[300, A]

    assert (host["out_flows"], host["out_peers"], host["out_bytes_sent"]) == (60, 60, 60_000)


def test_a_stream_that_goes_back_in_time_gets_its_own_windows_again():
    stage = Windows("site", Windowing())
    stage.add(frame([flow(A, B, 86_400)]))
    list(stage.advance(at(90_000)))
    stage.add(frame(flow(A, B, seconds) for seconds in (1, 2, 61)))

    assert flow_counts(stage.advance(at(120))) == {0: 2, 60: 1}


def test_past_the_limit_the_oldest_windows_close_early_and_nothing_is_lost(monkeypatch):
    monkeypatch.setattr(panes, "MOST_HELD", 100)
    stage, counted = Windows("site", Windowing()), 0
    for minute in range(20):
        stage.add(frame(flow(A, B, 60 * minute + n) for n in range(30)))
        counted += sum(flow_counts(stage.advance(at(-60))).values())
        assert len(stage.panes) <= 100

    assert counted + len(stage.panes) == 600


@pytest.mark.parametrize("step", [60, 20])
def test_a_window_past_the_limit_is_scored_in_pieces_under_its_own_time(monkeypatch, step):
    monkeypatch.setattr(panes, "MOST_HELD", 100)
    flood = frame(flow(f"10.1.{n // 250}.{n % 250}", B, n / 100) for n in range(1000))

    pieces = list(graphs_of(flood.iter_slices(50), Windowing(60, step)))

    assert max(piece.flows.max() for piece in pieces) <= 150
    assert len({address for _, address in hosts(pieces)}) == 1001
    assert {start for start, _ in hosts(pieces)} <= {-40, -20, 0}


def test_a_server_with_fifty_thousand_clients_costs_one_edge_each():
    (graphs,) = windows(flow(f"100.64.{n // 250}.{n % 250}", B, n / 1000) for n in range(50_000))

    assert len(graphs.columns) == 100_000
    assert hosts([graphs])[0, B]["in_peers"] == 50_000


@pytest.mark.parametrize(("window", "step"), [(60, 61), (60, 0), (3600, 7), (90_000, 90_000)])
def test_impossible_windows_are_refused(window, step):
    with pytest.raises(FlowprismError):
        Windowing(window, step)
