"""Posts to a webhook until it takes a message or refuses it.

A URL can be a secret, and an answer can repeat one. So messages name only the origin and the status.
"""

import logging
import re
import ssl
import time
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from hashlib import sha256
from http.client import responses
from itertools import islice
from pathlib import Path

import httpx
import tenacity

from ..addresses import network_of
from ..errors import FlowprismError

log = logging.getLogger(__name__)

_TIMEOUT = 30  # seconds of silence from the receiver
_LONGEST_ASKED = 3600  # seconds of Retry-After
_PASSING = (408, 425, 429)  # and every 5xx
_OF_THE_MESSAGE = (400, 409, 413, 422)  # any other would meet the next message too
_BACKOFF = tenacity.wait_exponential(0.5, max=60) + tenacity.wait_random(0, 0.5)


@dataclass(frozen=True)
class Receiver:
    url: str = field(repr=False)
    authorization: str | None = field(default=None, repr=False)
    authorization_file: Path | None = None
    authorization_header: str = "Authorization"
    webhook_ca: Path | None = None
    plain_http: bool = False
    give_up_after: float | None = None  # seconds

    def __post_init__(self) -> None:
        try:
            url = httpx.URL(self.url)
            sound = url.scheme in ("http", "https") and url.host.encode("idna") and (url.port or 0) < 1 << 16
        except (httpx.InvalidURL, UnicodeError):
            sound = False
        if not sound:
            raise FlowprismError("the webhook is not a URL such as https://siem.example.org/events")
        secrets = sum(map(bool, (self.authorization, self.authorization_file, url.userinfo)))
        if secrets > 1:
            raise FlowprismError(
                "give only one of FLOWPRISM_AUTHORIZATION, --authorization-file and a user in the URL"
            )
        if secrets and url.scheme == "http" and not (self.is_local or self.plain_http):
            raise FlowprismError(
                f"the authorization would travel to {self.origin} unencrypted; use https, or --plain-http"
            )
        if not re.fullmatch("[A-Za-z0-9_-]+", self.authorization_header):
            raise FlowprismError("--authorization-header takes only a header's name, such as X-Api-Key")

    @property
    def is_local(self) -> bool:
        host = httpx.URL(self.url).host
        return network.is_loopback if (network := network_of(host)) else host == "localhost"

    @property
    def origin(self) -> str:
        url = httpx.URL(self.url)
        return f"{url.scheme}://{url.netloc.decode()}"

    @property
    def digest(self) -> str:
        """Tells receivers apart without showing the URL. A new password leaves it the same."""
        return sha256(self.origin.encode() + httpx.URL(self.url).raw_path).hexdigest()[:12]

    def headers(self) -> dict[str, str]:
        """The file is read for each request, so that a token can be renewed without a restart."""
        file, value = self.authorization_file, self.authorization
        if file:
            value = file.read_text("utf-8-sig", "replace")
        if value is None:
            return {}
        if not re.fullmatch("[ -~]+", value.strip()):
            raise FlowprismError(
                f"{file or 'the authorization'} must hold one line of ASCII, such as `Bearer TOKEN`"
            )
        return {self.authorization_header: value.strip()}

    def tls(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self.webhook_ca)
        except OSError as error:
            raise FlowprismError(f"cannot use {self.webhook_ca} as PEM: {error}") from error


class _Passing(Exception):
    """A failure that may pass. The receiver may have said how many seconds to wait."""

    def __init__(self, cause: str, asked: float = 0) -> None:
        super().__init__(cause)
        self.asked = asked


class Webhook:
    def __init__(self, receiver: Receiver) -> None:
        self._receiver = receiver
        receiver.headers()  # a bad file shows at the start, and not at the first incident
        try:
            self._client = httpx.Client(
                verify=receiver.tls(),
                timeout=_TIMEOUT,
                follow_redirects=False,
                trust_env=not receiver.is_local,  # what is for this machine never goes to a proxy
                headers={"User-Agent": "flowprism", "Content-Type": "application/json"},
            )
        except (ImportError, ValueError, httpx.InvalidURL):  # their texts can hold the proxy's password
            raise FlowprismError("HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not an HTTP proxy's URL") from None
        patience = receiver.give_up_after
        self._retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Passing),
            wait=lambda state: max(_BACKOFF(state), _failure(state).asked),
            stop=tenacity.stop_never if patience is None else tenacity.stop_before_delay(patience),
            before_sleep=lambda state: log.warning(
                "%s %s; trying again in %.1fs", receiver.origin, _failure(state), state.upcoming_sleep
            ),
            sleep=lambda seconds: time.sleep(seconds),
            reraise=True,
        )

    def close(self) -> None:
        self._client.close()

    def post(self, key: str, body: bytes) -> str | None:
        """None once it is taken, or else the status with which this one message is refused."""
        try:
            return self._retrying(self._attempt, key, body)
        except _Passing as failure:
            raise FlowprismError(f"{self._receiver.origin} {failure}; the alert still waits") from None

    def _attempt(self, key: str, body: bytes) -> str | None:
        receiver = self._receiver
        headers = receiver.headers() | {"Idempotency-Key": key}
        try:
            with self._client.stream("POST", receiver.url, content=body, headers=headers) as response:
                list(islice(response.iter_raw(), 4))  # a short answer, once read, leaves the connection open
        except httpx.TransportError as error:
            cause = str(error) if isinstance(error, httpx.ConnectError) else type(error).__name__
            if "CERTIFICATE_VERIFY_FAILED" in cause or "WRONG_VERSION_NUMBER" in cause:
                raise FlowprismError(
                    f"TLS to {receiver.origin} failed; check the URL and --webhook-ca ({cause})"
                ) from None
            raise _Passing(f"gave no answer ({cause})") from None
        code = response.status_code
        status = f"{code} {responses.get(code, '')}".strip()
        if response.is_success:
            return None
        if code in _OF_THE_MESSAGE:
            return status
        if code in _PASSING or response.is_server_error:
            raise _Passing(f"answered {status}", _asked(response.headers.get("Retry-After", "")))
        advice = "check the URL and the authorization"
        if response.is_redirect:
            advice = "redirects are not followed, so give the final URL"
        raise FlowprismError(f"{receiver.origin} answered {status}; {advice}. The alert still waits")


def _failure(state: tenacity.RetryCallState) -> _Passing:
    failure = state.outcome and state.outcome.exception()
    assert isinstance(failure, _Passing)
    return failure


def _asked(retry_after: str) -> float:
    """The header holds seconds or a date."""
    try:
        is_seconds = retry_after.isdigit()
        seconds = (
            int(retry_after) if is_seconds else parsedate_to_datetime(retry_after).timestamp() - time.time()
        )
    except (ValueError, OverflowError):
        return 0
    return min(seconds, _LONGEST_ASKED)
