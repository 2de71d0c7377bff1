"""The alert for an exporter or a device that has fallen silent."""

from ..flows import iso_time
from ..windows.exporters import Silence
from .alert import Alert, Status, identifier

_OWN = {"exporter_silent": "", "device_silent": " silent"}  # keeps a device's silence apart from its faults


def silence_alert(silence: Silence, model: str) -> Alert:
    """Its window is the last one that had the exporter's flows."""
    status: Status = "closed" if silence.over else "open"
    start, since = silence.since - silence.length, iso_time(silence.since)
    what = "flows" if silence.kind == "exporter_silent" else "readings"
    who = "Most or all devices have" if what == "readings" and silence.exporter == silence.site else "Has"
    summary = (
        f"Its {what} are back, or are no longer awaited."
        if silence.over
        else f"{who} sent no {what} since {since}."
    )
    return Alert(
        id=identifier(silence.site, silence.exporter, "device", status + _OWN[silence.kind], start),
        incident=identifier(silence.site, silence.exporter, "device", "incident" + _OWN[silence.kind], start),
        status=status,
        site=silence.site,
        node=silence.exporter,
        role="device",
        kind=silence.kind,
        score=1.0,
        window_start=iso_time(start),
        window_end=since,
        model=model,
        evidence={"summary": summary, "since": since},
    )
