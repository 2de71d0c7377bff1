"""Feeds running services window after window of ever-new addresses, and prints their memory as it goes."""

import argparse
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
from kafka import KafkaProducer
from rig import Run, new_cluster, own_broker, wait_for

from flowprism.stream.demo.traffic import Traffic
from flowprism.stream.records import as_records

SERVICES = ("intake", "window", "score")


def renamed(flows: pl.DataFrame, minute: int) -> pl.DataFrame:
    """Every host gets an address that no other minute has: a third of them local, and the rest not."""
    highs = {
        f"{end}_high": pl.when(pl.col(f"{end}_low") % 3 == 0)
        .then(pl.lit(0xFD00 << 48, pl.UInt64))
        .otherwise(pl.lit(0x2001_0DB8 << 32, pl.UInt64))
        + minute
        for end in ("src", "dst")
    }
    return flows.with_columns(**highs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=1500)
    parser.add_argument("--hosts", type=int, default=3000, help="new in each window")
    arguments = parser.parse_args()
    traffic = Traffic(
        5, arguments.windows, arguments.hosts, 3 * arguments.hosts, attack_count=arguments.windows // 4
    )
    with tempfile.TemporaryDirectory() as scratch, own_broker() as address:
        cluster = new_cluster(address)
        with (
            Run(cluster, Path(scratch) / "log") as run,
            closing(KafkaProducer(**cluster.client())) as producer,
        ):
            wait_for(run.healthy, 60, "the services")
            print("windows  " + "".join(f"{service + ' MB':>11}" for service in SERVICES))
            samples = []
            for minute, flows in enumerate(traffic, 1):
                for index, piece in enumerate(as_records(renamed(flows, minute)).iter_slices(500)):
                    producer.send(
                        cluster.topic("flows"),
                        piece.write_ndjson().encode(),
                        partition=index % cluster.partitions,
                    )
                if minute % 10 == 0:
                    wait_for(
                        lambda n=minute - 12: run.metric("flowprism_window_flows_count") >= n, 120, "windows"
                    )
                if minute % (arguments.windows // 10) == 0:
                    samples.append(
                        [run.metric("process_resident_memory_bytes", service=name) / 1e6 for name in SERVICES]
                    )
                    print(f"{minute:>7}  " + "".join(f"{size:11.0f}" for size in samples[-1]), flush=True)
            growth = np.array(samples[-1]) / samples[len(samples) // 2 - 1] - 1
            print("2nd half " + "".join(f"{share:+11.1%}" for share in growth))
            flows, restarts = (run.metric(f"flowprism_{name}_total") for name in ("flows", "restarts"))
            print(f"{flows:,.0f} generated flows, {restarts:.0f} restarts")
            run.stop()


if __name__ == "__main__":
    main()
