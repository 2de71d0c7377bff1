"""Starts the services, each in a process of its own, and watches over them."""

import asyncio
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import wait
from multiprocessing.synchronize import Event
from pathlib import Path

from ...model.errors import ModelError
from ..errors import FlowprismError
from ..runtime import tune_process
from ..settings import Cluster, Reading, Windowing
from .control import Control

log = logging.getLogger(__name__)

SERVICES = ("intake", "window", "score")


@dataclass(frozen=True)
class Plan:
    cluster: Cluster
    inputs: tuple[str, ...]
    reading: Reading
    windowing: Windowing
    lateness: float
    model: Path | None
    device: str
    drain: bool


def run_services(names: Sequence[str], plan: Plan) -> None:
    """Returns when all have finished. If one fails, the others are stopped."""
    context = multiprocessing.get_context("spawn")
    names = [name for name in SERVICES if name in names]
    # With --drain, a service may finish once the one before it has.
    may_finish = {name: context.Event() for name in names}
    if plan.drain:
        may_finish[names[0]].set()
    processes = {name: context.Process(target=_child, args=(name, plan, may_finish[name])) for name in names}

    def stop(*_: object) -> None:
        for process in processes.values():
            process.terminate()

    for process in processes.values():
        process.start()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    failed = []
    running = dict(processes)
    while running:
        wait([process.sentinel for process in running.values()])
        for name in [name for name, process in running.items() if process.exitcode is not None]:
            status = running.pop(name).exitcode
            if status not in (0, -signal.SIGTERM, -signal.SIGINT):
                failed.append(name)
            if status != 0 or not plan.drain:
                stop()
            elif name != names[-1]:
                may_finish[names[names.index(name) + 1]].set()
    if failed:
        raise FlowprismError(f"the {failed[0]} service failed")


def _child(name: str, plan: Plan, may_finish: Event) -> None:
    logging.basicConfig(format=f"%(asctime)s %(levelname)s {name}: %(message)s", level=logging.ERROR)
    logging.getLogger("flowprism").setLevel(logging.INFO)
    tune_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent passes it on
    threading.Thread(target=_die_with_parent, daemon=True).start()
    try:
        asyncio.run(_serve(name, plan, may_finish.is_set))
    except (FlowprismError, ModelError) as error:
        log.error("%s", error)
        sys.exit(1)


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


async def _serve(name: str, plan: Plan, input_complete: Callable[[], bool]) -> None:
    control, cluster = Control(input_complete), plan.cluster
    control.stop_on_signals()
    if name == "intake":
        from .intake import run_intake

        await run_intake(cluster, plan.inputs, plan.reading, control)
        return

    from ..windows.live import End
    from .agent import Agent
    from .steps import ScoreStep, WindowStep
    from .wire import to_batches

    if name == "window":
        log.info("windows of %gs every %gs", plan.windowing.window, plan.windowing.step)
        agent = Agent(
            cluster, name, "batches", lambda number: WindowStep(number, plan.windowing, plan.lateness)
        )
        # The end goes through the log, as does all else that decides a window's content.
        ends = [to_batches(End(), partition) for partition in range(cluster.partitions)]
        await agent.run(control, lambda publisher: publisher.publish(ends))
    else:
        from ..alerts.stage import Scorer

        assert plan.model is not None
        scorer = Scorer(plan.model, plan.device)
        log.info("scoring with model %s on %s", scorer.card.name, scorer.model.device)
        await Agent(cluster, name, "graphs", lambda _: ScoreStep(scorer)).run(control)
