"""Names what a flagged host is doing. The model alone decides that it is flagged."""

import numpy as np
from numpy.typing import NDArray

from ..windows.vocabulary import COLUMN

# Each kind's technique in MITRE ATT&CK.
TECHNIQUES = {
    "horizontal_scan": "T1595.001",
    "vertical_scan": "T1046",
    "flood": "T1498.001",
    "brute_force": "T1110",
    "beaconing": "T1071",
    "exfiltration": "T1048",
    "anomaly": None,
    **dict.fromkeys(("exporter_silent", "device_silent", "past_limit")),
    **dict.fromkeys(("loss_of_signal", "added_loss", "degradation", "excess_power")),
}
REFLECTION = "T1498.002"
# What an alert of each kind should mention first.
SIGNS = {
    "horizontal_scan": ("out_unanswered", "out_new_lately"),
    "vertical_scan": ("out_ports",),
    "flood": ("out_packets_sent",),
    "brute_force": ("out_login_ports",),
    "beaconing": ("out_steady",),
    "exfiltration": ("out_bytes_sent",),
}
KINDS = tuple(TECHNIQUES)
_MANY = 12  # ports, hosts or repeats


def kinds_of(features: NDArray[np.float32], seconds: float) -> NDArray[np.intp]:
    """For hosts' features [features, hosts], each one's place in `KINDS`. An unknown feature fits no rule."""

    def out(name: str) -> NDArray[np.float32]:
        values: NDArray[np.float32] = features[COLUMN[f"out_{name}"]]
        return values

    failing = ~(out("unanswered") + out("reset") < 0.5)
    one_peer = out("busiest_peer") >= out("flows") / 2
    rules = [
        ("vertical_scan", one_peer & (out("ports_per_peer") >= np.maximum(_MANY, out("busiest_peer") / 4))),
        (
            "brute_force",
            one_peer
            & (out("busiest_peer") >= 10)
            & (out("login_ports") > 0.5)
            & (out("unanswered") < 0.5)
            & (out("packets_sent") >= 4 * out("flows")),
        ),
        ("flood", one_peer & (out("busiest_peer") >= max(240, 2 * seconds))),
        ("horizontal_scan", (out("peers") >= _MANY) & (failing | (out("prefix_peers") >= _MANY))),
        ("vertical_scan", out("ports_per_peer") >= _MANY),
        (
            "flood",
            (out("packets_sent") >= 100 * seconds) & (out("packets_received") < out("packets_sent") / 20),
        ),
        ("exfiltration", (out("bytes_sent") >= 1e7) & (out("bytes_sent") >= 10 * out("bytes_received"))),
        ("horizontal_scan", (out("new_lately") >= 3) & (out("new_pairs") > 0.8) & failing),
        ("flood", one_peer & (out("busiest_peer") >= seconds / 2) & failing),
        ("beaconing", out("steady") >= _MANY),
    ]
    return np.select(
        [holds for _, holds in rules], [KINDS.index(kind) for kind, _ in rules], KINDS.index("anomaly")
    )
