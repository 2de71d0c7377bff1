"""Fits the starter model to unlabelled flows, by planting generated attacks among them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.random import Generator
from torch_geometric.data import Data

from ...model.adapting import Lesson, Windows, adapt
from ...model.file import Detector
from ..addresses import Addresses, is_host, within
from ..alerts.stage import Scorer
from ..demo.attacks import BRIEF
from ..demo.network import between
from ..demo.scenes import planted
from ..demo.views import View
from ..evaluation.operations import incident_spans
from ..flows import DEFAULT_SITE, SCHEMA, SECOND, by_site
from ..offline import graphs_of
from ..settings import STARTER, Windowing
from ..windows.graphs import Graphs
from .budget import Setting, within_budget
from .kept import cut
from .rehearsal import REHEARSING, Rehearsal, kept_graph

MOST_FLOWS = 10_000_000
_ATTACKS = 200  # planted in all
_MOST_WINDOWS = 1500  # that are learnt from
_SURE = 0.9  # the starter's score from which a host may really be attacking, and is not taken for benign


def fit_to_sites(
    flows: pl.DataFrame, windowing: Windowing, budgets: Mapping[str, float], seed: int, device: str
) -> tuple[Detector, dict[str, Setting]]:
    """`flows` are in the order of their ends. `budgets` has one for each site that differs from `default`."""
    scorer, random = Scorer(STARTER, device), np.random.default_rng(seed)
    sites = {site: own.select(SCHEMA.names()) for site, own in by_site(flows).items()}
    taught = [
        window
        for own in sites.values()
        for window in _with_attacks(own, windowing, scorer, random, len(sites))
    ]
    windows = Windows([graph for graph, _, _ in taught])
    targets, weights = (np.concatenate([window[part] for window in taught]) for part in (1, 2))
    # The planted attacks weigh as much as the rehearsed ones, and the site's own hosts at least as much.
    for label, least, most in ((1, 1, 1), (0, 3, 30)):
        total = weights[targets == label].sum()
        weights[targets == label] *= np.clip(total / _ATTACKS, least, most) / (total or 1)
    remembered = Rehearsal(REHEARSING, scorer.columns).lesson()
    scorer.model = model = adapt(scorer.model, [Lesson(windows, targets, weights), remembered], seed)

    settings = {
        site: _setting(list(_graphs(own, windowing)), scorer, budgets.get(site, budgets[DEFAULT_SITE]))
        for site, own in sites.items()
    }
    ordinary = windows.features[(targets == 0) & (weights > 0)]
    card = replace(
        scorer.card,
        window=windowing.window,
        step=windowing.step,
        window_records=windowing.window_records,
        site_thresholds={site: setting.threshold for site, setting in settings.items()},
        usual=model.scaler(ordinary.to(model.device)).mean(0).nan_to_num().tolist(),
    )
    model.threshold = float(np.median([setting.threshold for setting in settings.values()]))
    return replace(scorer.detector, card=card, hosts=model), settings


def _graphs(flows: pl.DataFrame, windowing: Windowing) -> Iterator[Graphs]:
    return (part for part in graphs_of(flows.iter_slices(1 << 18), windowing) if isinstance(part, Graphs))


def _with_attacks(
    flows: pl.DataFrame, windowing: Windowing, scorer: Scorer, random: Generator, sites: int
) -> Iterator[tuple[Data, np.ndarray, np.ndarray]]:
    """Windows with each node's target and weight. A short capture is used several times over."""
    starts = (flows["end"] // windowing.length).unique().to_numpy() * windowing.length
    attacks = _ATTACKS // sites + 1
    copies = int(np.clip(2 * attacks // len(starts), 1, max(1, min(40, 2_000_000 // sites // len(flows)))))
    share = _MOST_WINDOWS / sites / len(starts) / copies * windowing.stride / windowing.length
    own, view, hosts = (
        flows.with_columns(pl.col("attack").fill_null(False)),
        View.of(flows),
        _hosts(flows, windowing),
    )
    for _ in range(copies):
        added = [
            _attack(random, view, hosts, start, windowing)
            for start in random.choice(starts, attacks // copies + 1)
        ]
        mixed = pl.concat([own, *added]).filter(
            (pl.col("end") // windowing.length * windowing.length).is_in(starts)
        )
        for graphs in _graphs(mixed.sort("end"), windowing):
            scores, labels, senders = scorer.score(graphs).scores, graphs.labels, graphs.senders
            for index, first in enumerate(graphs.first_node[:-1]):
                attackers = first + np.flatnonzero(labels[first : graphs.first_node[index + 1]] == 1)
                if len(attackers) or random.random() < share:
                    kept, nodes = cut(graphs, index, scores, senders, {"": attackers[:200]})
                    attack, benign = (
                        labels[nodes] == 1,
                        (labels[nodes] == 0) & senders[nodes] & (scores[nodes] < _SURE),
                    )
                    yield (
                        kept_graph(kept, scorer.columns),
                        attack * 1.0,
                        benign + attack * min(1, 10 / max(attack.sum(), 1)),
                    )


def _hosts(flows: pl.DataFrame, windowing: Windowing) -> tuple[Addresses, Addresses]:
    """Hosts to attack from, and hosts to attack: the local ones, or failing those the busiest."""
    found = []
    for end in ("src", "dst"):
        addresses = (
            flows.group_by(f"{end}_high", f"{end}_low", maintain_order=True)
            .len()
            .sort("len", maintain_order=True)
            .drop("len")
            .to_numpy()
        )
        local = within(addresses, windowing.local_nets)
        real = is_host(addresses)
        found.append(addresses[local] if local.any() else addresses[real if real.any() else ~real][-20:])
    return found[0], found[1]


def _attack(
    random: Generator, view: View, hosts: tuple[Addresses, Addresses], start: int, windowing: Windowing
) -> pl.DataFrame:
    """Attacks are made for windows of a minute, and stretched to fit others."""
    kind = str(random.choice(BRIEF))
    flows = planted(random, view, *hosts, kind, random.uniform(0, 60), between(random, 10, 180))
    stretched = (pl.col("start", "end") * (windowing.length / (60 * SECOND))).cast(pl.Int64) + int(start)
    return flows.with_columns(stretched).select(SCHEMA.names())


def _setting(windows: list[Graphs], scorer: Scorer, budget: float) -> Setting:
    scores = np.concatenate([scorer.score(graphs).scores for graphs in windows])
    starts = np.concatenate([graphs.starts for graphs in windows])
    return within_budget(
        lambda threshold: len(incident_spans(windows, scores, threshold)),
        starts,
        windows[0].length,
        budget,
        scorer.card.threshold,
    )
