"""Flows written by hand, and short ways through the stages."""

import subprocess
import sys
from ipaddress import ip_address

import numpy as np
import orjson
import polars as pl
from click.testing import CliRunner

from flowprism.stream.addresses import IPV4_PREFIX, to_text
from flowprism.stream.cli import flowprism
from flowprism.stream.flows import SCHEMA, SECOND
from flowprism.stream.offline import graphs_of
from flowprism.stream.settings import Windowing
from flowprism.stream.windows.vocabulary import NAMES

T0 = 1_700_000_400  # a multiple of ten minutes
COMMAND = [sys.executable, "-m", "flowprism.stream"]


def flow(src, dst, at=0.0, duration=0.0, **fields):
    """An answered HTTPS connection that ends `at` seconds after T0, unless `fields` say otherwise."""
    end = T0 * SECOND + round(at * SECOND)
    record = {"start": end - round(duration * SECOND), "end": end, "duration": duration}
    for side, text in (("src", src), ("dst", dst)):
        address = ip_address(text)
        number = int(address) | (IPV4_PREFIX if address.version == 4 else 0)
        record[f"{side}_high"], record[f"{side}_low"] = divmod(number, 2**64)
    usual = {"src_port": 50000, "dst_port": 443, "protocol": 6, "tcp_flags": 27}
    counters = {"packets": 10, "bytes": 1000, "reverse_packets": 8, "reverse_bytes": 4000}
    return record | usual | counters | fields


def frame(records):
    return pl.DataFrame(list(records), SCHEMA)


def windows(flows, windowing=None):
    flows = flows if isinstance(flows, pl.DataFrame) else frame(flows)
    ordered = flows.select(SCHEMA.names()).sort("end", maintain_order=True)
    return list(graphs_of(iter([ordered]), windowing or Windowing()))


def hosts(graphs):
    """Features by (seconds from T0 to the window's start, address)."""
    return {
        ((part.starts[window] - T0 * SECOND) / SECOND, to_text(address)): dict(
            zip(NAMES, features, strict=True)
        )
        for part in graphs
        for window, address, features in zip(
            part.window, part.addresses, part.features.T.tolist(), strict=True
        )
    }


def flow_counts(graphs):
    return {
        (start - T0 * SECOND) / SECOND: count
        for part in graphs
        for start, count in zip(part.starts.tolist(), part.flows.tolist(), strict=True)
    }


def assert_same_hosts(one, other):
    assert one.keys() == other.keys()
    for key in one:
        first, second = (np.array(list(side[key].values())) for side in (one, other))
        differ = ~np.isclose(first, second, rtol=1e-4, atol=1e-4, equal_nan=True)
        assert not differ.any(), (key, [(NAMES[i], first[i], second[i]) for i in np.flatnonzero(differ)])


def cli(*arguments, status=0, **options):
    """Run the real command in a process of its own."""
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options
    )
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result


def run(*arguments):
    """In this process, which saves loading torch for each command."""
    result = CliRunner().invoke(flowprism, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def json_lines(text):
    return [orjson.loads(line) for line in text.splitlines()]


def kdd_rows(count, seed=0):
    """Rows in KDD Cup 1999's layout. Every third is a SYN flood's."""
    random = np.random.default_rng(seed)
    rows = []
    for index in range(count):
        attack = index % 3 == 2
        words = ["tcp", "private", "S0"] if attack else ["tcp", str(random.choice(["http", "smtp"])), "SF"]
        sizes = [0, 0] if attack else random.integers(100, 9000, 2)
        rates = [f"{rate:.2f}" for rate in random.random(35) * 0.2 + 0.8 * attack]
        rows.append(["0", *words, *map(str, sizes), *rates, "neptune." if attack else "normal."])
    return rows
