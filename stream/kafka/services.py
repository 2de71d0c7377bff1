"""One service, in a process of its own."""

import asyncio
import gc
import logging
import os
import signal
import threading
from contextlib import AsyncExitStack
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from aiokafka.errors import KafkaError
from prometheus_client import REGISTRY

from ...model.errors import ModelError
from ..errors import FlowprismError
from ..runtime import tune_process
from ..settings import Reading, Windowing
from . import logs
from .cluster import Cluster
from .control import Control
from .health import Report

log = logging.getLogger(__name__)

REFUSED, TRY_AGAIN = 1, 75  # exit statuses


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
    json_logs: bool
    chosen: frozenset[str] = frozenset()  # the window settings that the user gave


def service_process(name: str, plan: Plan, supervisor: Connection) -> None:
    """The supervisor's only message is that the input is complete. If the supervisor dies, so does this."""
    logs.configure(name, plan.json_logs)
    tune_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the supervisor passes it on as SIGTERM
    complete = threading.Event()
    control = Control(complete.is_set)

    def report() -> None:
        try:
            while True:
                if supervisor.poll(0.5) and supervisor.recv():
                    complete.set()
                supervisor.send(Report(control.progressed, list(REGISTRY.collect())))
        except (EOFError, OSError):
            os._exit(REFUSED)

    threading.Thread(target=report, daemon=True).start()
    asyncio.run(serve(name, plan, control))


async def serve(name: str, plan: Plan, control: Control) -> None:
    control.stop_on_signal()
    async with AsyncExitStack() as clients:
        try:
            await _work(name, plan, control, clients)
        except Exception as error:
            # Leave at once, as a crash would: closing the clients could wait for ever on a lost broker.
            os._exit(_report(error, plan.cluster))


async def _work(name: str, plan: Plan, control: Control, clients: AsyncExitStack) -> None:
    if name == "intake":
        from .intake import Intake

        os.nice(10)  # its work is steady, and can wait while a closed window is on its way to an alert
        await Intake(plan.cluster, plan.inputs, plan.reading, control).run(clients, plan.drain)
        return

    from .agent import Agent
    from .steps import Stage, Windower

    stage: Stage
    if name == "window":
        stage = Windower(plan.windowing, plan.lateness)
    else:
        from .scoring import Scoring

        stage = Scoring(plan.device)
    gc.freeze()
    gc.set_threshold(2000)  # it runs for months, and a library's cycle could hold a whole window
    await Agent(plan.cluster, stage, control).run(clients)


def _report(error: Exception, cluster: Cluster) -> int:
    """Log the error, and return the exit status that says whether starting again could help."""
    if isinstance(error, FlowprismError | ModelError):
        log.error("%s", error)
    elif isinstance(error, KafkaError) and "Auth" in type(error).__name__:
        log.error("Kafka at %s refused: %s", cluster.address, error)
    elif isinstance(error, KafkaError | ConnectionError | TimeoutError):
        log.warning("lost Kafka at %s: %r", cluster.address, error)
        return TRY_AGAIN
    else:
        log.error("failed", exc_info=error)
    return REFUSED
