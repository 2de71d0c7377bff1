"""Other people's files, which are not part of the repository."""

import json
import os
from collections import Counter
from datetime import datetime
from pathlib import Path

import pytest

from flowprism.stream.readers.convert import Converter
from flowprism.stream.readers.messages import read_messages
from flowprism.stream.readers.summary import summarise
from flowprism.stream.settings import Reading

SHARED = Path(os.environ.get("FLOWPRISM_TEST_DATA", Path(__file__).parents[3] / "shared"))
if not (SHARED / "formats").is_dir():
    pytest.skip("the folder of real samples is absent", allow_module_level=True)

EXPECTED = json.loads((SHARED / "formats/expected.json").read_text())
READ = [name for name, totals in EXPECTED.items() if "flow_records" in totals]


def moment(text):
    return text and datetime.fromisoformat(text)


@pytest.mark.parametrize("name", READ)
def test_totals(name):
    expected = EXPECTED[name]
    found = summarise([str(SHARED / "formats" / name)], Reading(timezone=expected["assumed_zone"] or "UTC"))
    assert (found["records"], found["addresses"]) == (
        expected["flow_records"],
        expected["distinct_addresses"],
    )
    assert (found["packets"], found["bytes"]) == (expected["packets"], expected["bytes"])
    assert found["skipped"] == expected["not_flows"]
    for key in ("first_start", "last_start"):
        assert moment(found[key]) == moment(expected[f"{key}_utc"])


def test_four_producers_agree_on_one_capture(read):
    def sent(name):
        """What each host sent, with bytes at the IP layer."""
        result, totals = read((SHARED / "formats" / name).read_bytes()), Counter()
        for end, way in (("src_ip", ""), ("dst_ip", "reverse_")):
            for counter in ("packets", "bytes"):
                for host, count in zip(result[end], result[way + counter], strict=True):
                    totals[host, counter] += count or 0
        return totals

    zeek = sent("zeek/conn-underscores.log")
    assert len(zeek) == 2 * 19
    for name in (
        "argus/ra-epoch.csv",
        "nfdump/1.7.1.csv",
        "nfdump/1.7.1-biflow.csv",
        "nfdump/1.7.1.json",
        "pmacct/nfacctd-epoch.jsonl",
    ):
        assert sent(name) == zeek, name


@pytest.mark.parametrize("name", READ)
def test_a_sample_in_a_message_gives_the_files_flows(read, name):
    content = (SHARED / "formats" / name).read_bytes()
    parsed = read_messages([content], Converter(Reading()))
    assert parsed.flows.drop("row", "index").equals(read(content).flows)
    assert not parsed.dropped["rejected"].any()


@pytest.mark.parametrize(
    ("name", "layout", "records"),
    [
        ("unsw-nb15/UNSW-NB15_1_first20000.csv.gz", "unsw-nb15", 20_000),
        ("unsw-nb15/UNSW-NB15_1_head_headerless.csv.gz", "unsw-nb15", 3400),
        ("cicids2017/Thursday-WebAttacks_first5000.csv.gz", "cicids2017", 5000),
        ("nf-bot-iot-v2/botiot_reduced.csv.gz", "nf", 278_781),
    ],
)
def test_data_sets_lose_no_row(name, layout, records):
    found = summarise([str(SHARED / "data" / name)], Reading())
    assert (found["format"], found["records"] + sum(found["skipped"].values())) == (layout, records)
    assert found["records"] > 0.98 * records
