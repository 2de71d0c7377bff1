import json

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowprism.stream.errors import FlowprismError
from flowprism.stream.flows import MEASURES
from flowprism.stream.optical.stage import fibres_between
from flowprism.stream.readers.convert import Converter
from flowprism.stream.readers.files import read_files
from flowprism.stream.readers.messages import read_messages
from flowprism.stream.readers.summary import summarise
from flowprism.stream.readers.tally import Tally
from flowprism.stream.readers.telemetry import read_topology
from flowprism.stream.records import as_records
from flowprism.stream.settings import Reading

TIME = 1_767_600_000
CHANNEL = "/openconfig-platform:components/component/openconfig-terminal-device:optical-channel/state"
TELEGRAF = {
    "fields": {
        "input_power/instant": -12.5,
        "input_power/avg": -1,
        "osnr/instant": "21.5",
        "target_output_power": 1,
    },
    "name": "optics",
    "tags": {"source": "roadm1", "name": "OCH-1", "path": CHANNEL},
    "timestamp": TIME,
}


def gnmic(path, value, **tags):
    return {
        "name": "s",
        "timestamp": TIME * 10**9,
        "tags": {"source": "roadm1:57400"} | tags,
        "values": {path: value},
    }


def found(flows):
    assert set(flows["end"]) == {TIME * 10**6}
    rows = flows.select("device", *MEASURES).to_dicts()
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


def read(tmp_path, text):
    (tmp_path / "file").write_text(text)
    return next(read_files([str(tmp_path / "file")], Reading(), Tally()))


def test_events_and_metrics_in_every_envelope(tmp_path):
    events = [
        gnmic(f"{CHANNEL}/input-power/instant", "QEYAAA==", component_name="OCH-1"),
        gnmic(
            "terminal-device/logical-channels/channel/otn/state/pre-fec-ber/instant", "0.25", channel_index=7
        ),
        gnmic(
            "/optical-amplifier/amplifiers/amplifier/state/output-power-total/instant",
            -99,
            amplifier_name="A",
        ),
        gnmic("/interface/statistics/in-octets", 5),
        gnmic(f"{CHANNEL}/osnr/instant", "high"),
    ]
    expected = [
        {"device": "roadm1/OCH-1", "in_power": 3.09375},
        {"device": "roadm1/7", "ber": 0.25},
        {"device": "roadm1/A", "out_power": -40},
        *[{"device": "roadm1/OCH-1", "in_power": -12.5, "osnr": 21.5}] * 3,
    ]
    messages = [orjson.dumps(value) for value in (events, TELEGRAF, {"metrics": [TELEGRAF] * 2})]

    parsed = read_messages(messages, Converter(Reading()))

    assert found(parsed.flows) == expected
    assert parsed.flows.select("row", "index").is_unique().all()
    assert parsed.dropped.select("reason", "rejected").rows() == [
        ("no optical reading", False),
        ("bad osnr", True),
    ]
    text = json.dumps(events, indent=2) + json.dumps({"metrics": [TELEGRAF] * 3})
    assert found(read(tmp_path, text)) == expected


@given(
    st.recursive(
        st.none() | st.floats() | st.text(max_size=9),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    ),
    st.sampled_from(["timestamp", "tags", "values", "value", "source"]),
)
def test_any_event_is_read_or_accounted_for(value, where):
    event = gnmic(
        f"{CHANNEL}/osnr/instant",
        value if where == "value" else 20,
        **{"source": value} if where == "source" else {},
    )
    parsed = read_messages([orjson.dumps(event | {where: value})], Converter(Reading()))

    assert len(parsed.flows) + len(parsed.dropped) == 1


@pytest.mark.parametrize(
    "text",
    [
        f"Timestamp,Type,ID,BER,OSNR,InputPower,OutputPower,Failure\n{TIME},x,A,,,-23.5,0.5,\n{TIME},x,B,2.5E-01,38,,,1\n",
        "Line 4\n\nTIME;Device;Rx Power;Tx Power;Pre-FEC BER;osnr;Failure\n"
        "2026-01-05 08:00;A;\u221223,5 dBm;0,5;;;\n;;;;;;\n2026-01-05 08:00;B;;;2,5E-01;38;1\n",
    ],
    ids=["as published", "from a spreadsheet"],
)
def test_a_table_of_readings_and_its_replay(tmp_path, text):
    flows = read(tmp_path, text)

    assert found(flows) == [
        {"device": "A", "in_power": -23.5, "out_power": 0.5},
        {"device": "B", "osnr": 38, "ber": 0.25},
    ]
    assert flows["attack"].to_list() == [False, True]
    assert read(tmp_path, as_records(flows).write_ndjson()).equals(flows)


def test_the_gnmic_samples_give_their_totals(real_data):
    expected = json.loads((real_data.parent / "formats" / "expected.json").read_text())
    for path in (real_data.parent / "formats" / "gnmic").iterdir():
        own, totals = expected[f"gnmic/{path.name}"], summarise([str(path)], Reading())

        assert [totals[name] for name in ("records", "values", "devices", "first_start", "last_start")] == [
            own[name] for name in ("events", "values", "sources", "first_time_utc", "last_time_utc")
        ]


def test_a_topology_as_people_save_it(tmp_path):
    path = tmp_path / "fibres"
    path.write_text("\ufeffOur fibres\r\nkm;To;From\r\n80; b ;a\r\n;;\r\n1;c;b\r\n1;c;b\r\n")
    assert read_topology(path) == (("a", "b"), ("b", "c"))
    for text, cause in (
        ("a,b\n", "header from,to"),
        ("from,to\na,b\nb\n", "line 3"),
        ("from,to\n", "no fibre"),
    ):
        path.write_text(text)
        with pytest.raises(FlowprismError, match=cause):
            read_topology(path)


def test_topology_names_match_ports_in_any_case_and_light_passes_what_is_silent():
    fibres = fibres_between(
        ["tx", "Amp/1", "rx", "other"], [("TX", "panel"), ("panel", "amp"), ("amp", "rx")]
    )

    assert fibres.T.tolist() == [[0, 1], [1, 2]]
