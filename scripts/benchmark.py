"""Times every path beside its peer, in one run, and prints the table. Run nothing else meanwhile."""

import argparse
import importlib
import tempfile
from pathlib import Path

from benchmarks.table import HEADER, Plan

# Each is a module and a function that gives rows. They are imported late: `models` needs only torch and PyG.
SECTIONS = {
    "files": "files.against_per_record",
    "stages": "files.stages",
    "overlap": "files.overlap",
    "scale": "files.scale",
    "readers": "readers.readers",
    "commands": "commands.commands",
    "kafka": "streaming.throughput",
    "goflow2": "streaming.collectors",
    "latency": "streaming.latency",
    "models": "models.forward",
    "worker": "worker.worker",
    "epoch": "models.epoch",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"all by default: {', '.join(SECTIONS)}")
    parser.add_argument("--data", type=Path, help="holds DARPA 1998 and, in formats/, collectors' samples")
    parser.add_argument("--folder", type=Path, help="keep the generated files here")
    parser.add_argument("--windows", type=int, default=10)
    parser.add_argument("--flows", type=int, default=500_000, help="in each window")
    parser.add_argument("--hosts", type=int, default=120_000, help="in each window")
    parser.add_argument("--kafka", help="an existing broker; by default one is started")
    parser.add_argument("--no-peers", action="store_true", help="leave out the peers, which take minutes")
    given = vars(parser.parse_args())
    sections = given.pop("sections") or SECTIONS
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()}")
    with tempfile.TemporaryDirectory() as scratch:
        plan = Plan(**given | {"folder": given["folder"] or Path(scratch)})
        plan.folder.mkdir(exist_ok=True)
        print(HEADER)
        for section in sections:
            module, function = SECTIONS[section].split(".")
            for row in getattr(importlib.import_module(f"benchmarks.{module}"), function)(plan):
                print(row, flush=True)


if __name__ == "__main__":
    main()
