import html
import re
import shutil
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import orjson
import pytest
from click.testing import CliRunner
from consoles import MARKUP, Console, alert, write
from making import T0, json_lines

from flowprism.stream.cli import flowprism
from flowprism.stream.console.filters import Filters
from flowprism.stream.console.index import Index
from flowprism.stream.errors import FlowprismError
from flowprism.stream.feedback.graphml import graphml
from flowprism.stream.feedback.kept import Kept
from flowprism.stream.feedback.rules import Rules
from flowprism.stream.feedback.store import Entry
from flowprism.stream.feedback.verdicts import standing, to_message
from flowprism.stream.feedback.versions import to_message as model_message
from flowprism.stream.flows import SECOND, iso_time
from flowprism.stream.settings import STARTER


def run(*arguments):
    return CliRunner().invoke(flowprism, list(map(str, arguments)), catch_exceptions=False).stdout


def test_incidents_are_ranked_and_filtered(console, store):
    judged = alert("10.0.0.1", score=1)
    write(
        store,
        judged,
        alert("10.0.1.2", score=1),
        alert("10.0.1.2", "closed", 5, score=1),
        alert("10.0.1.0/24", minute=30, site="east", score=0.85),
        alert("2001:db8::1", minute=60, kind="beaconing", score=0.95),
        alert("Amp-1/in", kind="added_loss", score=0.8),
    )
    store.append("feedback", [to_message(id=judged.incident, verdict="attack")])

    assert console.listed() == ["2001:db8::1", "10.0.1.0/24", "Amp-1/in", "10.0.1.2", "10.0.0.1"]
    for filters, nodes in [
        ({"node": "::ffff:10.0.1.2"}, ["10.0.1.0/24", "10.0.1.2"]),
        ({"node": "10.0.0.0/16", "status": "open"}, ["10.0.1.0/24", "10.0.0.1"]),
        ({"node": "2001:db8::/32"}, ["2001:db8::1"]),
        ({"node": "amp-1"}, ["Amp-1/in"]),
        ({"node": judged.id}, ["10.0.0.1"]),
        ({"node": "%"}, []),
        ({"site": "east' OR '1"}, []),
        ({"site": "east"}, ["10.0.1.0/24"]),
        ({"kind": "beaconing"}, ["2001:db8::1"]),
        ({"verdict": "attack"}, ["10.0.0.1"]),
        (
            {
                "since": iso_time((T0 + 200) * SECOND),
                "until": iso_time((T0 + 1800) * SECOND)[:16],
                "order": "newest",
            },
            ["10.0.1.0/24", "10.0.1.2"],
        ),
    ]:
        assert console.listed(**filters) == nodes, filters
    for name, text, cause in [
        ("node", "10.0.", "not an address"),
        ("since", "noon", "not a time"),
        ("order", "x", "not one of"),
    ]:
        assert cause in console.get("/", 400, **{name: text})


def test_a_long_list_has_pages_and_the_index_a_limit(console, store):
    alerts = [alert(f"10.0.0.{n}", minute=n) for n in range(60)]
    write(store, *alerts)
    index = Index(most=10)
    index.add_alerts(Entry(0, 0, orjson.dumps(own)) for own in alerts)

    assert console.listed() + console.listed(page=99) == [own.node for own in reversed(alerts)]
    assert [own.node for own in index.incidents(Filters(), 60)] == [own.node for own in alerts[:49:-1]]
    assert index.dropped == 50


def test_repeats_and_junk_change_nothing_and_a_new_kind_brings_its_summary(console, store):
    opened = alert("a", kind="anomaly")
    story = [opened, alert("a", "update", 5, score=0.95), alert("a", "update", 10), alert("a", "closed", 10)]
    write(store, *story, *story[:3])
    store.append("alerts", [b"junk", b"{}", orjson.dumps(vars(opened) | {"incident": "../x"})])

    assert console.listed() == ["a"]
    found = console.board.index.find(opened.id)
    assert (found.open, found.kind, found.score, found.summary) == (False, "flood", 0.95, "Minute 5.")
    assert len(console.board.index.alerts(found.id)[0]) == 4
    assert '"lead">Minute 10.' in console.get(f"/incidents/{story[2].id}")


def test_a_very_long_incident_says_what_it_leaves_out(console, store):
    alerts = [alert("a", "update" if n else "open", 5 * n) for n in range(400)]
    write(store, *alerts)

    page = console.get(f"/incidents/{alerts[200].id}")

    assert all(text in page for text in ('"lead">Minute 1000.', "99 alerts from the middle", "Minute 1995."))
    assert page.count("<tr>") < 30


def test_the_latest_verdict_of_any_sort_shows_and_undo_brings_back_the_one_before(console, store):
    own = alert("10.0.0.1")
    write(store, own, alert("10.0.0.1", "update", 5))

    def state():
        console.get("/")
        found = console.board.index.find(own.id)
        return found.verdict, bool(found.whole)

    store.append("feedback", [b"junk", to_message(id=own.id, verdict="benign")])
    assert state() == ("benign", False)
    store.append("feedback", [to_message(node="010.0.0.1", start=T0, end=T0 + 600, verdict="attack")])
    assert state() == ("attack", True)
    page = console.post(f"/incidents/{own.incident}/verdict", verdict="benign")
    assert state() == ("benign", True)
    action, word = re.search(
        r'"toast".*?action="(.*?)".*?name="verdict" value="(\w+)"', page, re.DOTALL
    ).groups()
    console.post(html.unescape(action), verdict=word)
    assert standing(store.read("feedback"))[0][-1].attack
    assert "attack, benign or none" in console.post(action, 422, verdict="maybe")
    assert "at most 1,000" in console.post(action, 422, verdict="attack", note="x" * 1001)
    console.post(action, 413, verdict="attack", note="x" * 20_000)
    assert "No incident or alert" in console.post(f"/incidents/{'0' * 16}/verdict", 404, verdict="attack")


def test_the_allowlist_is_the_commands(console, store, tmp_path):
    console.post("/allowlist", node="010.9.0.0/16", kind="flood", days="7", note="ours")
    assert re.match(r"10.9.0.0/16  flood  until \S+  ours", run("allow", "list", "--store", tmp_path))
    assert "does not begin a prefix" in console.post("/allowlist", 422, node="10.9.0.1/16")
    console.post("/allowlist", 422, node="10.9.0.1", kind="other")

    assert "is empty" in console.post("/allowlist/remove", node="10.9.0.0/16", kind="flood")
    assert not Rules(store.read("allowlist")).standing


def test_what_detect_read_and_found_is_shown_and_exported(console, store, tmp_path, capture):
    lines = capture.read_text().splitlines()[:6000]
    lines[3] = orjson.dumps(orjson.loads(lines[3]) | {"src_ip": MARKUP}).decode()
    (tmp_path / "flows").write_text("\n".join(lines))
    first, *others = json_lines(run("detect", tmp_path / "flows", "--store", tmp_path))
    figure = {
        "name": "met",
        "current": 0.5,
        "candidate": 0.75,
        "share": True,
        "passes": True,
        "rule": "must rise",
    }
    store.append(
        "models",
        [model_message("published", content=STARTER.read_bytes(), origin=MARKUP, comparison=[figure])],
    )
    console.post("/allowlist", node=MARKUP, note=MARKUP, site=MARKUP)

    health, models, allowlist = map(console.get, ("/health", "/models", "/allowlist"))
    run("graph", first["incident"], "--store", tmp_path, "--out", tmp_path / "window.graphml")

    assert all(text in health for text in ("5,999", "flows, line 4"))
    assert all(text in models for text in ("50.00%", "75.00%", "must rise", "In use"))
    for page in (health, models, allowlist):
        assert "<img" not in page
        assert "<img" in html.unescape(page)
    graph = nx.read_graphml(tmp_path / "window.graphml")
    assert graph.graph["window_start"] == first["window_start"]
    assert [node for node, named in graph.nodes(data="in_incident") if named] == [first["node"]]
    assert graph.degree[first["node"]] == graph.nodes[first["node"]]["out_peers"]
    with pytest.raises(FlowprismError, match="no alert or incident"):
        run("graph", "0" * 16, "--store", tmp_path, "--out", tmp_path / "none")
    write(store, lost := alert("10.0.0.1"))
    assert "is not kept" in console.get(f"/alerts/{lost.id}.graphml", 422)
    for own in others:
        assert own["node"] in console.get(f"/incidents/{own['id']}")


def test_device_names_stay_text_in_graphml():
    features, fibres = np.full((2, 3), np.nan, np.float32), np.array([[1], [0]], np.int16)
    features[0, 0] = -4.5
    parts = np.zeros((0, 2), np.uint64), features, fibres, np.ones(2, bool)
    window = Kept(MARKUP, 0, SECOND, *parts, {"one": [0]}, [MARKUP, "amp\x00]]>"])

    graph = nx.parse_graphml(graphml(window, "one"))

    assert (list(graph.edges), graph.graph["site"]) == ([("amp]]>", MARKUP)], MARKUP)
    assert graph.nodes[MARKUP] == {
        "label": MARKUP,
        "flagged": True,
        "in_incident": True,
        "in_power_change": -4.5,
    }


def test_a_tables_records_and_a_silence_have_pages(console, store):
    feature = {"name": "flag=S0", "value": 1, "typical": 0, "text": "flag S0"}
    record, silence = (
        alert("record 3", kind="anomaly", features=[feature]),
        alert("r1", kind="exporter_silent"),
    )
    write(store, vars(record) | {"role": "record"}, vars(silence) | {"role": "device"})

    assert "flag=S0" in console.get(f"/incidents/{record.id}")
    assert "Exporter r1 stopped sending flows" in console.get(f"/incidents/{silence.id}")


def test_evidence_that_is_not_ours_gives_a_message(console, store):
    write(store, own := alert("a", neighbourhood=7, metapaths=[]))

    assert "flowprism alerts" in console.get(f"/incidents/{own.id}", 500)


def test_an_earlier_releases_store_shows(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "formats" / "store-1.sqlite", tmp_path / "flowprism.sqlite")
    console = Console(tmp_path)

    assert console.listed(verdict="attack")
    page = console.get(f"/incidents/{console.board.index.incidents(Filters(), 1)[0].id}")
    assert all(text in page for text in ("stored no graph", "Score over time", "What stands out"))
    assert "No run is recorded" in console.get("/health")


def test_other_commands_do_not_import_the_web_libraries():
    program = "import sys, flowprism.stream.cli, flowprism.stream.detection; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()

    assert not {"flask", "pygal", "waitress"} & set(modules)
