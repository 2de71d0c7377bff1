"""What was stored in each format must carry on, in every later release, to the same alerts.

A folder holds a model, both stages' state in the middle of some generated traffic, and the messages that
were still waiting.
"""

import shutil
from pathlib import Path

import orjson
import pytest

from flowprism.stream import blobs
from flowprism.stream.alerts.allowlist import Rule
from flowprism.stream.alerts.stage import Scorer
from flowprism.stream.alerts.stored import AlertReader
from flowprism.stream.feedback.joining import join
from flowprism.stream.feedback.rules import Rules
from flowprism.stream.feedback.store import LocalStore
from flowprism.stream.feedback.verdicts import standing
from flowprism.stream.feedback.versions import Versions
from flowprism.stream.kafka.scoring import Scoring
from flowprism.stream.kafka.steps import Windower
from flowprism.stream.kafka.wire import Record
from flowprism.stream.settings import Windowing


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_stored_pipeline_carries_on(version):
    folder = Path(__file__).parent / version
    checkpoint, state, waiting = (
        blobs.loads((folder / name).read_bytes())
        for name in ("window-checkpoint", "score-state", "waiting-messages")
    )
    window, score = (
        Windower(Windowing(), 30).step(0, checkpoint["settings"]),
        Scoring("cpu").step(0, (folder / "model.safetensors").read_bytes()),
    )
    window.restore(checkpoint["state"])
    score.restore(state)

    graphs = [Record(**record) for record in waiting["graphs"]]
    for record in waiting["batches"]:
        graphs += [
            Record(0, 0, m.header, m.value) for messages in window.handle(Record(**record)) for m in messages
        ]
    written = [message for record in graphs for messages in score.handle(record) for message in messages]
    alerts = [orjson.loads(message.value) for message in written if message.topic == "alerts"]

    expected = orjson.loads((folder / "alerts.json").read_bytes())
    assert [[a["id"], a["incident"], a["node"], a["status"]] for a in alerts] == [row[:4] for row in expected]
    assert [a["score"] for a in alerts] == pytest.approx([row[4] for row in expected], abs=1e-5)


@pytest.mark.parametrize("version", ["1"])
def test_a_stored_folder_opens_whole(version, tmp_path):
    shutil.copy(Path(__file__).parent / f"store-{version}.sqlite", tmp_path / "flowprism.sqlite")
    store = LocalStore(tmp_path)

    verdicts, faults = standing(store.read("feedback"))
    joined = join(store, verdicts)

    alerts = AlertReader().new(entry.value for entry in store.read("alerts"))
    assert [(judged.host, judged.verdict.attack) for judged in joined.judged] == [(alerts[0].node, True)]
    assert not faults
    assert Scorer(Versions(store.read("models")).current.content).card.name == alerts[0].model
    assert list(Rules(store.read("allowlist")).standing.values()) == [Rule("10.9.0.0/16", "flood")]
