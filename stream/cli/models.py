"""The commands of a model's life: retrain and models."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import FlowprismError
from . import options
from .feedback import complain
from .places import Place, place

if TYPE_CHECKING:
    from ..alerts.stage import Scorer
    from ..feedback.joining import Joined
    from ..feedback.store import Store
    from ..feedback.versions import Versions

log = logging.getLogger(__name__)


def _print_comparison(figures: Sequence[Mapping[str, Any]]) -> None:
    from ..feedback.versions import compared

    click.echo(f"  {'':<36}{'current':>9}{'candidate':>11}")
    for figure in figures:
        old, new = compared(figure)
        result = "ok" if figure["passes"] else "FAILS"
        click.echo(f"  {figure['name']:<36}{old:>9}{new:>11}  {result} ({figure['rule']})")


@options.command
@place
@options.option("--dry-run", is_flag=True, help="Compare, but publish nothing.")
@options.seed
@options.device
def retrain(place: Place, dry_run: bool, seed: int, device: str) -> None:
    """Learn from the verdicts, and publish the new model if it is better."""
    retrain_on(place.open(), seed, device, dry_run)


def retrain_on(store: "Store", seed: int, device: str, dry_run: bool = False) -> None:
    from ..alerts.stage import Scorer
    from ..feedback.joining import join
    from ..feedback.verdicts import standing
    from ..feedback.versions import Versions
    from ..flows import SECOND

    current = Scorer(Versions(store.read("models")).current.content, device)
    if current.card.columns:
        raise FlowprismError(
            "a model of a table's records is not retrained; label the records, and use `train`"
        )
    verdicts, faults = standing(store.read("feedback"))
    length = round(current.card.window * SECOND)
    hosts = join(store, verdicts, lambda window: not window.devices and window.length == length)
    devices = join(store, verdicts, lambda window: bool(window.devices))
    complain(faults)
    complain([f"verdict on {verdict.id}: no alert or incident has this id" for verdict in hosts.unknown])
    complain([f"verdict on {verdict.id or verdict.node}: no window of it is kept" for verdict in hosts.gone])
    usable, lost = len(hosts.judged) + len(devices.judged), len(hosts.gone) + len(hosts.unknown)
    click.echo(f"Verdicts: {usable} usable, {lost} without a window, {len(faults)} malformed.")
    if hosts.judged or not devices.judged:
        current = _improve(store, current, hosts, False, seed, dry_run)
    if devices.judged:
        click.echo("For optical devices:")
        _improve(store, current, devices, True, seed, dry_run)


def _improve(
    store: "Store", current: "Scorer", joined: "Joined", optical: bool, seed: int, dry_run: bool
) -> "Scorer":
    """Returns the model that was published, or else the current one."""
    from ...model import file
    from ..alerts.stage import Scorer
    from ..feedback.retraining import Retraining, TooFew
    from ..feedback.versions import Versions, to_message

    try:
        retraining = Retraining(current, joined, optical)
    except TooFew as cause:
        click.echo(f"Too few verdicts: {cause}. Model {current.card.name} stays.")
        return current
    complain(
        [
            f"verdict on {v.id or v.node}: set aside, as those on similar nodes disagree"
            for v in retraining.outvoted
        ]
    )
    for number, (candidate, figures) in enumerate(retraining.candidates(seed), 1):
        comparison = [asdict(figure) for figure in figures]
        click.echo(f"Candidate {number} against model {current.card.name}:")
        _print_comparison(comparison)
        if not all(figure.passes for figure in figures):
            continue
        if dry_run:
            click.echo("It is better, and is not published because of --dry-run.")
            return current
        content, origin = (
            file.dumps(candidate),
            f"retrained from {current.card.name} on {len(joined.judged)} verdicts",
        )
        store.append(
            "models", [to_message("published", content=content, origin=origin, comparison=comparison)]
        )
        published, versions = Scorer(content, current.model.device.type), Versions(store.read("models"))
        click.echo(f"Published model {published.card.name}.")
        if versions.pinned:
            click.echo(
                f"Model {versions.current.card.name} is pinned; `flowprism models use latest` frees it."
            )
        return published
    click.echo(
        f"No candidate is better. Model {current.card.name} stays; `flowprism allow` silences single nodes."
    )
    return current


@options.command
@click.argument(
    "action", type=click.Choice(["list", "use", "rollback"], case_sensitive=False), default="list"
)
@click.argument("name", required=False, metavar="[NAME|FILE|latest]")
@place
@options.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def models(action: str, name: str | None, place: Place, as_json: bool) -> None:
    """List the model versions, pin one, or go back to the one before.

    `use NAME` pins a version, `use FILE` publishes a model file, and `use latest` lifts a pin.
    """
    if (name is None) == (action == "use"):
        raise click.UsageError("use `models list`, `models use NAME|FILE|latest` or `models rollback`")
    from ..alerts.output import printable
    from ..feedback.versions import Versions, to_message

    store = place.open()
    versions = Versions(store.read("models"))
    matching = [
        known for known in versions.known if name and len(name) >= 4 and known.startswith(name.lower())
    ]
    if action == "rollback":
        if len(versions.used) < 2:
            raise FlowprismError(f"no model was in use before {versions.current.card.name}")
        _check(versions, versions.used[-2].content)
        store.append("models", [to_message("rollback")])
    elif name == "latest":
        _check(
            versions, [*versions.known.values()][-1].content if versions.known else versions.current.content
        )
        store.append("models", [to_message("unpin")])
    elif len(matching) == 1:
        _check(versions, versions.known[matching[0]].content)
        store.append("models", [to_message("pin", name=matching[0])])
    elif name and Path(name).is_file():
        _check(versions, Path(name))
        published = to_message("published", content=Path(name).read_bytes(), origin=Path(name).name)
        store.append("models", [published, to_message("unpin")])
    elif name:
        raise FlowprismError(
            f"{name!r} is neither one version's name nor a file; see `flowprism models list`"
        )

    versions = Versions(store.read("models"))
    listed = versions.listed()
    if as_json:
        click.echo(
            json.dumps({"current": versions.current.card.name, "pinned": versions.pinned, "models": listed})
        )
        return
    for version in listed:
        state = ("pinned" if versions.pinned else "current") if version["current"] else ""
        click.echo(printable(f"{version['name']}  {version['published']}  {state:<7}  {version['origin']}"))


def _check(versions: "Versions", model: Path | bytes) -> None:
    from ..alerts.stage import Scorer

    card = Scorer(model, "cpu").card
    if versions.used and not card.takes_the_input_of(current := versions.current.card):
        raise FlowprismError(
            f"model {card.name} is not for the windows ({current.window:g}s) and input of the current one, "
            "which stays. To change those, start again with --model"
        )
