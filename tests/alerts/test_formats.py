"""Real alerts of every role, against OCSF's schema and our own."""

import csv
import io
import json
from dataclasses import replace

import orjson
import pytest
import schemas
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from making import T0, json_lines, run
from ocsf_json_schema import OcsfJsonSchema, OcsfJsonSchemaEmbedded, get_ocsf_schema
from receiving import ALERT

from flowprism.stream.alerts.alert import from_json
from flowprism.stream.alerts.ocsf import OCSF_VERSION, finding
from flowprism.stream.alerts.silence import silence_alert
from flowprism.stream.cli import flowprism
from flowprism.stream.feedback.store import LocalStore
from flowprism.stream.feedback.verdicts import from_message
from flowprism.stream.flows import SECOND
from flowprism.stream.windows.exporters import Silence


def published(name):
    schema = json.loads((schemas.FOLDER / f"{name}.schema.json").read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


@pytest.fixture(scope="module")
def detected(tmp_path_factory, capture, mesh_files, table):
    """A store, and what `detect` printed as it filled it."""
    folder = tmp_path_factory.mktemp("alerts")
    store, model = LocalStore(folder, create=True), folder / "model"
    run("train", table, "--out", model, "--epochs", 3, "--window-records", 250)
    printed = [
        event
        for inputs in ([capture], mesh_files, [table, "--model", model])
        for event in json_lines(run("detect", *inputs, "--store", folder, "--format", "ocsf"))
    ]
    silences = [
        Silence(site="east", exporter=name, since=T0 * SECOND, length=60 * SECOND, over=over, kind=kind)
        for name, kind in (("192.0.2.1", "exporter_silent"), ("amp/1", "device_silent"))
        for over in (False, True)
    ]
    prefix = replace(ALERT, node="2001:db8::/64", role="target", kind="flood", technique="T1498.002")
    update = replace(ALERT, id="1" * 16, status="update")
    store.append("alerts", map(orjson.dumps, [*(silence_alert(s, "m") for s in silences), update, prefix]))
    return folder, printed


@pytest.fixture(scope="module")
def alerts(detected):
    alerts = json_lines(run("alerts", "--store", detected[0]))
    assert {alert["role"] for alert in alerts} == {"source", "target", "device", "record"}
    assert {alert["status"] for alert in alerts} == {"open", "update", "closed"}
    return alerts


@pytest.fixture(scope="module")
def findings(detected):
    return json_lines(run("alerts", "--store", detected[0], "--format", "ocsf"))


def test_findings_meet_the_ocsf_schema(detected, alerts, findings):
    ocsf = OcsfJsonSchemaEmbedded(OcsfJsonSchema(get_ocsf_schema(OCSF_VERSION)))
    validator = Draft202012Validator(ocsf.get_class_schema("detection_finding"))
    sorts = {(a["role"], a["kind"], a["status"]): event for a, event in zip(alerts, findings, strict=True)}

    assert findings[: len(detected[1])] == detected[1]
    for event in sorts.values():
        validator.validate(event)
    assert not validator.is_valid(findings[0] | {"finding_info": {}})


def test_a_finding_is_the_incident_and_names_the_node_by_its_role(alerts, findings):
    for alert, event in zip(alerts, findings, strict=True):
        assert (event["finding_info"]["uid"], event["metadata"]["uid"]) == (alert["incident"], alert["id"])
        assert event["type_uid"] == {"open": 200401, "update": 200402, "closed": 200403}[alert["status"]]
        assert event["unmapped"]["evidence"] == alert["evidence"]
        named = event["resources"][0] if alert["role"] == "record" else event.get("device")
        end = {"source": "src_endpoint", "target": "dst_endpoint"}.get(alert["role"])
        assert (named or event["evidences"][0][end])["name"] == alert["node"]
        assert len(event.get("evidences", [end])) == 1 + len(alert["evidence"].get("flows", ()))

    prefix = findings[-1]
    assert (prefix["start_time"], prefix["time"]) == (1_768_465_800_000, 1_768_465_860_000)
    assert (prefix["observables"][0]["type"], prefix["severity"]) == ("Subnet", "High")
    assert prefix["finding_info"]["attacks"] == [
        {"technique": {"uid": "T1498"}, "sub_technique": {"uid": "T1498.002"}}
    ]


def test_the_published_schemas_are_current():
    found = {path.name: path.read_text() for path in schemas.FOLDER.iterdir()}

    assert found == schemas.schemas(), "run scripts/schemas.py"


def test_alerts_meet_their_schema(alerts):
    validator = published("alert")
    for alert in alerts:
        validator.validate(alert)

    assert validator.is_valid(alerts[0] | {"evidence": {"summary": "", "later": 1}, "later": 1})
    assert not any(
        validator.is_valid(alerts[0] | bad) for bad in ({"score": 2}, {"evidence": {}}, {"id": "x"})
    )


def test_a_judged_export_gives_verdicts_that_meet_their_schema(detected, alerts, tmp_path):
    folder, validator = detected[0], published("verdict")
    header, first, *others = run("alerts", "--store", folder, "--format", "csv").splitlines()
    (tmp_path / "judged.csv").write_text("\n".join([header, first + "benign", *others]))
    run("feedback", "--store", folder, "--csv", tmp_path / "judged.csv")
    run("feedback", "--store", folder, alerts[0]["incident"], "none", "--note", "not sure")
    run("feedback", "--store", folder, "10.0.0.7", "attack", "--from", "2026-01-15", "--to", "2026-01-16")

    messages = [entry.value for entry in LocalStore(folder).read("feedback")]
    assert len(others) + 1 == len(alerts)
    assert [(verdict.id, verdict.attack) for verdict in map(from_message, messages)] == [
        *((alerts[0]["id"], False), (alerts[0]["incident"], None), ("", True))
    ]
    for message in messages:
        validator.validate(orjson.loads(message))
    for bad in ({"verdict": "maybe", "id": ALERT.id}, {"id": None}, {"node": "10.0.0.7", "start": 0}):
        assert not validator.is_valid({"verdict": "attack"} | bad)


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    names = ["=1+1", "@SUM(1)", "\t-1", 'a,"b"\n=1', "a;=1;+2", "\x1b[2J"]
    alerts = [
        replace(ALERT, id=f"{index:016x}", node=name, site=name, evidence={"summary": name})
        for index, name in enumerate(names)
    ]
    store = LocalStore(tmp_path, create=True)
    assert run("alerts", "--store", tmp_path, "--format", "csv").startswith("id,incident,")
    store.append("alerts", map(orjson.dumps, alerts))

    rows = list(csv.DictReader(io.StringIO(run("alerts", "--store", tmp_path, "--format", "csv"))))

    for field in ("node", "site", "summary"):
        assert [row[field] for row in rows] == ["'=1+1", "'@SUM(1)", "'-1", 'a,"b"=1', "a;'=1;'+2", "[2J"]


def test_a_table_shows_names_that_the_terminal_cannot(tmp_path):
    LocalStore(tmp_path, create=True).append("alerts", [orjson.dumps(replace(ALERT, node="Lö-amp"))])

    result = CliRunner("ascii").invoke(flowprism, ["alerts", "--store", str(tmp_path), "--format", "table"])

    assert "L\\xf6-amp" in result.stdout


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.text(max_size=3),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["summary", "flows", "since"]), inner),
    max_leaves=4,
)


@given(st.sampled_from([*vars(ALERT), "flows", "since"]), JSON)
def test_a_stored_value_is_refused_or_becomes_a_finding(name, value):
    fields = vars(ALERT) | {"evidence": ALERT.evidence | {name: value}} | {name: value}
    try:
        alert = from_json(orjson.dumps(fields))
    except ValueError:
        assert name not in ("flows", "since")
    else:
        assert finding(alert)["metadata"]["uid"] == ALERT.id
