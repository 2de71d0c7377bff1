"""`flowprism`, except that a service is killed once, half-way through sending something in parts.

DIE_IN names the topic, and DIE_ONCE a file that marks the deed done. The fault harness runs this.
"""

import os
import signal
from pathlib import Path

from flowprism.stream.cli import main
from flowprism.stream.kafka import clients, wire

publish = clients.Publisher.publish


async def publish_or_die(self, messages):
    messages, done = list(messages), Path(os.environ["DIE_ONCE"])
    if (
        not done.exists()
        and len(messages) > 1
        and messages[0].value
        and messages[0].topic == os.environ["DIE_IN"]
    ):
        await publish(self, messages[: len(messages) // 2])
        done.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    await publish(self, messages)


# The services' processes import this module again, and so get the same changes.
clients.Publisher.publish = publish_or_die
wire.PART_SIZE = 5000

if __name__ == "__main__":
    main()
