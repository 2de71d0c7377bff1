"""Times the console's pages on a store of many alerts, and draws a host with very many peers.

The alerts are copies of those that `detect` raises on generated traffic, under other addresses and times.
Needs Chromium on the path.
"""

import argparse
import random
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from ipaddress import ip_address
from itertools import combinations, islice
from pathlib import Path
from urllib.parse import urljoin

import orjson
import psutil
from playwright.sync_api import Page, sync_playwright
from rig import FLOWPRISM, flowprism, wait_for

from flowprism.stream.alerts.alert import identifier
from flowprism.stream.demo.mesh import Mesh
from flowprism.stream.demo.traffic import Traffic
from flowprism.stream.feedback.store import LocalStore
from flowprism.stream.feedback.verdicts import to_message
from flowprism.stream.flows import SECOND, from_iso, iso_time

SCANNER = "198.51.100.7"
LONG = 2000  # updates of one incident: a week's
LOADED = "performance.getEntriesByType('navigation').map(entry => [entry.responseEnd, entry.loadEventEnd])[0]"


def detected(*arguments: object) -> list[dict]:
    return [orjson.loads(line) for line in flowprism("detect", *arguments).splitlines()]


def scan(path: Path, peers: int) -> Path:
    probe = {"src_ip": SCANNER, "src_port": 40_000, "dst_port": 22, "protocol": 6, "tcp_flags": 2}
    counters = {"packets": 1, "bytes": 44, "reverse_packets": 0, "reverse_bytes": 0}
    with path.open("wb") as file:
        for n in range(peers):
            at = Traffic.start + 59 * n / peers
            target = {"start": at, "end": at, "dst_ip": str(ip_address("10.64.0.1") + n)}
            file.write(orjson.dumps(probe | counters | target) + b"\n")
    return path


def copy(alert: dict, number: int, status: str, later: int) -> dict:
    """Of incident `number`, and so many minutes later."""
    node, site = str(ip_address("10.0.0.1") + number), f"site-{number % 20}"

    def moved(text: str) -> str:
        return iso_time(from_iso(text) + 60 * SECOND * later)

    scores = [[moved(start), score] for start, score in alert["evidence"]["scores"]]
    return alert | {
        "id": identifier(site, node, alert["role"], status, later),
        "incident": identifier(site, node, alert["role"], "incident", 0),
        **{"status": status, "site": site, "node": node, "score": round(random.uniform(0.8, 1), 6)},
        **{name: moved(alert[name]) for name in ("window_start", "window_end")},
        "evidence": alert["evidence"] | {"scores": scores},
    }


def copies(samples: list[dict]) -> Iterator[dict]:
    """One long incident, and then each alert an incident of its own, which is the worst case for the list."""
    yield from (copy(samples[0], 0, "update" if n else "open", 5 * n) for n in range(LONG))
    for number in range(1, 1 << 24):
        yield copy(samples[number % len(samples)], number, "open", number // 10)


def timed(page: Page, name: str, address: str, repeats: int) -> None:
    times = []
    for _ in range(repeats):
        page.goto(urljoin(address, "/allowlist"))  # an analyst comes from another of its pages
        assert page.goto(address).ok
        times.append(page.evaluate(f"async () => {{ await new Promise(setTimeout); return {LOADED} }}"))
    answered, loaded = zip(*times, strict=True)
    print(
        f"{name:<34}{statistics.median(answered):>10.0f}{statistics.median(loaded):>10.0f}{max(loaded):>10.0f}"
    )


def readable(page: Page) -> str:
    boxes = page.locator(".drawing .node").evaluate_all(
        "all => all.map(n => n.getBoundingClientRect().toJSON())"
    )
    overlaps = sum(
        a["left"] < b["right"]
        and b["left"] < a["right"]
        and a["top"] < b["bottom"]
        and b["top"] < a["bottom"]
        for a, b in combinations(boxes, 2)
    )
    names = page.locator(".drawing .name").all_text_contents()
    return f"{len(boxes)} boxes, {overlaps} overlapping; the last says {names[-1]!r}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--alerts", type=int, default=100_000)
    parser.add_argument("--peers", type=int, default=50_000)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--picture", type=Path, help="Save the page of the host with many peers, as PNG.")
    settings = parser.parse_args()
    random.seed(0)
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder = Path(name)
        samples = [a for a in detected(Traffic().write(folder / "flows")) if a["status"] == "open"]
        Mesh(0).write(folder / "readings", folder / "fibres")
        faults = detected(folder / "readings", "--topology", folder / "fibres", "--store", folder)
        hub = detected(scan(folder / "scan", settings.peers), "--store", folder)[0]
        store, alerts = LocalStore(folder), list(islice(copies(samples), settings.alerts))
        store.append("alerts", map(orjson.dumps, alerts))
        store.append("feedback", [to_message(id=a["incident"], verdict="attack") for a in alerts[::100]])

        began, command = time.perf_counter(), [*FLOWPRISM, "console", "--store", name, "--port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as console:
            try:
                at = re.search(r"http://\S+", console.stderr.readline())[0]
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1280, "height": 720})
                wait_for(
                    lambda: "still being read" not in page.request.get(at + "models").text(), 600, "alerts"
                )
                print(
                    f"{len(alerts):,} alerts were read {time.perf_counter() - began:.1f} s after the start."
                )
                print(f"{'milliseconds':<34}{'answered':>10}{'loaded':>10}{'slowest':>10}")
                for title, path in {
                    "list": "",
                    "list, by prefix and kind": "?node=10.0.0.0/17&kind=flood",
                    "list, by text": "?node=amp",
                    "list, by time, newest first": "?since=2026-01-08T00:00&order=newest",
                    "list, a page in the middle": f"?page={len(alerts) // 100}",
                    "incident": f"incidents/{alerts[-1]['incident']}",
                    f"incident of {LONG:,} alerts": f"incidents/{alerts[0]['incident']}",
                    "optical incident": f"incidents/{faults[0]['incident']}",
                    f"host with {settings.peers:,} peers": f"incidents/{hub['incident']}",
                }.items():
                    timed(page, title, at + path, settings.repeats)
                print(f"Its alert has {len(orjson.dumps(hub)):,} bytes, and its graph {readable(page)}.")
                print(f"The console holds {psutil.Process(console.pid).memory_info().rss / 1e6:.0f} MB.")
                if settings.picture:
                    page.screenshot(path=settings.picture)
            finally:
                console.terminate()


if __name__ == "__main__":
    main()
