"""The command that posts alerts to a webhook."""

import logging
import signal
from contextlib import closing, suppress
from typing import Any

import click

from ..kafka.cluster import Unreachable
from . import options, values
from .places import Place, place

log = logging.getLogger(__name__)


@options.command
@click.argument("given_url", required=False, metavar="URL")
@place
@options.option("--url", metavar="URL", help="The URL again, for a secret one: set it as a variable.")
@options.option(
    "--format",
    "form",
    type=click.Choice(["json", "ocsf"], case_sensitive=False),
    default="json",
    help="Of each request's body.",
)
@options.option(
    "--authorization",
    metavar="TEXT",
    help="Such as `Bearer TOKEN`. Set it as a variable: other users can see arguments.",
)
@options.path_option("--authorization-file", help="Holds that text, and is read for each request.")
@options.option("--authorization-header", default="Authorization", metavar="NAME", help="Which carries it.")
@options.option("--plain-http", is_flag=True, help="Let it travel to another host without TLS.")
@options.path_option("--webhook-ca", help="The receiver's certificate authority.  [default: the system's]")
@options.option(
    "--name",
    type=values.topic,
    metavar="NAME",
    help="Progress is kept under it.  [default: the URL's digest]",
)
@options.option(
    "--start",
    type=click.Choice(["earliest", "latest"]),
    default="earliest",
    help="Where to begin under a name that is new.",
)
@options.option("--retry-refused", is_flag=True, help="Also send the alerts that were refused before.")
@options.option(
    "--give-up-after",
    type=values.duration,
    metavar="DURATION",
    help="Exit if the receiver is down for so long.  [default: never]",
)
@options.option("--drain", is_flag=True, help="Exit once the stored alerts are sent.")
def forward(
    given_url: str | None,
    place: Place,
    url: str | None,
    form: str,
    name: str | None,
    start: str,
    retry_refused: bool,
    drain: bool,
    **receiving: Any,
) -> None:
    """Post each alert to a webhook, with retries. After a stop it goes on where it was."""
    if not (url := given_url or url):
        raise click.UsageError("give the webhook's URL, or set FLOWPRISM_URL")
    import tenacity

    from ..alerts.forwarding import Forwarder
    from ..alerts.receipts import Receipts
    from ..alerts.webhook import Receiver, Webhook

    receiver = Receiver(url.strip(), **receiving)
    webhook, own_name = Webhook(receiver), name or receiver.digest
    forwarder = Forwarder(webhook, form, start == "latest", retry_refused)

    @tenacity.retry(
        retry=tenacity.retry_if_exception(lambda error: isinstance(error, Unreachable) and not drain),
        wait=tenacity.wait_fixed(5),
        before_sleep=lambda state: log.warning(
            "%s; trying again", state.outcome and state.outcome.exception()
        ),
    )
    def run() -> None:
        with place.for_receipts() as store, closing(Receipts(store, own_name)) as receipts:
            log.info("Forwarding to %s, under the name %s.", receiver.origin, own_name)
            try:
                forwarder.run(place.alerts, receipts, follow=not drain)
            finally:
                refused = receipts.count("refused")
                aside = f"; {refused:,} refused, which --retry-refused sends again" * bool(refused)
                log.info("Sent %s%s.", f"{forwarder.sent:,} alert{'s' * (forwarder.sent != 1)}", aside)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with closing(webhook), suppress(KeyboardInterrupt):
        run()
