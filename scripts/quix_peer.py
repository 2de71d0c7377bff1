"""The peer in the Kafka benchmark: Quix Streams doing only a keyed window sum.

Usage: quix_peer.py HOST:PORT TOPIC FLOWS STATE_FOLDER [LAYOUT].
Prints the seconds from its first flow to its last.
"""

import sys
import time

import goflow2
from quixstreams import Application
from quixstreams.dataframe.windows import Sum
from quixstreams.models import Deserializer


class Protobuf(Deserializer):
    """Takes just the fields that the sum needs, which is far quicker than Quix's own conversion to a dict."""

    def __call__(self, value: bytes, ctx: object) -> dict:
        flow = goflow2.decoded(value)
        ends = {"src_addr": flow.src_addr.hex(), "dst_addr": flow.dst_addr.hex()}
        return {**ends, "bytes": flow.bytes, "time_flow_end_ns": flow.time_flow_end_ns}


def main(address: str, topic: str, flows: int, state: str, layout: str = "own") -> None:
    src, dst, end, to_ms = (
        ("src_ip", "dst_ip", "end", 1000)
        if layout == "own"
        else ("src_addr", "dst_addr", "time_flow_end_ns", 1e-6)
    )
    app = Application(
        address,
        consumer_group=f"{topic}.quix",
        auto_offset_reset="earliest",
        state_dir=state,
        loglevel="WARNING",
    )
    source = app.topic(
        topic,
        value_deserializer=Protobuf() if layout == "goflow2-protobuf" else "json",
        timestamp_extractor=lambda flow, *_: int(flow[end] * to_ms),
    )
    began, summed = None, 0

    def start_clock(_: dict) -> None:
        nonlocal began
        began = began or time.perf_counter()

    def count(_: dict) -> None:
        nonlocal summed
        summed += 1
        if summed == flows:
            print(time.perf_counter() - began, flush=True)
            app.stop()

    keyed = (
        app.dataframe(source)
        .update(start_clock)
        .group_by(lambda flow: f"{flow[src]} {flow[dst]}", name="pair")
    )
    # Its repartition makes some flows late. It drops those, and would lose time in logging each.
    windows = keyed.update(count).tumbling_window(60_000, grace_ms=30_000, on_late=lambda *_: False)
    windows.agg(bytes=Sum("bytes")).final()
    app.run()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), *sys.argv[4:])
