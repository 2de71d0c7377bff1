import socket

import pytest
from consoles import Console, alert, write
from making import cli

from flowprism.stream.console.guard import Guard
from flowprism.stream.errors import FlowprismError

TOKEN = "a token that is long enough"
OWN = alert("10.0.0.1")
VERDICT = f"/incidents/{OWN.incident}/verdict"


@pytest.fixture
def client_of(store, tmp_path):
    def make(*settings):
        write(store, OWN)
        console = Console(tmp_path, Guard(*settings))
        console.board.refresh()
        return console.client

    return make


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "127.0.0.1:8470"}, 200),
        ({"Host": "[::1]:8470"}, 200),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "localhost.example"}, 403),
        ({"Host": "192.0.2.1"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"}, 403),
        ({"Origin": "http://["}, 400),
    ],
)
def test_only_its_own_names_and_pages_can_read(client_of, headers, status):
    answer = client_of().get("/", headers=headers)

    assert (answer.status_code, OWN.node in answer.text) == (status, status == 200)
    assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
    assert "Access-Control-Allow-Origin" not in answer.headers


@pytest.mark.parametrize("origin", [None, "null", "http://other.example", "http://localhost:3000"])
def test_no_other_origin_can_post(client_of, store, origin):
    answer = client_of().post(
        VERDICT, data={"verdict": "benign"}, headers={"Origin": origin} if origin else {}
    )

    assert answer.status_code == 403
    assert not list(store.read("feedback"))


def test_off_loopback_nothing_is_shown_or_taken_without_the_token(client_of, store):
    client = client_of("0.0.0.0", TOKEN, ["Console.example"])
    at = {"base_url": "http://console.example", "headers": {"Origin": "http://console.example"}}

    for path in ("/", "/health", "/revision", "/other", f"/alerts/{OWN.id}.graphml"):
        assert client.get(path, **at).location.startswith("/login")
    assert client.post(VERDICT, data={"verdict": "benign"}, **at).location == "/login"
    assert not list(store.read("feedback"))
    login = client.get(f"/incidents/{OWN.id}", **at).location
    assert "not the token" in client.post(login, data={"token": "wröng"}, **at).text
    assert OWN.node in client.post(login, data={"token": TOKEN}, follow_redirects=True, **at).text
    assert client.get("/", base_url="http://other.example").status_code == 403


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["0.0.0.0"], "needs a token"),
        (["127.0.0.1", None, ["console.example"]], "needs a token"),
        (["::", ""], "at least 16"),
        (["console.example", TOKEN], "not an address"),
    ],
)
def test_unsafe_settings_are_refused(settings, cause):
    with pytest.raises(FlowprismError, match=cause):
        Guard(*settings)


def test_the_command_names_a_missing_store_and_a_taken_port(store, tmp_path):
    assert "holds no store" in cli("console", "--store", tmp_path / "none", status=1).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert (
            "see --port"
            in cli("console", "--store", tmp_path, "--port", taken.getsockname()[1], status=1).stderr
        )
