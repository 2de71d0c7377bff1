import numpy as np
import pytest

from flowprism.stream.alerts import flow_scores
from flowprism.stream.alerts.stage import Scorer
from flowprism.stream.offline import graphs_of
from flowprism.stream.settings import Windowing


@pytest.mark.parametrize(
    ("flow", "expected"),
    [
        ((6, "128.232.110.120", "66.35.250.204", 34855, 80), "1:LQU9qZlK+B5F3KDmev6m5PMibrg="),
        ((6, "66.35.250.204", "128.232.110.120", 80, 34855), "1:LQU9qZlK+B5F3KDmev6m5PMibrg="),
        ((1, "10.0.0.1", "10.0.0.2", None, None), None),
        ((6, "10.0.0.1", "fd00::1", 1, 2), None),
    ],
)
def test_community_id_is_the_specifications(flow, expected):
    assert flow_scores.community_id(*flow) == expected


def test_a_few_flows_score_as_they_do_among_all(model, traffic):
    scorer = Scorer(model, "cpu")
    graphs = next(graphs_of(iter(traffic), Windowing()))
    everything = scorer.score_flows(graphs)
    rows, columns = np.arange(0, len(everything), 97), np.arange(len(scorer.card.flow_features))

    few = flow_scores.score_flows(scorer.detector.flows, columns, graphs, rows)

    assert few == pytest.approx(everything[rows], abs=1e-6)
