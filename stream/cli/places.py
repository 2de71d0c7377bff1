"""The options that say where Kafka, or a local store, is."""

import functools
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..kafka.cluster import MECHANISMS, PROTOCOLS, Cluster
from . import options, values

if TYPE_CHECKING:
    from ..feedback.store import Store

_AT_ONCE = 1000  # alerts


def _cluster(required: bool) -> options.Decorator:
    kafka = options.option(
        "--kafka", type=values.brokers, required=required, metavar="HOST:PORT", help="Bootstrap servers."
    )
    return options.bundle("cluster", Cluster, kafka, *_CONNECTION, needs="kafka")


_CONNECTION = (
    options.option(
        "--prefix",
        type=values.topic,
        default="flowprism",
        metavar="NAME",
        help="Of topics and consumer groups.",
    ),
    options.option(
        "--security-protocol",
        type=click.Choice(PROTOCOLS, case_sensitive=False),
        metavar="NAME",
        help="PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL.  [default: TLS with any certificate or user]",
    ),
    options.path_option("--tls-ca", help="The brokers' certificate authority.  [default: the system's]"),
    options.path_option("--tls-cert", help="This client's certificate."),
    options.path_option("--tls-key", help="Its key, if that is in a file of its own."),
    options.option(
        "--sasl-mechanism",
        type=click.Choice(MECHANISMS, case_sensitive=False),
        default="SCRAM-SHA-512",
        metavar="NAME",
        help="PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.",
    ),
    options.option("--sasl-username", metavar="NAME", help="The user to log in as."),
    options.path_option("--sasl-password-file", help="Holds the password."),
    options.option(
        "--sasl-password", metavar="TEXT", help="Set it as a variable: other users can see arguments."
    ),
)
cluster, optional_cluster = _cluster(True), _cluster(False)
store = options.path_option(
    "--store", metavar="DIR", help="A folder for alerts, windows, verdicts and models."
)


@dataclass(frozen=True)
class Place:
    where: Path | Cluster

    def open(self, create: bool = False) -> "Store":
        if isinstance(self.where, Path):
            from ..feedback.store import LocalStore

            return LocalStore(self.where, create)
        from ..kafka.store import KafkaStore
        from ..kafka.topics import prepare

        return KafkaStore(prepare(self.where, ()) if create else self.where)

    def for_receipts(self) -> AbstractContextManager["Store"]:
        if isinstance(self.where, Path):
            return nullcontext(self.open())
        from ..kafka.receipts import receipt_store

        return receipt_store(self.where)

    def alerts(self, follow: bool) -> Iterator[list[bytes | None]]:
        if isinstance(self.where, Cluster):
            from ..kafka.store import read_topic

            yield from (
                [r.value for r in records] for records in read_topic(self.where, "alerts", follow=follow)
            )
            return
        from ..feedback.store import LocalStore

        store, after = LocalStore(self.where), 0
        while True:
            # A slow reader must not hold a query open: SQLite's journal would grow until it ends.
            if entries := list(islice(store.read("alerts", after), _AT_ONCE)):
                after = entries[-1].place
                yield [entry.value for entry in entries]
            elif follow:
                time.sleep(1)
            else:
                return


def place(function: Callable[..., Any]) -> Callable[..., Any]:
    """--store or --kafka, as one argument. What is on the command line goes over variables and settings."""

    @functools.wraps(function)
    def placed(store: Path | None, cluster: Cluster | None, **arguments: Any) -> Any:
        source = click.get_current_context().get_parameter_source
        typed = [source(name) is click.core.ParameterSource.COMMANDLINE for name in ("store", "kafka")]
        where = cluster if typed[1] else store or cluster
        if where is None or all(typed):
            raise click.UsageError("give either --store DIR or --kafka HOST:PORT")
        return function(place=Place(where), **arguments)

    return store(optional_cluster(placed))
