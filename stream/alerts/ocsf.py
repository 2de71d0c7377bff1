"""An alert as an OCSF Detection Finding. The finding is the incident, and each alert is an event on it."""

from contextlib import suppress
from datetime import datetime
from importlib.metadata import version
from typing import Any

from ..addresses import network_of
from .alert import Alert

OCSF_VERSION = "1.5.0"
_CATEGORY, _CLASS = 2, 2004
_PRODUCT = {"name": "Flowprism", "vendor_name": "Flowprism", "version": version("flowprism")}

# Each of OCSF's enumerations is a number and its caption.
_ACTIVITIES = {"open": (1, "Create"), "update": (2, "Update"), "closed": (3, "Close")}
_STATUSES = {"open": (1, "New"), "update": (2, "In Progress"), "closed": (4, "Resolved")}
_MEDIUM, _HIGH = (3, "Medium"), (4, "High")
_RULE, _LEARNING = (1, "Rule"), (4, "Learning (ML/DL)")
_IP_ADDRESS, _SUBNET = (2, "IP Address"), (12, "Subnet")
_UNKNOWN = (0, "Unknown")

# The score says how sure the model is. How much is at stake goes by the kind.
_HARMFUL = ("flood", "brute_force", "beaconing", "exfiltration", "loss_of_signal")
_BY_RULE = ("exporter_silent", "device_silent", "past_limit")
_ENDS = {"source": "src_endpoint", "target": "dst_endpoint"}


def finding(alert: Alert) -> dict[str, Any]:
    activity = _ACTIVITIES[alert.status]
    start, end = _milliseconds(alert.window_start), _milliseconds(alert.window_end)
    since = _since(alert, start)
    return _present(
        category_uid=_CATEGORY,
        category_name="Findings",
        class_uid=_CLASS,
        class_name="Detection Finding",
        activity_id=activity[0],
        activity_name=activity[1],
        type_uid=_CLASS * 100 + activity[0],
        type_name=f"Detection Finding: {activity[1]}",
        **_enumerated("status", _STATUSES[alert.status]),
        **_enumerated("severity", _HIGH if alert.kind in _HARMFUL else _MEDIUM),
        confidence_score=round(alert.score * 100),
        is_alert=alert.status == "open",
        time=end,
        start_time=start if since is None else since,
        end_time=end,
        message=alert.evidence["summary"],
        metadata={
            "version": OCSF_VERSION,
            "product": _PRODUCT,
            "uid": alert.id,
            "correlation_uid": alert.incident,
        },
        finding_info=_present(
            uid=alert.incident,
            title=f"{alert.kind.replace('_', ' ').capitalize()}: {alert.role} {alert.node}",
            desc=alert.evidence["summary"],
            types=[alert.kind],
            first_seen_time=since,
            last_seen_time=end,
            analytic={"name": "Flowprism", "uid": alert.model}
            | _enumerated("type", _RULE if alert.kind in _BY_RULE else _LEARNING),
            attacks=[_attack(alert.technique)] if alert.technique else None,
        ),
        **_subject(alert),
        unmapped={"site": alert.site, "role": alert.role, "score": alert.score, "evidence": alert.evidence},
    )


def _subject(alert: Alert) -> dict[str, Any]:
    """The node, in each place where a SIEM looks for one of its role."""
    network = None if alert.role == "record" else network_of(alert.node)
    is_prefix = network is not None and network.num_addresses > 1
    named = {"name": alert.node} | ({"ip": str(network[0])} if network and not is_prefix else {})
    subject: dict[str, Any] = {"resources": [named | {"type": alert.role, "namespace": alert.site}]}
    if alert.role in _ENDS:
        subject["evidences"] = [{_ENDS[alert.role]: named}, *_flows(alert)]
    elif alert.role == "device":
        subject["device"] = named | _enumerated("type", _UNKNOWN)
    if network:
        observed = {"name": "resources[0].name", "value": alert.node}
        subject["observables"] = [observed | _enumerated("type", _SUBNET if is_prefix else _IP_ADDRESS)]
    return subject


def _flows(alert: Alert) -> list[dict[str, Any]]:
    """Evidence is an open object: what has another shape is only passed on, under `unmapped`."""
    with suppress(KeyError, TypeError):
        return [
            {
                "src_endpoint": _present(ip=flow["src_ip"], port=flow["src_port"]),
                "dst_endpoint": _present(ip=flow["dst_ip"], port=flow["dst_port"]),
                "connection_info": _enumerated("direction", _UNKNOWN)
                | _present(protocol_num=flow["protocol"], community_uid=flow["community_id"]),
            }
            for flow in alert.evidence["flows"]
        ]
    return []


def _since(alert: Alert, start: int) -> int | None:
    """When the incident began. An update does not say."""
    with suppress(KeyError, TypeError, ValueError):
        return _milliseconds(alert.evidence["since"])
    return start if alert.status == "open" else None


def _attack(technique: str) -> dict[str, Any]:
    parent, is_part, _ = technique.partition(".")
    return _present(technique={"uid": parent}, sub_technique={"uid": technique} if is_part else None)


def _enumerated(name: str, value: tuple[int, str]) -> dict[str, Any]:
    return {f"{name}_id": value[0], name: value[1]}


def _present(**attributes: Any) -> dict[str, Any]:
    """OCSF has no nulls."""
    return {name: value for name, value in attributes.items() if value is not None}


def _milliseconds(time: str) -> int:
    return round(datetime.fromisoformat(time).timestamp() * 1000)
