"""Other people's files, which are not part of the repository."""

import json
import os
from datetime import datetime
from pathlib import Path

import pytest

from flowprism.stream.errors import FlowprismError
from flowprism.stream.readers.summary import summarise
from flowprism.stream.settings import Reading

SHARED = Path(os.environ.get("FLOWPRISM_TEST_DATA", Path(__file__).parents[3] / "shared"))
if not (SHARED / "formats").is_dir():
    pytest.skip("the folder of real samples is absent", allow_module_level=True)

EXPECTED = json.loads((SHARED / "formats/expected.json").read_text())
READ = [
    name for name in EXPECTED if name.startswith(("argus", "cicflowmeter", "goflow2/v2", "nprobe", "zeek"))
]


def moment(text):
    return text and datetime.fromisoformat(text)


@pytest.mark.parametrize("name", READ)
def test_totals(name):
    found, expected = summarise([str(SHARED / "formats" / name)], Reading()), EXPECTED[name]
    assert (found["records"], found["addresses"]) == (
        expected["flow_records"],
        expected["distinct_addresses"],
    )
    assert (found["packets"], found["bytes"]) == (expected["packets"], expected["bytes"])
    assert found["skipped"] == expected["not_flows"]
    for key in ("first_start", "last_start"):
        assert moment(found[key]) == moment(expected[f"{key}_utc"])


@pytest.mark.parametrize("name", [name for name in EXPECTED if name not in READ])
def test_other_collectors_are_refused(name):
    with pytest.raises(FlowprismError, match="--columns"):
        summarise([str(SHARED / "formats" / name)], Reading())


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
