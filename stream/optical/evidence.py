"""Says what has happened to the light, where, and what it affects."""

from typing import Any

import numpy as np

from .features import BER, CHANGE, EXCESS, FLOORS, IN, LEVEL, OUT, SIGNALS
from .location import Fault, Locator
from .rounds import Rounds

_LISTED = 20  # devices downstream


def explain(rounds: Rounds, index: int, fault: Fault, locator: Locator) -> dict[str, Any]:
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
    }


def _changes(features: np.ndarray) -> list[dict[str, Any]]:
    """The signals that are off their baseline, the readings first. Failing those, every reading."""
    levels = dict(enumerate((features[LEVEL] + FLOORS[:, 0]).tolist()))
    moved = np.flatnonzero(np.abs(features[EXCESS]) > 1).tolist()
    listed = []
    for signal in moved or [signal for signal, level in levels.items() if not np.isnan(level)] or [IN]:
        name, change = list(SIGNALS)[signal], float(np.nan_to_num(features[CHANGE][signal]))
        words, unit = SIGNALS[name].words, SIGNALS[name].unit
        value, typical = (
            None if np.isnan(level) else float(f"{10**level:.2g}") if signal == BER else round(level, 1)
            for level in (levels.get(signal, np.nan), levels.get(signal, np.nan) - change)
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
