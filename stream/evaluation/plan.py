"""What an evaluation is to do. This module is light, so that the command line can import it at once."""

from dataclasses import dataclass

OURS = "flowprism"
OUR_NETWORKS = {"node": "pseudometapathnet", "flow": "ticl"}  # each without its trees
BASELINES = {
    "node": (
        "trees",
        "trees-graph",
        "random-forest",
        "graphsage",
        "gin",
        "arma",
        "supergat",
        "fagcn",
        "bwgnn",
    ),
    "flow": ("trees", "e-graphsage", "e-graphsage-res"),
}
ALL_BASELINES = tuple(dict.fromkeys(name for names in BASELINES.values() for name in names))


@dataclass(frozen=True)
class Plan:
    split: str = "time"  # or "random"
    seeds: int = 3
    seed: int = 0  # the first
    baselines: tuple[str, ...] = ("trees", "trees-graph")
    levels: tuple[str, ...] = ("node", "flow")
    label_share: float = 1.0  # of the labels outside the test part that are kept
    epochs: int = 60
