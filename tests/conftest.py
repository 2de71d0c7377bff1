import os
from pathlib import Path
from uuid import uuid4

import pytest
from broker import NoBroker, broker, free_port
from click.testing import CliRunner
from hypothesis import settings
from making import cli, kdd_rows

from flowprism.stream import compiled
from flowprism.stream.cli import flowprism
from flowprism.stream.demo.mesh import Mesh
from flowprism.stream.demo.traffic import Traffic
from flowprism.stream.runtime import tune_process

tune_process()
settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _as_in_a_new_process(monkeypatch):
    """Earlier tests' flows must not switch the compiled loops on."""
    monkeypatch.setattr(compiled, "_flows", 0)


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """A model file trained on generated traffic."""
    folder = tmp_path_factory.mktemp("model")
    past = Traffic(seed=100, minutes=90, hosts=300, flows_per_minute=1000, attack_count=60).write(
        folder / "past.jsonl"
    )
    result = CliRunner().invoke(
        flowprism, ["train", str(past), "--out", str(folder / "model"), "--epochs", "12"]
    )
    assert result.exit_code == 0, result.output
    return folder / "model"


@pytest.fixture(scope="session")
def traffic():
    return Traffic(seed=7, minutes=30, hosts=200, flows_per_minute=600)


@pytest.fixture(scope="session")
def capture(traffic, tmp_path_factory):
    return traffic.write(tmp_path_factory.mktemp("capture") / "flows.jsonl")


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """Records without addresses."""
    path = tmp_path_factory.mktemp("table") / "records.csv"
    path.write_text("".join(",".join(row) + "\n" for row in kdd_rows(600)))
    return path


@pytest.fixture(scope="session")
def table_model(table):
    cli("train", table, "--out", table.with_name("model"), "--epochs", 3, "--window-records", 250)
    return table.with_name("model")


@pytest.fixture(scope="session")
def mesh():
    return Mesh(seed=7, size=60, rounds=300, fault_count=8)


@pytest.fixture(scope="session")
def mesh_files(mesh, tmp_path_factory):
    """As a command's arguments."""
    readings, fibres = (tmp_path_factory.mktemp("mesh") / name for name in ("readings.csv", "fibres.csv"))
    mesh.write(readings, fibres)
    return readings, "--topology", fibres


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("FLOWPRISM_TEST_DATA", Path(__file__).parents[2] / "shared")) / "data"
    if not folder.is_dir():
        pytest.skip("the public captures are not here; FLOWPRISM_TEST_DATA names the folder above them")
    return folder


@pytest.fixture(scope="session")
def start_broker():
    """Starts a broker for the rest of the session. Only outside CI may that fail."""
    started = []

    def start(server):
        try:
            server.start()
        except NoBroker as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no Kafka broker: {error}")
        started.append(server)
        return server

    yield start
    for server in started:
        server.stop()


@pytest.fixture(scope="session")
def kafka(start_broker):
    """A broker's address: FLOWPRISM_TEST_KAFKA, or one started here."""
    return os.environ.get("FLOWPRISM_TEST_KAFKA") or f"127.0.0.1:{start_broker(broker(free_port())).port}"


@pytest.fixture
def prefix():
    return f"test-{uuid4().hex[:10]}"
