import time
from types import SimpleNamespace

import numpy as np
import orjson
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowprism.stream.errors import FlowprismError
from flowprism.stream.kafka import batching, wire
from flowprism.stream.kafka.batching import Batcher, Source
from flowprism.stream.settings import Reading


def batch_messages(records, reading=None, stamp=1000):
    received = [
        SimpleNamespace(offset=2 * n, timestamp=stamp, value=orjson.dumps(r)) for n, r in enumerate(records)
    ]
    return Batcher(reading or Reading()).messages(Source("flows", 1), received, ["flows:1"])


def test_batches_are_arrow_with_positions_and_fit_a_stock_broker():
    random = np.random.default_rng(0)
    records = [
        {"src_ip": "10.0.0.1", "dst_ip": "::1", "exporter": random.bytes(50).hex()} for _ in range(30_000)
    ]

    messages = batch_messages(records)

    assert max(len(message.value) for message in messages) <= wire.PART_SIZE
    table = pa.concat_tables(pa.ipc.open_stream(message.value).read_all() for message in messages)
    assert table["offset"].to_pylist() == list(range(0, 60_000, 2))
    assert set(table["end"].to_pylist()) == {1_000_000}  # without a time, a flow ended when it arrived


def test_a_stamp_in_microseconds_does_not_date_a_flow():
    (message,) = batch_messages([{"src_ip": "10.0.0.1", "dst_ip": "::1"}], stamp=1_800_000_000_000_000)

    assert pa.ipc.open_stream(message.value).read_all()["end"][0].as_py() / 1e6 == pytest.approx(
        time.time(), abs=600
    )


def test_an_exporter_whose_clock_is_off_is_named(caplog):
    ends = {"right": 1_800_000_000, "slow": 1_800_000_000 - 7200}

    batch_messages(
        [{"src_ip": "::1", "dst_ip": "::2", "exporter": n, "end": ends[n]} for n in ends],
        stamp=1_800_000_000_000,
    )

    assert caplog.messages == ["the clock of exporter 'slow' seems to be 7200 s behind"]


def test_sites_past_the_limit_are_rejected(monkeypatch):
    monkeypatch.setattr(batching, "MOST_SITES", 2)
    records = [{"src_ip": "10.0.0.1", "dst_ip": "10.0.0.2", "pop": name} for name in "abca"]

    *batches, rejected = batch_messages(records, Reading(site_field="pop"))

    assert [message.key for message in batches] == [b"a", b"b"]
    assert {"offset": 4, "reason": "too many sites"}.items() <= orjson.loads(rejected.value).items()


@given(st.binary(min_size=1, max_size=60), st.randoms())
def test_parts_of_a_cut_sending_never_mix_with_the_next(blob, random):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(wire, "PART_SIZE", 7)
        cut, whole = (
            list(wire.in_parts("graphs", 0, content, [5, 0, 1])) for content in (bytes(len(blob)), blob)
        )
    parts = wire.Parts()

    results = [
        parts.add(message.header, message.value) for message in cut[: random.randrange(len(cut))] + whole
    ]

    assert [result for result in results if result] == [blob]
    assert not parts.waiting


def test_a_foreign_message_is_told_from_a_later_format():
    assert wire.read_header(None) is None
    assert wire.read_header([("flowprism", b"junk")]) is None
    with pytest.raises(FlowprismError, match="upgrade"):
        wire.read_header([("flowprism", b'{"format_version": 99}')])
