import json
import shutil
import subprocess
from pathlib import Path

import pytest

from flowprism.stream.cli import flowprism

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def services():
    for compose in (["docker", "compose"], ["docker-compose"]):
        if (
            shutil.which(compose[0])
            and not subprocess.run([*compose, "version"], capture_output=True).returncode
        ):
            command = [*compose, "--profile", "gpu", "--profile", "routers", "config", "--format", "json"]
            return json.loads(subprocess.check_output(command, cwd=ROOT))["services"]
    pytest.skip("Docker Compose is not installed")


def test_every_port_is_published_on_loopback(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {
        "127.0.0.1"
    }


def test_our_containers_commands_are_ones_that_flowprism_takes(services, monkeypatch):
    ours = [service for service in services.values() if "build" in service and service.get("command")]
    assert len(ours) == 7
    for service in ours:
        for name, value in service["environment"].items():
            monkeypatch.setenv(name, value)
        name, *arguments = service["command"]

        assert flowprism.commands[name].make_context(name, arguments).params["kafka"] == ("kafka:9092",)
