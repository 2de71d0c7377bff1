"""The scoring worker on one large window: from its messages' bytes to both models' scores and the alerts."""

from collections.abc import Iterator

import torch

from flowprism.stream.alerts.incidents import Incidents
from flowprism.stream.alerts.stage import Scorer
from flowprism.stream.demo.traffic import Traffic
from flowprism.stream.flows import SCHEMA
from flowprism.stream.kafka import wire
from flowprism.stream.offline import graphs_of
from flowprism.stream.settings import STARTER, Windowing

from .models import DEVICES, seconds_of
from .table import Plan, Row


def worker(_: Plan) -> Iterator[Row]:
    traffic = Traffic(seed=1, minutes=2, hosts=200_000, flows_per_minute=1_000_000, attack_count=4)
    *_, graphs = graphs_of((flows.select(SCHEMA.names()) for flows in traffic), Windowing())
    parts = [message.value for message in wire.in_parts("graphs", 0, wire.pack_graphs(graphs), [])]
    dense = [graphs.features, graphs.row_starts, graphs.columns]
    for name, device in DEVICES.items():
        scorer = Scorer(STARTER, device)

        def work(scorer: Scorer = scorer) -> None:
            window = wire.unpack_graphs(b"".join(parts))
            assert scorer.judge(window, scorer.score(window), Incidents()).alerts

        def floor(device: str = device) -> None:
            """Each byte of the message once, and the model's input once more, to where the model is."""
            b"".join(parts)
            for array in dense:
                torch.from_numpy(array).to(device, copy=True)

        case = f"Worker, {graphs.flows[0]:,} generated flows and {len(graphs.addresses):,} hosts, {name}"
        sizes = sum(map(len, parts)) / 1e6, sum(array.nbytes for array in dense) / 1e6
        against = "copying the message's {:.0f} MB and the model's {:.0f} MB".format(*sizes)
        yield Row(case, seconds_of(work), int(graphs.flows[0]), 0, against, seconds_of(floor), cost=True)
