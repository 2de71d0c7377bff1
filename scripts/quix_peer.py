"""The peer in the Kafka benchmark: Quix Streams doing only a keyed window sum.

Usage: quix_peer.py HOST:PORT TOPIC FLOWS STATE_FOLDER. Prints the seconds from its first flow to its last.
"""

import sys
import time

from quixstreams import Application
from quixstreams.dataframe.windows import Sum


def main(address: str, topic: str, flows: int, state: str) -> None:
    app = Application(
        address,
        consumer_group=f"{topic}.quix",
        auto_offset_reset="earliest",
        state_dir=state,
        loglevel="WARNING",
    )
    source = app.topic(topic, timestamp_extractor=lambda flow, *_: int(flow["end"] * 1000))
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
        .group_by(lambda flow: f"{flow['src_ip']} {flow['dst_ip']}", name="pair")
    )
    keyed.update(count).tumbling_window(60_000, grace_ms=30_000).agg(bytes=Sum("bytes")).final()
    app.run()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4])
