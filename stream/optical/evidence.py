"""Says what has happened to the light, where, and what it affects."""

from typing import Any

import numpy as np

from .features import BER, CHANGE, EXCESS, IN, LEVEL, OUT, SIGNALS, reading
from .location import Fault, Locator
from .recent import Readings
from .rounds import Rounds

_LISTED = 20  # devices downstream
_BEFORE, _AFTER, _ABREAST = 2, 3, 3  # of the path: hops from the fault, and devices at each


def explain(rounds: Rounds, index: int, fault: Fault, locator: Locator, recent: Readings) -> dict[str, Any]:
    """Call it right after `locator` has found the round's faults."""
    features, names = rounds.features[:, rounds.of_round(index)], rounds.devices
    witness = (
        fault.device
        if np.abs(features[EXCESS, fault.device]).max(
            initial=0, where=~np.isnan(features[EXCESS, fault.device])
        )
        > 1
        or not fault.seen_by
        else fault.seen_by[0]
    )
    changes = _changes(features[:, witness])
    before = [names[device] for device in locator.graph.predecessors(fault.device)]
    downstream = [names[device] for device in locator.downstream(fault.device)]
    inside = abs(features[EXCESS][OUT, fault.device]) > 1 and not abs(features[EXCESS][IN, fault.device]) > 1
    if not locator.graph.degree[fault.device]:
        where = "It cannot be located, as " + (
            "the device is not in the topology" if rounds.fibres.size else "there is no topology"
        )
    elif inside or not before:
        where = f"It is {'in' if inside else 'at or before'} {fault.name}"
    else:
        upstream = "on the span" if abs(features[EXCESS][IN, fault.device]) > 1 else "on, or before, the span"
        where = f"It is {upstream} from {' or '.join(before[:3])} to {fault.name}"
    what = changes[0]["text"] + (f" at {names[witness]}" if witness != fault.device else "")
    others = f"; {len(fault.seen_by)} other device{'s see' if len(fault.seen_by) > 1 else ' sees'} it" * bool(
        fault.seen_by
    )
    return {
        "summary": f"{what[0].upper()}{what[1:]}. {where}{others}.",
        "span": {"from": before, "to": fault.name} if before and not inside else None,
        "located": bool(locator.graph.degree[fault.device]),
        "features": changes,
        "seen_by": [names[device] for device in fault.seen_by[:_LISTED]],
        "downstream": downstream[:_LISTED],
        "downstream_count": len(downstream),
        "path": _path(features, names, fault, locator),
        **recent.evidence(names[witness]),
    }


def _path(features: np.ndarray, names: list[str], fault: Fault, locator: Locator) -> list[dict[str, Any]]:
    """The devices near the fault. `hop` counts from it in the light's direction."""
    graph, hops, flagged = locator.graph, {fault.device: 0}, {fault.device, *fault.seen_by}
    reached = set(locator.downstream(fault.device))
    for step, reach, onward in ((-1, _BEFORE, graph.predecessors), (1, _AFTER, graph.successors)):
        layer = [fault.device]
        for hop in range(1, reach + 1):
            found = {other for device in layer for other in onward(device)} - hops.keys()
            found &= reached if step > 0 else found
            layer = sorted(found, key=lambda device: (device not in flagged, names[device]))[:_ABREAST]
            hops |= dict.fromkeys(layer, step * hop)
    return [
        {
            "node": names[device],
            "hop": hop,
            "from": sorted(names[other] for other in graph.predecessors(device) if other in hops),
            "flagged": device in flagged,
            "in_power": reading(IN, float(features[LEVEL][IN, device])),
            "change": round(float(np.nan_to_num(features[CHANGE][IN, device])), 1),
        }
        for device, hop in sorted(hops.items(), key=lambda item: item[1])
    ]


def _changes(features: np.ndarray) -> list[dict[str, Any]]:
    """The signals that are off their baseline, the readings first. Failing those, every reading."""
    levels = dict(enumerate(features[LEVEL].tolist()))
    moved = np.flatnonzero(np.abs(features[EXCESS]) > 1).tolist()
    listed = []
    for signal in moved or [signal for signal, level in levels.items() if not np.isnan(level)] or [IN]:
        name, change = list(SIGNALS)[signal], float(np.nan_to_num(features[CHANGE][signal]))
        words, unit = SIGNALS[name].words, SIGNALS[name].unit
        value, typical = (
            reading(signal, levels[signal] - moved_by) if signal in levels else None
            for moved_by in (0, change)
        )
        now = (
            f"{value:g}{' dBm' if signal in (IN, OUT) else ' dB' * (signal != BER)}"
            if value is not None
            else "unknown"
        )
        text = f"{words} {'rose' if change > 0 else 'fell'} by {abs(change):.1f} {unit}" + f", to {now}" * (
            value is not None
        )
        listed.append(
            {
                "name": name,
                "change": round(change, 1),
                "value": value,
                "typical": typical,
                "text": text if moved else f"{words} has reached {now}",
            }
        )
    return listed
