import json

import click
import pytest
from click.testing import CliRunner

from flowprism.stream.cli import flowprism
from flowprism.stream.errors import FlowprismError


@pytest.fixture
def first_start(tmp_path):
    (tmp_path / "flows.csv").write_text("when,from,to\n2026-01-01 12:00:00,10.0.0.1,10.0.0.2\n")
    config = tmp_path / "settings.toml"
    mapping = '\n[columns]\nstart = "when"\nsrc_ip = "from"\ndst_ip = "to"\n'

    def run(settings, *arguments, **env):
        config.write_text(settings + mapping)
        command = ["--config", str(config), "inspect", str(tmp_path / "flows.csv"), "--json", *arguments]
        result = CliRunner().invoke(flowprism, command, env=env, catch_exceptions=False)
        return json.loads(result.stdout)["first_start"][11:16] if result.exit_code == 0 else result.stderr

    return run


def test_an_option_beats_a_variable_which_beats_the_file(first_start):
    tokyo = 'timezone = "Asia/Tokyo"\nlocal_nets = ["192.0.2.0/24"]'

    assert first_start("") == "12:00"
    assert first_start(tokyo) == "03:00"
    assert first_start(tokyo + '\n[inspect]\ntimezone = "Asia/Dubai"') == "08:00"
    assert first_start(tokyo, FLOWPRISM_TIMEZONE="Europe/Prague") == "11:00"
    assert first_start(tokyo, "--timezone", "america/new_york", FLOWPRISM_TIMEZONE="Europe/Prague") == "17:00"


def test_mistakes_in_the_file_are_named(first_start):
    assert "not a time zone" in first_start('timezone = "Mars/Olympus"')
    with pytest.raises(FlowprismError, match="did you mean 'timezone'"):
        first_start('time_zone = "UTC"')
    with pytest.raises(FlowprismError, match="not valid TOML"):
        first_start("timezone = UTC")


def test_every_option_has_its_variable():
    options = [
        p for command in flowprism.commands.values() for p in command.params if isinstance(p, click.Option)
    ]

    assert len(options) > 50
    assert all(p.envvar == "FLOWPRISM_" + p.opts[0][2:].upper().replace("-", "_") for p in options)
