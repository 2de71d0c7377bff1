import polars as pl

from flowprism.stream.demo.attacks import KINDS
from flowprism.stream.demo.traffic import Traffic


def test_the_seed_decides_the_traffic():
    first, again, other = (pl.concat(Traffic(seed, minutes=3)) for seed in (1, 1, 2))

    assert first.equals(again)
    assert not first.equals(other)


def test_it_has_the_size_asked_for_and_every_kind_of_attack():
    flows = pl.concat(Traffic(minutes=12, hosts=2400, flows_per_minute=10_000))
    minute = flows.filter(~pl.col("attack"), pl.col("end") // 60_000_000 == flows["end"][0] // 60_000_000)
    hosts = pl.concat(minute.select(high=f"{end}_high", low=f"{end}_low") for end in ("src", "dst")).unique()

    assert len(minute) == 10_000
    assert 2300 < len(hosts) < 2600
    assert (hosts["high"] > 0).any()
    assert set(flows["label"]) == {"benign", *KINDS[:6]}
    assert flows["end"].is_sorted()
