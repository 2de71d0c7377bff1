"""Starts the services, starts them again when they lose the broker or are killed, and stops them."""

import logging
import multiprocessing
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from ..errors import FlowprismError
from ..feedback.versions import Versions, register
from .cluster import SERVICES, Unreachable
from .health import Board, Report
from .services import REFUSED, Plan, service_process
from .store import KafkaStore
from .topics import prepare

log = logging.getLogger(__name__)

_STOP_WITHIN = 20.0  # seconds
_DRAIN_PATIENCE = 60.0  # seconds without a broker, before --drain gives up
_STUCK_AFTER = 600.0  # seconds without progress, before a service is started again
_MOST_KILLS, _KILLS_WITHIN = 5, 600.0


@dataclass
class _Service:
    name: str
    process: BaseProcess | None = None
    line: Connection | None = None
    start_at: float = 0.0
    failures: int = 0  # in a row, without progress between
    kills: list[float] = field(default_factory=list)


class Supervisor:
    def __init__(self, names: Sequence[str], plan: Plan, start: str) -> None:
        self._plan = plan
        self._start = start
        self._services = [_Service(name) for name in SERVICES if name in names]  # those not finished
        self._stop_by: float | None = None
        self._failure: str | None = None
        self.board = Board([service.name for service in self._services])

    def run(self) -> None:
        """Returns when all have finished, or have been stopped by a signal."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(
                number, lambda *_: self._stop("stopped before the input was drained" * self._plan.drain)
            )
        self._prepare()
        while self._services:
            wait([service.line for service in self._services if service.line], timeout=0.2)
            for service in list(self._services):
                self._attend(service)
        if self._failure:
            raise FlowprismError(self._failure)
        log.info("stopped")

    def _prepare(self) -> None:
        began = time.monotonic()
        while self._stop_by is None:
            try:
                self._plan = replace(
                    self._plan, cluster=prepare(self._plan.cluster, self._plan.inputs, self._start)
                )
                self._settle_model()
                return
            except Unreachable as error:
                if self._plan.drain and time.monotonic() - began > _DRAIN_PATIENCE:
                    raise
                log.warning("%s; trying again", error)
                time.sleep(1)

    def _settle_model(self) -> None:
        """Store the model that was given. Without one, read and window for the one that is stored."""
        plan, store = self._plan, KafkaStore(self._plan.cluster)
        scores = any(service.name == "score" for service in self._services)
        versions = register(store, plan.model) if scores else Versions(store.read("models"))
        if plan.model or not versions.used:
            return
        card = versions.current.card
        if "window" not in plan.chosen:
            step = plan.windowing.step if "step" in plan.chosen else card.step
            plan = replace(plan, windowing=replace(plan.windowing, window=card.window, step=step))
        elif scores and plan.windowing.window != card.window:
            raise FlowprismError(
                f"model {card.name} is for windows of {card.window:g}s; leave --window out, or give --model"
            )
        self._plan = replace(plan, reading=replace(plan.reading, extras=tuple(card.columns)))

    def _stop(self, failure: str) -> None:
        if self._stop_by is None:
            self._stop_by, self._failure = time.monotonic() + _STOP_WITHIN, failure
            for service in self._services:
                if service.process:
                    service.process.terminate()

    def _attend(self, service: _Service) -> None:
        now = time.monotonic()
        if service.process is None or service.line is None:
            if self._stop_by is not None:
                self._services.remove(service)
            elif now >= service.start_at:
                self._launch(service)
            return
        with suppress(EOFError, OSError):
            while service.line.poll():
                report: Report = service.line.recv()
                self.board.reports[service.name] = report
                service.failures *= report.progressed is None
        progressed = self.board.reports[service.name].progressed or service.start_at
        if now > (self._stop_by or progressed + _STUCK_AFTER) and service.process.is_alive():
            log.warning(
                "%s does not respond, and is killed; it will resume from its checkpoint", service.name
            )
            service.process.kill()
            service.kills.clear()
        service.process.join(0)
        if (status := service.process.exitcode) is not None:
            service.line.close()
            service.process = service.line = None
            self._ended(service, status)

    def _launch(self, service: _Service) -> None:
        context = multiprocessing.get_context("spawn")
        service.line, far_end = context.Pipe()
        process = context.Process(target=service_process, args=(service.name, self._plan, far_end))
        process.start()
        far_end.close()
        service.process, service.start_at = process, time.monotonic()
        self._release()

    def _release(self) -> None:
        """With --drain, the first unfinished service has all the input that it will get."""
        if self._plan.drain and self._services and (line := self._services[0].line):
            with suppress(OSError):
                line.send(True)

    def _ended(self, service: _Service, status: int) -> None:
        now = time.monotonic()
        if self._stop_by is not None:
            return
        if status == 0 and self._plan.drain and service is self._services[0]:
            self._services.remove(service)
            del self.board.reports[service.name]
            self._release()
            return
        service.kills = [at for at in service.kills if now - at < _KILLS_WITHIN] + [now] * (status < 0)
        service.failures += 1
        if status == REFUSED:
            self._stop(f"the {service.name} service failed")
        elif len(service.kills) >= _MOST_KILLS:
            self._stop(f"the {service.name} service keeps being killed; it may need more memory")
        elif self._plan.drain and 2**service.failures > _DRAIN_PATIENCE:
            self._stop(f"the {service.name} service cannot reach Kafka")
        else:
            log.warning("%s ended with status %d, and is started again", service.name, status)
            service.start_at = now + min(2 ** (service.failures - 1), 10)
            self.board.restarts[service.name] += 1
            self.board.reports[service.name] = Report(None, [])
