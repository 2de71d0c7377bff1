"""Who may use the console: only its own pages, under its own name, and off loopback only with the token."""

import hmac
import secrets
from collections.abc import Collection
from ipaddress import ip_address
from urllib.parse import urlsplit

from flask import Flask, abort, redirect, request, session, url_for
from werkzeug.wrappers import Response

from ..errors import FlowprismError

SHORTEST_TOKEN = 16
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_WITHOUT_TOKEN = ("login", "static")


def _is_address(name: str, loopback: bool) -> bool:
    try:
        return ip_address(name).is_loopback or not loopback
    except ValueError:
        return name == "localhost"


class Guard:
    def __init__(
        self, host: str = "127.0.0.1", token: str | None = None, names: Collection[str] = ()
    ) -> None:
        """`names` are the DNS names that it may be reached by. Any other could be made to point at it."""
        self._token, self._names = token, {name.lower() for name in names}
        self._local = _is_address(host, loopback=True)
        if not _is_address(host, loopback=False):
            raise FlowprismError(f"--host: {host!r} is not an address; a name goes in --host-names")
        if token is None and (names or not self._local):
            raise FlowprismError(
                "a console that other machines can reach needs a token; give --token-file FILE, "
                "which is made if it does not exist"
            )
        if token is not None and len(token) < SHORTEST_TOKEN:
            raise FlowprismError(f"the token needs at least {SHORTEST_TOKEN} characters")

    def watch(self, app: Flask) -> None:
        # Browsers give a host's cookies to all its ports, so two consoles need two names.
        cookie = f"flowprism-{secrets.token_hex(4)}"
        app.config.update(
            SECRET_KEY=secrets.token_bytes(32), SESSION_COOKIE_NAME=cookie, SESSION_COOKIE_SAMESITE="Lax"
        )
        app.before_request(self._check)
        app.after_request(_with_headers)

    def admit(self, token: str) -> bool:
        session["admitted"] = hmac.compare_digest(token.strip().encode(), (self._token or "").encode())
        return bool(session["admitted"])

    def _check(self) -> Response | None:
        host = request.headers.get("Host", "").lower()
        try:
            name, origin = urlsplit(f"//{host}").hostname or "", urlsplit(request.origin or "").netloc
        except ValueError:
            abort(400, "The request's Host or Origin is malformed.")
        if name not in self._names and not _is_address(name, self._local):
            abort(403, "The console does not answer to this name. Use its address, or give --host-names.")
        reads = request.method in ("GET", "HEAD")
        # A link from elsewhere, such as a SIEM's, may open a page. Nothing else from elsewhere is served.
        foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        is_link = reads and request.headers.get("Sec-Fetch-Dest") == "document"
        if ((request.origin or not reads) and origin.lower() != host) or (foreign and not is_link):
            abort(403, "Only the console's own pages may send this request.")
        if self._token and not session.get("admitted") and request.endpoint not in _WITHOUT_TOKEN:
            wanted = (request.view_args or {}).get("identifier") if reads else None
            return redirect(url_for("login", incident=wanted), 303)
        return None


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
