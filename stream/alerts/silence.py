"""The alert for an exporter that has fallen silent."""

from ..flows import iso_time
from ..windows.exporters import Silence
from .alert import Alert, Status, identifier


def silence_alert(silence: Silence, model: str) -> Alert:
    """Its window is the last one that had the exporter's flows."""
    status: Status = "closed" if silence.over else "open"
    start, since = silence.since - silence.length, iso_time(silence.since)
    summary = (
        "Its flows are back, or are no longer awaited."
        if silence.over
        else f"Has sent no flows since {since}."
    )
    return Alert(
        id=identifier(silence.site, silence.exporter, "device", status, start),
        incident=identifier(silence.site, silence.exporter, "device", "incident", start),
        status=status,
        site=silence.site,
        node=silence.exporter,
        role="device",
        kind="exporter_silent",
        score=1.0,
        window_start=iso_time(start),
        window_end=since,
        model=model,
        evidence={"summary": summary, "since": since},
    )
