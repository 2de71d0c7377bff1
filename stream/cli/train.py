"""The command that makes a model: from labels where there are some, and else by fitting the starter."""

import logging
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...model.card import read_card
from ..errors import FlowprismError
from ..kafka.cluster import Cluster
from ..settings import STARTER, Reading, Windowing
from . import options, places, values
from .files import check_output

if TYPE_CHECKING:
    import polars as pl

    from ...model.file import Detector
    from ...model.fitting import Epoch
    from ...model.training import Report
    from ..feedback.budget import Setting

log = logging.getLogger(__name__)

_BUDGET = 10.0  # incidents a day


def _budgets(value: Any) -> dict[str, float]:
    """`5`, or `5,east=2`: a number alone is for every other site."""
    pairs = (
        value.items()
        if isinstance(value, dict)
        else (word.rpartition("=")[::2] for word in values.words(value))
    )
    try:
        budgets = {
            site.strip() or "default": float(str(number).removesuffix("/day")) for site, number in pairs
        }
    except ValueError:
        budgets = {}
    if not budgets or not all(0 < number < 1e9 for number in budgets.values()):
        raise ValueError(
            f"{value!r} is not a number of incidents a day such as 5, or a list such as 5,east=2"
        )
    return budgets


@options.command
@click.argument("files", nargs=-1, metavar="[FILE]...")
@options.path_option("--out", required=True, help="The model file to write.")
@options.path_option(
    "--base", help="Keep this model's half for telemetry, or for flows.  [default: the starter]"
)
@options.option(
    "--alert-budget",
    type=_budgets,
    metavar="N[,SITE=N]...",
    help=f"Without labels: the incidents a day that a site may raise.  [default: {_BUDGET:g}]",
)
@options.option("--ignore-labels", is_flag=True, help="Fit the starter model, even if there are labels.")
@options.option(
    "--since",
    type=values.duration,
    default="6h",
    metavar="DURATION",
    help="With --kafka and no file: how far back to read.",
)
@options.window
@options.step
@options.window_records
@options.seed
@options.epochs
@options.option(
    "--cutoff",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="P",
    help="A fixed pseudo-type cutoff.  [default: adapted to each window]",
)
@options.local_nets
@options.optical
@options.device
@options.reading
@places.optional_cluster
def train(
    files: tuple[str, ...],
    out: Path,
    base: Path | None,
    alert_budget: dict[str, float] | None,
    ignore_labels: bool,
    since: float,
    seed: int,
    epochs: int,
    cutoff: float | None,
    device: str,
    reading: Reading,
    cluster: Cluster | None,
    **window: Any,
) -> None:
    """Make a model from files, or from the flows that have lately come through Kafka.

    With attack and benign labels it is trained afresh. Without, the starter is fitted to the traffic.
    """
    if not files and not cluster:
        raise click.UsageError("give files, or --kafka HOST:PORT")
    check_output(out, files)
    windowing = options.windowing(None, **window)
    from ...model import file
    from ...model.blend import choose_device
    from ...model.file import with_devices_of

    choose_device(device)
    if base:
        read_card(base)
    labels: Counter[bool | None] = Counter()
    ordered = _flows(files or cluster, since, options.for_model(reading, None), windowing, labels)
    if not (first := list(islice(ordered, 1))):  # with that, all the input has been read
        raise FlowprismError("there are no flows to train on")
    ordered = chain(first, ordered)
    labelled, budgets = (
        bool(labels[True] and labels[False] and not ignore_labels),
        {"default": _BUDGET} | (alert_budget or {}),
    )
    if "device" in first[0].columns:
        detector = _for_devices(ordered, windowing, base, None if labelled else budgets, device, seed, epochs)
    elif "record" in first[0].columns or labelled:
        if alert_budget:
            log.warning(
                "With labels, the threshold follows the best F1; --alert-budget needs --ignore-labels."
            )
        detector = _from_labels(ordered, windowing, device, seed, epochs, cutoff)
    else:
        detector = _from_starter(ordered, windowing, budgets, device, seed, ignore_labels)
    if base and "device" not in first[0].columns:
        detector = with_devices_of(detector, file.load(base, choose_device(device)))
    log.info("Wrote model %s to %s.", file.save(detector, out).name, out)


def _flows(
    source: tuple[str, ...] | Cluster | None,
    since: float,
    reading: Reading,
    windowing: Windowing,
    labels: Counter[bool | None],
) -> Iterator["pl.DataFrame"]:
    from ..feedback.site_fit import MOST_FLOWS
    from ..kafka.store import recent_flows
    from ..readers.files import read_files
    from ..readers.ordering import in_order, with_times
    from ..readers.tally import Tally

    def counted() -> Iterator["pl.DataFrame"]:
        tally, sorts = Tally(), set()
        for flows in (
            [recent_flows(source, since, MOST_FLOWS)]
            if isinstance(source, Cluster)
            else read_files(source or (), reading, tally)
        ):
            sorts.add("device" in flows.columns and not flows["device"].has_nulls())
            if len(sorts) > 1 or ("device" in flows.columns and flows["device"].has_nulls()):
                raise FlowprismError("train on flows or on telemetry, and then on the other with --base")
            labels.update(dict(flows["attack"].value_counts().rows()))
            yield flows
        log.info("Read %s.", f"{labels.total():,} flows" if isinstance(source, Cluster) else tally)

    return in_order(with_times(counted(), windowing))


def _from_labels(
    ordered: Iterator["pl.DataFrame"],
    windowing: Windowing,
    device: str,
    seed: int,
    epochs: int,
    cutoff: float | None,
) -> "Detector":
    from ...model.blend import choose_device
    from ...model.fitting import Recipe
    from ...model.network import Architecture
    from ..examples import lessons_of
    from ..learning import fit
    from ..offline import graphs_of

    architecture = Architecture() if cutoff is None else Architecture(cutoff=cutoff, adaptive=False)
    lessons = lessons_of(graphs_of(ordered, windowing), seed)
    detector, reports = fit(
        lessons, windowing, Recipe(architecture, seed, epochs), choose_device(device), _progress
    )
    for (level, report), model in zip(
        reports.items(), filter(None, (detector.hosts, detector.flows)), strict=True
    ):
        _tell_report(level, report, model.threshold)
    return detector


def _for_devices(
    ordered: Iterator["pl.DataFrame"],
    windowing: Windowing,
    base: Path | None,
    budgets: dict[str, float] | None,
    device: str,
    seed: int,
    epochs: int,
) -> "Detector":
    """With `budgets`, labels are not used."""
    from ...model.fitting import Recipe
    from ..alerts.stage import Scorer
    from ..examples import bounded
    from ..offline import graphs_of
    from ..optical.learning import from_labels, without_labels
    from ..optical.rounds import Rounds

    scorer = Scorer(base or STARTER, device)
    windows = [rounds for rounds in bounded(graphs_of(ordered, windowing)) if isinstance(rounds, Rounds)]
    if budgets:
        detector, settings = without_labels(scorer, windows, budgets, seed)
        _tell_settings(settings)
        return detector
    detector, report = from_labels(
        scorer, windows, Recipe(seed=seed, epochs=epochs), partial(_progress, "devices")
    )
    _tell_report("devices", report, detector.devices.threshold if detector.devices else 0)
    return detector


def _progress(level: str, epoch: "Epoch") -> None:
    line = f"Epoch {epoch.number:>3} on {level}: loss {epoch.loss:.4f}, "
    line += f"validation average precision {epoch.average_precision:.4f}"
    click.echo(line + "\r" * sys.stderr.isatty(), err=True, nl=not sys.stderr.isatty())


def _tell_report(level: str, report: "Report", threshold: float) -> None:
    click.echo("\x1b[K" * sys.stderr.isatty(), err=True, nl=False)
    log.info(
        "%s: kept epoch %d of %d, from %s attack and %s benign examples.",
        *(level.title(), report.best_epoch, report.epochs, f"{report.attacks:,}", f"{report.benign:,}"),
    )
    log.info(
        "  Validated on %s: average precision %.3f, F1 %.3f at the threshold %.3f.",
        *(report.validated_on, report.average_precision, report.f1, threshold),
    )


def _from_starter(
    ordered: Iterator["pl.DataFrame"],
    windowing: Windowing,
    budgets: dict[str, float],
    device: str,
    seed: int,
    ignore_labels: bool,
) -> "Detector":
    import polars as pl

    from ..feedback.site_fit import MOST_FLOWS, fit_to_sites
    from ..flows import DEFAULT_SITE

    frames, count = [], 0
    while count < MOST_FLOWS and (more := next(ordered, None)) is not None:
        frames.append(more.with_columns(attack=pl.lit(None, pl.Boolean)) if ignore_labels else more)
        count += len(more)
    flows = pl.concat(frames)
    if unknown := set(budgets) - {DEFAULT_SITE, *(flows["site"].unique() if "site" in flows.columns else ())}:
        raise FlowprismError(f"--alert-budget: no flow is of the site {min(unknown)!r}")
    log.info(
        "Fitting the starter model to %s%s flows, with generated attacks among them.",
        "the first " * (count >= MOST_FLOWS),
        f"{count:,}",
    )
    detector, settings = fit_to_sites(flows, windowing, budgets, seed, device)
    _tell_settings(settings)
    return detector


def _tell_settings(settings: dict[str, "Setting"]) -> None:
    for site, own in settings.items():
        log.info(
            "Site %r: threshold %g, which gives %d incidents in these %.1f hours%s the budget of %g a day.",
            *(
                site,
                own.threshold,
                own.incidents,
                own.days * 24,
                ", within" if own.met else ". They score as high as attacks do, so look at them: they exceed",
                own.budget,
            ),
        )
