"""What was stored in each format must carry on, in every later release, to the same alerts.

A folder holds a model, both stages' state in the middle of some generated traffic, and the messages that
were still waiting.
"""

from pathlib import Path

import orjson
import pytest

from flowprism.stream import blobs
from flowprism.stream.kafka.scoring import Scoring
from flowprism.stream.kafka.steps import Windower
from flowprism.stream.kafka.wire import Record
from flowprism.stream.settings import Windowing


@pytest.mark.parametrize("version", ["1"])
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
    alerts = [
        orjson.loads(m.value) for record in graphs for messages in score.handle(record) for m in messages
    ]

    expected = orjson.loads((folder / "alerts.json").read_bytes())
    assert [[a["id"], a["incident"], a["node"], a["status"]] for a in alerts] == [row[:4] for row in expected]
    assert [a["score"] for a in alerts] == pytest.approx([row[4] for row in expected], abs=1e-5)
