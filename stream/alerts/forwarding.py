"""Posts stored alerts in their order, each once. A receipt is written only after the answer."""

import logging
from collections.abc import Callable, Iterable

from ..errors import FlowprismError
from .alert import Alert
from .output import as_json
from .receipts import Receipts
from .stored import AlertReader
from .webhook import Webhook

log = logging.getLogger(__name__)

MOST_REFUSED = 10  # in a row; then the fault is not in the messages

Batches = Iterable[list[bytes | None]]


class Forwarder:
    def __init__(self, webhook: Webhook, form: str, from_latest: bool, retry_refused: bool) -> None:
        self._webhook = webhook
        self._form = form
        self._from_latest = from_latest
        self._retry_refused = retry_refused
        self._in_a_row = 0
        self.sent = 0

    def run(self, alerts: Callable[[bool], Batches], receipts: Receipts, follow: bool) -> None:
        """`alerts` reads the log from its start: to its present end or, if told to follow it, for ever."""
        if not receipts.count("began"):
            for batch in alerts(False) if self._from_latest else ():
                receipts.add("passed", *(alert.id for alert in AlertReader().new(batch)))
            receipts.add("began", "")
        wanted = (None, "refused") if self._retry_refused else (None,)
        reader = AlertReader()
        for batch in alerts(follow):
            for alert in reader.new(batch):
                if (before := receipts.outcome(alert.id)) in wanted:
                    self._post(alert, receipts, first_try=before is None)

    def _post(self, alert: Alert, receipts: Receipts, first_try: bool) -> None:
        refusal = self._webhook.post(alert.id, as_json(alert, self._form))
        receipts.add("refused" if refusal else "sent", alert.id)
        if not refusal:
            self.sent, self._in_a_row = self.sent + 1, 0
            return
        log.warning("alert %s was refused with %s, and is set aside", alert.id, refusal)
        self._in_a_row += first_try  # or else old refusals would bar the way to all that follows them
        if self._in_a_row >= MOST_REFUSED:
            raise FlowprismError(
                f"{MOST_REFUSED} alerts in a row were refused, the last with {refusal}; check that the "
                f"receiver takes --format {self._form}, then start again with --retry-refused"
            )
