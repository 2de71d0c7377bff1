import logging
import signal
import ssl
import subprocess
import time
from email.utils import formatdate

import orjson
import pytest
import trustme
from broker import free_port
from click.testing import CliRunner
from making import COMMAND
from receiving import ALERT, HANG, HANG_UP, receiving, stored

from flowprism.stream.alerts.forwarding import MOST_REFUSED
from flowprism.stream.alerts.webhook import Receiver
from flowprism.stream.cli import flowprism
from flowprism.stream.errors import FlowprismError
from flowprism.stream.feedback.store import LocalStore


@pytest.fixture
def hook():
    with receiving() as hook:
        yield hook


@pytest.fixture
def store(tmp_path):
    store = LocalStore(tmp_path, create=True)
    store.append("alerts", stored(1, 2, 3))
    return store


@pytest.fixture
def waits(monkeypatch):
    """The pauses between tries, which are not taken."""
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    return waits


@pytest.fixture
def forward(hook, store, tmp_path, waits, caplog):
    """Runs the command until it has drained the store. Whatever happens, no secret may show."""

    def forward(*arguments, url=hook.url, **env):
        caplog.clear()
        command = ["forward", url, "--store", tmp_path, "--drain", *arguments]
        result = CliRunner().invoke(flowprism, list(map(str, command)), env=env)
        logged = [record.getMessage() for record in caplog.records if record.name.startswith("flowprism")]
        said = "\n".join([*logged, result.output, str(result.exception)])
        assert "secret" not in said
        assert not any(b"secret" in entry.value for entry in store.read("forwarded"))
        if result.exception:
            raise result.exception
        return said

    caplog.set_level(logging.INFO, "flowprism")
    before = signal.getsignal(signal.SIGTERM)
    yield forward
    signal.signal(signal.SIGTERM, before)


def test_each_alert_is_sent_once_however_often_it_is_stored(forward, hook, store):
    store.put("alerts", [("4", *stored(4))])
    store.append("alerts", [*stored(2), b"noise", orjson.dumps(vars(ALERT) | {"id": "0\r\nX-Forged: 1"})])
    assert "Sent 4 alerts." in forward()
    assert hook.numbers() == [1, 2, 3, 4]

    store.put("alerts", [("4", *stored(4)), ("5", *stored(5))])  # as a second `detect` does
    store.append("alerts", stored(1))
    forward()
    assert hook.numbers() == [5]


def test_the_body_is_the_alert_or_its_finding(forward, hook):
    forward()
    headers, body = hook.next()
    assert (headers["Content-Type"], body) == ("application/json", orjson.loads(*stored(1)))

    hook.numbers()
    forward("--format", "ocsf", "--name", "siem")
    _, body = hook.next()
    assert (body["class_uid"], body["metadata"]["uid"]) == (2004, f"{1:016x}")


def test_progress_belongs_to_the_url_or_to_a_name(forward, hook):
    for arguments, url, expected in (
        ((), hook.url, [1, 2, 3]),
        ((), hook.url + "2", [1, 2, 3]),
        (("--name", "chat"), hook.url, [1, 2, 3]),
        (("--name", "chat"), hook.url + "3", []),
    ):
        forward(*arguments, url=url)
        assert hook.numbers() == expected


def test_starting_at_the_latest_passes_over_nothing_later(forward, hook, store):
    forward("--start", "latest")
    store.append("alerts", stored(4, 1))
    forward("--start", "latest")

    assert hook.numbers() == [4]


def test_failures_are_tried_again_after_growing_pauses_and_keep_the_order(forward, hook, waits):
    hook.answers = [HANG_UP, 408, *[503] * 8, 200, (429, {"Retry-After": "120"})]
    hook.answers += [(503, {"Retry-After": formatdate(time.time() + 10**6)}), (503, {"Retry-After": "?"})]

    assert "answered 503 Service Unavailable; trying again" in forward()
    assert hook.numbers() == [1] * 11 + [2] * 4 + [3]
    assert [int(wait) for wait in waits] == [0, 1, 2, 4, 8, 16, 32, 60, 60, 60, 120, 3600, 2]


def test_giving_up_loses_nothing(forward, hook):
    with pytest.raises(FlowprismError, match=r"gave no answer.*still waits"):
        forward("--give-up-after", "0s", "--name", "a", url=f"http://127.0.0.1:{free_port()}/secret")
    forward("--name", "a")

    assert hook.numbers() == [1, 2, 3]


def test_a_refused_alert_is_set_aside_until_it_is_asked_for(forward, hook):
    hook.answers = [200, 422]
    assert f"alert {2:016x} was refused with 422" in forward()
    assert "Sent 0 alerts; 1 refused" in forward()
    assert hook.numbers() == [1, 2, 3]

    assert "Sent 1 alert." in forward("--retry-refused")
    forward("--retry-refused")
    assert hook.numbers() == [2]


def test_a_receiver_that_refuses_everything_stops_it(forward, hook, store):
    store.append("alerts", stored(*range(4, MOST_REFUSED + 2)))
    hook.answers = [400] * 2 * MOST_REFUSED
    with pytest.raises(FlowprismError, match="in a row"):
        forward()
    assert len(hook.numbers()) == MOST_REFUSED

    assert f"Sent 1 alert; {MOST_REFUSED} refused" in forward("--retry-refused")


@pytest.mark.parametrize(("status", "cause"), [(401, "authorization"), (404, "URL"), (307, "not followed")])
def test_a_wrong_address_or_login_stops_it_and_skips_nothing(forward, hook, status, cause):
    with receiving() as elsewhere:
        hook.answers = [200, (status, {"Location": elsewhere.url})]
        with pytest.raises(FlowprismError, match=f"answered {status}.*{cause}"):
            forward(FLOWPRISM_AUTHORIZATION="Bearer secret")
        forward()

        assert (hook.numbers(), elsewhere.numbers()) == ([1, 2, 2, 3], [])


def test_the_authorization_comes_from_a_variable_a_file_or_the_url(forward, hook, tmp_path):
    (tmp_path / "token").write_text("\ufeffsecret-2\r\n", "utf-8")
    forward("--name", "a", FLOWPRISM_AUTHORIZATION="Bearer secret-1")
    forward("--name", "b", "--authorization-file", tmp_path / "token", "--authorization-header", "X-Api-Key")
    forward("--name", "c", url=hook.url.replace("//", "//me:secret@"))

    first, second, third = [hook.next()[0] for _ in range(9)][::3]
    assert first["Authorization"] == "Bearer secret-1"
    assert (second["X-Api-Key"], second["Authorization"]) == ("secret-2", None)
    assert third["Authorization"] == "Basic bWU6c2VjcmV0"


def test_bad_settings_are_named_before_anything_is_sent(forward, hook, tmp_path):
    for url in (
        "secret",
        "http://../secret",
        "ftp://127.0.0.1/secret",
        "http://127.0.0.1:secret/",
        "http://127.0.0.1:99999/secret",
    ):
        with pytest.raises(FlowprismError, match="not a URL"):
            forward(url=url)
    with pytest.raises(FlowprismError, match="one line"):
        forward(FLOWPRISM_AUTHORIZATION="secret\r\nX-Forged: 1")
    with pytest.raises(FlowprismError, match="a header's name"):
        forward("--authorization-header", "Authorization: secret")
    with pytest.raises(FlowprismError, match="as PEM"):
        forward("--webhook-ca", tmp_path / "missing")

    assert hook.numbers() == []


def test_an_authorization_leaves_the_machine_only_with_tls_unless_told():
    """These are only settings: nothing connects."""
    with pytest.raises(FlowprismError, match="unencrypted"):
        Receiver("http://siem.invalid/", "Bearer secret")

    assert "secret" not in repr(Receiver("http://siem.invalid/secret", "Bearer secret", plain_http=True))


def test_what_is_for_this_machine_goes_to_no_proxy(forward, hook):
    with receiving() as proxy:
        forward(http_proxy=f"http://127.0.0.1:{proxy.server_port}", no_proxy=None, NO_PROXY=None)

        assert (hook.numbers(), proxy.numbers()) == ([1, 2, 3], [])


def test_the_receivers_certificate_is_checked(forward, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with receiving(context) as hook:
        with pytest.raises(FlowprismError, match="--webhook-ca"):
            forward(url=hook.url)
        forward("--webhook-ca", tmp_path / "ca.pem", url=hook.url)

        assert hook.numbers() == [1, 2, 3]


def test_receipts_of_format_1_are_read_and_later_ones_refused(forward, hook, store):
    receipt = b'{"format_version":1,"name":"a","outcome":"sent","id":"0000000000000002"}'
    store.append("forwarded", [b"noise", receipt])
    forward("--name", "a")
    assert hook.numbers() == [1, 3]

    store.append("forwarded", [b'{"format_version":2}'])
    with pytest.raises(FlowprismError, match="upgrade"):
        forward()


def test_it_holds_up_no_writer_and_after_a_kill_repeats_only_what_was_unanswered(hook, store, tmp_path):
    hook.answers = [200, HANG]
    command = [*COMMAND, "forward", "--store", tmp_path, "--url", hook.url]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as first:
        try:
            assert hook.numbers(2) == [1, 2]
            store.append("alerts", stored(4))
        finally:
            first.kill()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as second:
        try:
            assert hook.numbers(3) == [2, 3, 4]
            store.append("alerts", stored(5))
            assert hook.numbers(1) == [5]
        finally:
            second.terminate()
        said = second.communicate()[1]

    assert second.returncode == 0
    assert "Forwarding to http://127.0.0.1" in said
    assert "secret" not in said
