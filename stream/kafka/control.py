"""How a service is told to stop."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field


@dataclass
class Control:
    # With --drain: whether the service before this one has finished. Without it, never.
    input_complete: Callable[[], bool]
    stop: asyncio.Event = field(default_factory=asyncio.Event)

    def stop_on_signals(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self.stop.set)

    async def pause(self, seconds: float) -> bool:
        """Sleep, unless told to stop. Returns whether to go on."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self.stop.wait(), max(seconds, 0.001))
        return not self.stop.is_set()
