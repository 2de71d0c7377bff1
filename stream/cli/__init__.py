"""The command line. Commands import what they need when they run, so that `--help` answers at once."""

import sys

import click

from ...model.errors import ModelError
from ..errors import FlowprismError
from ..runtime import tune_process
from . import console, demo, evaluate, feedback, files, forward, kafka, models, train
from .options import config


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="flowprism")
@config
def flowprism() -> None:
    """Find attacking hosts in network flow records, from files or from Kafka.

    Every option can also be set as a variable (--local-nets is FLOWPRISM_LOCAL_NETS) or in a TOML file
    given with --config. New here? Try `flowprism demo`.
    """


for command in (
    *(demo.demo, files.inspect, train.train, files.detect, evaluate.evaluate),
    *(kafka.replay, kafka.run, feedback.alerts, forward.forward),
    *(console.console, console.graph, feedback.feedback, feedback.allow, models.retrain, models.models),
):
    flowprism.add_command(command)


def main() -> None:
    tune_process()
    try:
        flowprism(prog_name="flowprism")
    except (FlowprismError, ModelError) as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}" if error.filename else f"Error: {error}")
