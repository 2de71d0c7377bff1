"""The commands that work on a store or on Kafka: alerts, feedback and allow."""

import logging
import re
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path

import click

from ..errors import FlowprismError
from ..settings import Reading
from . import options, values
from .places import Place, place

log = logging.getLogger(__name__)

_SHOWN = 10  # complaints of one sort


@options.command
@place
@options.option("--follow", is_flag=True, help="Keep waiting for new alerts.")
@options.form
def alerts(place: Place, follow: bool, form: str | None) -> None:
    """Print the alerts, each once."""
    from ..alerts.output import AlertWriter
    from ..alerts.stored import AlertReader

    writer, reader = AlertWriter(form), AlertReader()
    with suppress(KeyboardInterrupt):
        for batch in place.alerts(follow):
            writer.write(reader.new(batch))


def complain(complaints: list[str]) -> None:
    for complaint in islice(complaints, _SHOWN):
        log.warning("%s", complaint)
    if len(complaints) > _SHOWN:
        log.warning("... and %d more", len(complaints) - _SHOWN)


@options.command
@click.argument("words", nargs=-1, type=values.Parsed(values.text), metavar="ID|NODE attack|benign|none")
@place
@options.option(
    "--from", "start", metavar="TIME", help="With an address or a device: when the missed attack began."
)
@options.option("--to", "end", metavar="TIME", help="And when it ended.")
@options.option("--site", type=values.text, metavar="NAME", help="The address's site, if there are several.")
@options.option("--note", type=values.text, metavar="TEXT", help="Kept with the verdict.")
@options.path_option(
    "--csv", "table", help="Many verdicts: `verdict`, and `id` or `node`, `start` and `end`."
)
@options.clock
def feedback(
    words: tuple[str, ...],
    place: Place,
    start: str | None,
    end: str | None,
    site: str | None,
    note: str | None,
    table: Path | None,
    reading: Reading,
) -> None:
    """Record a verdict on an alert, an incident, or a host over some time. `none` takes one back."""
    if len(words) != (0 if table else 2):
        raise click.UsageError("give an id or an address and then the verdict, or only --csv FILE")
    from ..addresses import pack
    from ..feedback import typed, verdicts
    from ..feedback.joining import join
    from ..flows import iso_time

    store = place.open()
    if table:
        rows = [(f"{table}, line {line}", message) for line, message in typed.read_verdicts(table, reading)]
    elif not (pack(words[0]) or start or end):
        rows = [(words[0], verdicts.to_message(id=words[0], verdict=words[1], note=note))]
    elif start and end:
        start, end = (iso_time(typed.read_time(text, reading)) for text in (start, end))
        rows = [
            (
                words[0],
                verdicts.to_message(
                    node=words[0], verdict=words[1], start=start, end=end, site=site, note=note
                ),
            )
        ]
    else:
        raise click.UsageError("a verdict on a host or a device needs --from and --to")

    sound, complaints = {}, []
    for where, message in rows:
        try:
            sound[verdicts.from_message(message)] = where
        except ValueError as error:
            if not table:
                raise FlowprismError(str(error)) from None
            complaints.append(f"{where}: {error}")
    store.append("feedback", [message for _, message in rows])
    log.info("Recorded %d verdict%s.", len(rows), "s" * (len(rows) != 1))
    joined = join(store, list(sound), None)
    complaints += [f"{sound[verdict]}: no alert or incident has this id" for verdict in joined.unknown]
    complain(complaints + [f"{sound[verdict]}: no window of it is kept" for verdict in joined.gone])
    if len(joined.unknown) == len(sound):
        raise FlowprismError("no verdict can be used as it stands")


def _node(value: object) -> str:
    from ..feedback.rules import read_node

    return read_node(values.text(value))


@options.command
@click.argument("action", type=click.Choice(["list", "add", "remove"], case_sensitive=False), default="list")
@click.argument("nodes", nargs=-1, type=values.Parsed(_node), metavar="[ADDRESS|PREFIX|DEVICE]...")
@place
@options.option("--kind", metavar="KIND", help="Only alerts of this kind.")
@options.option("--site", type=values.text, metavar="NAME", help="Only at this site.")
@options.option("--for", "seconds", type=values.duration, metavar="DURATION", help="Expire after so long.")
@options.option("--until", metavar="TIME", help="Expire then.")
@options.option("--note", type=values.text, default="", metavar="TEXT", help="Why.")
@options.clock
def allow(
    action: str,
    nodes: tuple[str, ...],
    place: Place,
    kind: str | None,
    site: str | None,
    seconds: float | None,
    until: str | None,
    note: str,
    reading: Reading,
) -> None:
    """List or change the hosts, prefixes and devices that raise no alert. No restart is needed."""
    if bool(nodes) == (action == "list") or (seconds is not None and until):
        raise click.UsageError(
            "use `allow list`, or `allow add|remove NODE...` with at most one of --for and --until"
        )
    from ..alerts.allowlist import Rule
    from ..alerts.kinds import KINDS
    from ..alerts.output import printable
    from ..feedback.rules import Rules
    from ..feedback.typed import read_time
    from ..flows import SECOND, iso_time

    kind = kind and re.sub(r"[- ]", "_", kind.lower())
    if kind not in (None, *KINDS):
        raise FlowprismError(f"--kind: {kind!r} is not one of {', '.join(KINDS)}")
    store = place.open(create=action == "add")
    allowlist = Rules(store.read("allowlist"))
    standing = allowlist.standing
    if action == "remove":
        rules = [
            r
            for r in standing.values()
            if r.node in nodes and kind in (None, r.kind) and site in (None, r.site)
        ]
        if missing := set(nodes) - {rule.node for rule in rules}:
            raise FlowprismError(
                f"the allowlist has no such rule for {min(missing)}; see `flowprism allow list`"
            )
        allowlist.remove(store, rules)
    elif action == "add":
        expiry = read_time(until, reading) if until else None
        expiry = expiry if seconds is None else round(time.time() + min(seconds, 1e9)) * SECOND
        rules = allowlist.add(store, [Rule(node, kind, expiry, site, note) for node in nodes])
    else:
        rules = list(standing.values())
    log.info(
        "%s %d rule%s.",
        {"list": "It has", "add": "Added", "remove": "Removed"}[action],
        len(rules),
        "s" * (len(rules) != 1),
    )
    for rule in rules:
        ends = (
            ""
            if rule.until is None
            else f"{'expired' if rule.until < time.time() * SECOND else 'until'} {iso_time(rule.until)}"
        )
        click.echo(
            printable(
                "  ".join(
                    filter(None, (rule.node, rule.kind, rule.site and f"at {rule.site}", ends, rule.note))
                )
            )
        )
