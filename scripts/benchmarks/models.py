"""The node model alone, on the CPU and on a GPU if there is one."""

import time
from collections.abc import Callable, Iterator
from statistics import median

import torch

from flowprism.model.examples import Examples
from flowprism.model.fitting import Recipe
from flowprism.model.graph import Graph
from flowprism.model.network import Architecture, PseudoMetapathNet

from .gather_scatter import GatherScatter, Literal
from .table import Plan, Row

FEATURES = 80
DEVICES = {"CPU": "cpu"} | ({torch.cuda.get_device_name(): "cuda"} if torch.cuda.is_available() else {})


def seconds_of(work: Callable[[], object], within: float = 3) -> float:
    """The median of as many runs as fit, after one to warm up."""
    times: list[float] = []
    while len(times) < 2 or sum(times[1:]) < within:
        began = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
    return median(times[1:])


def _twin(kind: type[GatherScatter], network: PseudoMetapathNet) -> GatherScatter:
    twin = kind(network.encode[0].in_features, network.architecture).to(network.classify.weight.device)
    twin.load_state_dict(network.state_dict())
    return twin


@torch.inference_mode()
def _forward(name: str, hosts: int, flows: int, kind: type[GatherScatter], against: str) -> Row:
    torch.manual_seed(0)
    device = DEVICES[name]
    ends = torch.stack([torch.randint(hosts, (flows,)), (torch.rand(flows) ** 3 * hosts).long()])  # with hubs
    graph, x = Graph.from_edges(ends, hosts).to(device), torch.randn(hosts, FEATURES, device=device)
    network = PseudoMetapathNet(FEATURES, Architecture()).to(device)
    twin, edges = _twin(kind, network), torch.stack([graph.columns, graph.rows]).long()
    # A node on the cutoff may fall to either side, and move its neighbours.
    assert (network.logits(x, graph) - twin.logits(x, edges)).abs().quantile(0.99) < 1e-4
    ours = seconds_of(lambda: network(x, graph.to(device)))  # a new graph has nothing cached
    case = f"Node model, {flows:,} generated flows and {hosts:,} hosts, {name}"
    return Row(case, ours, flows, 0, against, seconds_of(lambda: twin(x, edges)))


def forward(_: Plan) -> Iterator[Row]:
    for name in DEVICES:
        yield _forward(name, 200_000, 1_000_000, GatherScatter, "gather and scatter")
        yield _forward(name, 5000, 25_000, Literal, "the paper's literal form")


def _pass(network: PseudoMetapathNet, batches: list[tuple]) -> Callable[[], None]:
    optimiser = torch.optim.AdamW(network.parameters(), Recipe.learning_rate, fused=True)

    def work() -> None:
        for batch in batches:
            optimiser.zero_grad()
            network.loss(*batch).backward()
            optimiser.step()

    return work


def epoch(plan: Plan) -> Iterator[Row]:
    """One pass over all the windows, with the graphs built beforehand on both sides."""
    if not plan.darpa:
        return
    import data_sets

    from flowprism.model.scaler import Scaler
    from flowprism.model.training import fit_scaler

    windows = data_sets.load("darpa", plan.data, {}).divided("node", "time", 0)[0]
    examples = Examples(windows)
    x = fit_scaler(Scaler(examples.features.shape[1]), examples)(examples.features)
    columns = x, (examples.labels == 1).float(), examples.weights(examples.labels >= 0)
    for name, device in DEVICES.items():
        network = PseudoMetapathNet(x.shape[1], Architecture()).to(device)

        def batch(rows: torch.Tensor, graph: Graph | torch.Tensor, device: str = device) -> tuple:
            features, labels, weights = (column[rows].to(device) for column in columns)
            return features, graph.to(device), labels, weights

        packs = [batch(pack.rows, pack.graph) for pack in examples.packs(examples.labels >= -1, shuffle=True)]
        rows = torch.arange(len(x)).split(examples.sizes)
        singly = [batch(own, window.edge_index.long()) for own, window in zip(rows, windows, strict=True)]
        theirs = seconds_of(_pass(_twin(GatherScatter, network), singly))
        case = f"A training epoch on DARPA's {len(windows):,} windows, {name}"
        yield Row(case, seconds_of(_pass(network, packs)), 0, 0, "gather and scatter, by window", theirs)
