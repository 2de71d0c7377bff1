"""What passes between a running service and its supervisor."""

import asyncio
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field


@dataclass
class Control:
    # With --drain: whether the service before this one has finished. Without it, never.
    input_complete: Callable[[], bool]
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    progressed: float | None = None  # when it last did some work, or heard from the broker that none waits

    def made_progress(self) -> None:
        self.progressed = time.monotonic()

    def stop_on_signal(self) -> None:
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.stop.set)

    async def pause(self, seconds: float) -> bool:
        """Sleep, unless told to stop. Returns whether to go on."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self.stop.wait(), max(seconds, 0.001))
        return not self.stop.is_set()
