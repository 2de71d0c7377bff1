"""The real commands, in a real browser."""

import networkx as nx
import orjson
import pytest
from consoles import MARKUP, alert, served, write
from making import json_lines, run
from playwright.sync_api import expect

from flowprism.stream.feedback.rules import Rules
from flowprism.stream.feedback.verdicts import standing

expect.set_options(timeout=30_000)


def fits(page):
    return page.evaluate(
        "[...document.querySelectorAll('html, .card')].every(e => e.scrollWidth <= e.clientWidth)"
    )


def test_an_incident_appears_live_is_judged_and_retrain_sees_it(page, store, tmp_path, capture, traffic):
    host, on = traffic.attacks[0].node, ("--store", tmp_path)
    with served(*on) as address:
        page.goto(address)
        expect(page.get_by_text("No incidents yet")).to_be_visible()

        run("detect", capture, *on)
        page.get_by_role("link", name=f"{host} scanned many hosts").click()
        expect(page.locator(".drawing .named")).to_contain_text(host)
        expect(page.get_by_role("img", name="Score over time")).to_be_visible()
        assert fits(page)

        page.keyboard.press("b")
        expect(page.get_by_role("status")).to_contain_text(f"Marked {host} as benign")
        page.keyboard.press("u")
        expect(page.get_by_role("status")).to_contain_text("has no verdict")
        assert "Verdicts: 0 usable" in run("retrain", *on)

        page.get_by_label("A note for the verdict").fill(MARKUP)
        page.get_by_role("button", name="Attack").click()
        expect(page.locator("#timeline")).to_contain_text(MARKUP)
        assert "Verdicts: 1 usable, 0 without a window, 0 malformed" in run("retrain", *on)
        assert [(v.attack, v.note) for v in standing(store.read("feedback"))[0]] == [(True, MARKUP)]

        with page.expect_download() as download:
            page.get_by_role("link", name="GraphML").first.click()
        assert nx.read_graphml(download.value.path()).nodes[host]["in_incident"]

        page.keyboard.press("l")
        page.get_by_role("button", name="Add to the allowlist").click()
        expect(page.get_by_role("status")).to_contain_text("Added")
        assert list(Rules(store.read("allowlist")).standing) == [(host, "horizontal_scan", "default")]
    expect(page.get_by_text("The console does not answer")).to_be_visible()


def test_the_list_is_worked_through_by_keyboard_behind_a_token(page, store, tmp_path):
    alerts = [alert(name, site=MARKUP, score=score) for name, score in (("a", 1), ("b", 0.9), (MARKUP, 0.8))]
    write(store, *alerts)
    with served("--store", tmp_path, "--token-file", tmp_path / "token") as address:
        page.goto(address)
        page.get_by_label("Token").fill((tmp_path / "token").read_text())
        page.keyboard.press("Enter")
        expect(page.locator("[data-row]")).to_have_count(3)

        page.keyboard.press("j")
        write(store, alert("new", site="east", score=0.5))
        expect(page.locator("[data-row]")).to_have_count(4)  # and the focus stays where it was
        page.set_viewport_size({"width": 1024, "height": 640})
        assert fits(page)
        for key, following in (("a", "b sent"), ("b", MARKUP)):
            page.keyboard.press(key)
            expect(page.get_by_role("link", name=following)).to_be_focused()
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text(f"{MARKUP} sent a flood")
        page.keyboard.press("n")
        expect(page.locator("h1")).to_have_text("new sent a flood")
        page.keyboard.press("Escape")
        page.get_by_role("combobox", name="Site").select_option("east")
        expect(page.locator("[data-row]")).to_have_count(1)

    given = [orjson.loads(entry.value) for entry in store.read("feedback")]
    assert [(v["id"], v["verdict"]) for v in given] == [
        (alerts[0].incident, "attack"),
        (alerts[1].incident, "benign"),
    ]
    assert (tmp_path / "token").stat().st_mode & 0o077 == 0


def test_a_report_is_one_file_that_marks_each_faulty_span(page, tmp_path, mesh_files):
    readings, _, fibres = mesh_files
    for path in (readings, fibres):
        (tmp_path / path.name).write_text(path.read_text().replace("amp", "<b>amp"))

    output = run(
        "detect",
        tmp_path / readings.name,
        "--topology",
        tmp_path / fibres.name,
        "--report",
        tmp_path / "r.html",
    )

    page.goto((tmp_path / "r.html").as_uri())
    opened = [a for a in json_lines(output) if a["status"] == "open"]
    expect(page.locator("article")).to_have_count(len(opened))
    for own in opened:
        article = page.locator(f"#incident-{own['incident']}")
        assert own["node"] in article.locator(".drawing .named").text_content()
        assert article.locator(".edge.faulty").count() == len(own["evidence"]["span"]["from"])
        assert article.locator(".chart").count() > 1
    assert any("<b>" in own["node"] for own in opened)
    assert page.locator("script, link, img").count() == 0
    assert page.locator(".chart .line").first.evaluate("line => getComputedStyle(line).fill") == "none"
    with pytest.raises(Exception, match="name the same file"):
        run("detect", readings, "--report", tmp_path / "x", "--scores", tmp_path / "x")
