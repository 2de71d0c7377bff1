import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from making import T0, assert_same_hosts, flow, flow_counts, frame, hosts, windows

from flowprism.stream import blobs
from flowprism.stream.settings import Windowing
from flowprism.stream.windows.exporters import Silence
from flowprism.stream.windows.graphs import Graphs
from flowprism.stream.windows.live import Batch, End, LiveWindows, Tick
from flowprism.stream.windows.snapshot import restore, snapshot

A, B = "10.0.0.1", "10.0.0.2"
SOURCES = ["flows:0", "flows:1"]


class Feed:
    """Plays the intake, on a clock of its own."""

    def __init__(self, windowing=None, lateness=10):
        self.live = LiveWindows(windowing or Windowing(), lateness)
        self.time = 1.8e9
        self.offsets = dict.fromkeys(SOURCES, 0)
        self.arrivals = {}
        self.items = []

    @property
    def graphs(self):
        return [item for item in self.items if isinstance(item, Graphs)]

    def handle(self, message):
        self.items += self.live.handle(message)
        return message

    def send(self, partition, records, site="site", arrival=None):
        source = SOURCES[partition]
        flows = frame(flow(A, B, record) if isinstance(record, int | float) else record for record in records)
        self.arrivals[source] = int((arrival or self.time) * 1000)
        flows = flows.with_columns(
            offset=np.arange(len(flows)) + self.offsets[source],
            index=0,
            arrival=pl.lit(self.arrivals[source], pl.Int64),
        )
        self.offsets[source] += len(flows)
        return self.handle(Batch(site, source, flows, SOURCES, self.time))

    def wait(self, seconds, caught_up=SOURCES):
        for _ in range(seconds):
            self.time += 1
            self.handle(Tick(dict(self.arrivals), caught_up, SOURCES, self.time))

    def restart(self):
        state = blobs.loads(blobs.dumps(snapshot(self.live)))
        self.live = LiveWindows(self.live.windowing, self.live.lateness)
        restore(self.live, state)

    def closed(self, site="site"):
        return flow_counts(part for part in self.graphs if part.site == site)


@settings(max_examples=30)
@given(
    st.lists(st.integers(0, 400) | st.integers(9000, 9100), min_size=1, max_size=60).map(sorted),
    st.sampled_from([Windowing(60, 60), Windowing(60, 20)]),
    st.randoms(),
)
def test_any_interleaving_with_repeats_and_restarts_gives_the_files_windows(times, windowing, random):
    records = [flow(f"10.0.0.{n % 5}", B, time, src_port=40000 + n) for n, time in enumerate(times)]
    queues = [[], []]
    for record in records:
        random.choice(queues).append(record)
    feed, sent = Feed(windowing), []
    while any(queues):
        partition = random.choice([number for number in (0, 1) if queues[number]])
        size = random.randint(1, 9)
        sent.append(feed.send(partition, queues[partition][:size]))
        del queues[partition][:size]
        if random.random() < 0.3:
            feed.handle(random.choice(sent))
        if random.random() < 0.3:
            feed.restart()
    feed.handle(End())

    expected = windows(records, windowing)
    assert feed.closed() == flow_counts(expected)
    assert_same_hosts(hosts(feed.graphs), hosts(expected))


def test_a_window_closes_when_every_partition_has_passed_it_by_the_lateness():
    feed = Feed()
    feed.send(0, [1, 500, 500, 500])
    feed.send(1, [2, 69, 69, 69])
    assert feed.closed() == {}

    feed.send(1, [70] * 9)

    assert feed.closed() == {0: 2}


def test_a_partition_that_never_has_flows_delays_windows_only_at_the_start():
    feed, closed_at = Feed(), {}
    for second in range(10):  # a minute of flows each second, beside an empty topic of telemetry
        feed.send(0, [60 * second + 30] * 2 ** (second + 1))
        closed_at |= {start: second for start in feed.closed() if start not in closed_at}
        feed.wait(1)

    assert closed_at[0] >= 5
    assert [closed_at[start] for start in (360, 420, 480)] == [7, 8, 9]


def test_an_idle_partition_holds_nothing_open_but_one_with_a_backlog_does():
    feed = Feed()
    for second in range(0, 200, 10):
        feed.send(0, [second] * 3)
        feed.wait(10, caught_up=SOURCES[:1])
    assert feed.closed() == {}

    feed.wait(1)

    assert feed.closed() == {0: 18, 60: 18, 120: 18}


def test_after_a_quiet_spell_the_first_partition_to_wake_does_not_make_the_others_late():
    feed = Feed()
    feed.wait(60)
    feed.send(0, range(0, 600, 2))
    feed.wait(1)
    feed.send(1, range(1, 600, 2))
    feed.handle(End())

    assert feed.closed() == dict.fromkeys(range(0, 600, 60), 60)


def test_a_partition_that_is_busy_with_another_site_holds_nothing_open():
    feed = Feed()
    for second in range(0, 200, 10):
        feed.send(0, [second] * 3)
        feed.send(1, [second - 86_400] * 3, site="other")
        feed.wait(10, caught_up=[])

    assert feed.closed() == {0: 18, 60: 18}
    assert list(feed.closed("other").values()) == [18, 18]


def test_the_last_window_closes_when_the_stream_goes_quiet():
    feed = Feed()
    feed.send(0, [30, 40, 40])
    feed.wait(25)
    assert feed.closed() == {}

    feed.wait(10)

    assert feed.closed() == {0: 3}


def test_a_site_that_falls_silent_is_reported_once_even_across_a_restart():
    feed = Feed()
    feed.send(0, range(0, 300, 10))
    feed.wait(290)
    assert not any(isinstance(item, Silence) for item in feed.items)

    feed.wait(20)
    feed.restart()
    feed.wait(20)

    assert [(item.exporter, item.over) for item in feed.items if isinstance(item, Silence)] == [
        ("site", False)
    ]


def test_the_state_stops_growing_under_ever_new_addresses():
    feed, sizes = Feed(), []
    for minute in range(400):
        for partition in (0, 1):
            feed.send(
                partition,
                [flow(f"fd00::{minute}:{n}", f"2001:db8::{minute}:{n}", 60 * minute + n) for n in range(20)],
            )
        feed.wait(1)
        sizes.append(len(blobs.dumps(snapshot(feed.live))))

    assert max(sizes[300:]) < 1.05 * max(sizes[200:300])


def test_an_outage_of_the_intake_is_not_taken_for_quiet():
    feed = Feed()
    feed.send(0, [1, 2, 3])
    feed.time += 3600
    feed.wait(1)

    assert feed.closed() == {}


def test_a_trickle_keeps_its_own_windows():
    feed = Feed()
    for second in range(0, 600, 40):
        feed.send(0, [second])
        feed.wait(40)
    feed.wait(80)

    assert feed.closed() == flow_counts(windows(flow(A, B, second) for second in range(0, 600, 40)))


@pytest.mark.parametrize(
    "wrong", [[49.7 * 86_400], [3 * 3600] * 4], ids=["an uptime wrap", "a clock hours ahead"]
)
def test_flows_from_the_future_move_nothing_and_are_still_scored(wrong):
    feed = Feed()
    for second in range(0, 300, 10):
        for partition in (0, 1):
            feed.send(partition, [second] * 10 + (wrong if second == 100 else []))
        feed.wait(3)

    assert feed.closed() == {0: 120, 60: 120 + 2 * len(wrong), 120: 120, 180: 120}
    assert feed.live.sites["site"].windows.panes.counts["early"] == 2 * len(wrong)


def live_feed():
    """One whose flows' times agree with the clock."""
    feed = Feed()
    feed.time = T0
    return feed


@pytest.mark.parametrize("partition", [0, 1])
def test_an_exporter_whose_clock_is_hours_behind_delays_nothing_and_is_scored(partition):
    feed = live_feed()
    for second in range(0, 400, 2):
        feed.send(0, [second] * 2)
        feed.send(partition, [second - 7200] * 5 * (second >= 100) or [second])
        feed.wait(2)
    feed.handle(End())

    assert list(feed.closed()) == list(range(0, 400, 60))
    assert feed.closed()[240] == 30 * 7


def test_a_late_backlog_beside_current_flows_reopens_no_window():
    feed = live_feed()
    for second in range(0, 1100, 2):
        feed.send(0, [second] * 2 + (list(range(100, 400)) if second == 900 else []))
        feed.wait(2)

    assert [start for part in feed.graphs for start in flow_counts([part])] == list(range(0, 1080, 60))
    assert feed.live.sites["site"].windows.panes.counts["late"] == 300


def test_a_wrapped_time_just_before_a_quiet_spell_leaves_the_site_in_the_present():
    feed = Feed()
    feed.send(0, [1, 2, 3, 4_294_970])
    feed.wait(100)

    assert feed.closed() == {0: 3, 60: 1}


def test_a_fast_clock_on_one_partition_does_not_lead_in_a_pause():
    feed = Feed()
    feed.send(0, [1, 2, 3])
    feed.send(1, [7201, 7202, 7203])
    feed.wait(8)

    assert feed.closed() == {}


def test_a_jump_of_the_intakes_clock_stops_nothing():
    feed = Feed()
    feed.handle(Tick({}, SOURCES, SOURCES, feed.time + 3600))
    feed.send(0, [30, 40, 40])
    feed.wait(40)

    assert feed.closed() == {0: 3}


def test_a_collector_that_sends_in_bursts_gets_whole_windows_once_its_rhythm_is_known():
    feed = live_feed()
    for burst in range(6):
        feed.wait(300)
        feed.send(0, range(300 * burst + 30, 300 * burst + 330))

    assert {count for start, count in feed.closed().items() if start >= 900} == {60}


def test_incidents_are_told_to_close_once_when_a_site_stays_quiet():
    feed = Feed()
    feed.send(0, [1, 2, 3])
    feed.wait(700)
    feed.restart()
    feed.wait(5)

    assert feed.items.count(End("site")) == 1


def test_a_topic_that_was_made_again_is_not_a_repeat():
    feed = Feed()
    feed.send(0, [1, 2, 3])
    feed.offsets[SOURCES[0]] = 0
    feed.time += 1
    again = feed.send(0, [4, 5])
    feed.handle(again)
    feed.handle(End())

    assert feed.closed() == {0: 5}


def test_changing_the_window_keeps_the_flows_that_wait():
    feed = Feed()
    feed.send(0, [1, 61, 121])
    old = blobs.loads(blobs.dumps(snapshot(feed.live)))
    feed.live = LiveWindows(Windowing(600, 600), 10)
    restore(feed.live, old)
    feed.handle(End())

    assert feed.closed() == {0: 3}
