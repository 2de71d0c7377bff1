"""Names what a flagged host is doing. The model alone decides that it is flagged."""

from collections.abc import Mapping, Sequence

_LOGIN_PORTS = {21, 22, 23, 110, 143, 445, 1433, 3306, 3389, 5432, 5900}
_MANY = 15  # ports or hosts


def kind_of_source(host: Mapping[str, float], main_ports: Sequence[int], seconds: float) -> str:
    """`host` holds its features. Any comparison with an unknown one is false."""
    answered = host["out_unanswered"] + host["out_reset"] < 0.5
    if host["out_ports_per_peer"] >= max(_MANY, host["out_busiest_peer"] / 4):
        return "vertical_scan"
    if host["out_busiest_peer"] >= max(300, 2 * seconds):
        return "flood"
    if host["out_peers"] >= _MANY and not answered:
        return "horizontal_scan"
    if host["out_packets_sent"] >= 100 * seconds and not answered:
        return "flood"
    if host["out_busiest_peer"] >= 10 and main_ports and main_ports[0] in _LOGIN_PORTS:
        return "brute_force"
    if (
        host["out_bytes_sent"] >= 1e7
        and host["out_bytes_sent"] >= 10 * host["out_bytes_received"]
        and answered
    ):
        return "exfiltration"
    return "anomaly"
