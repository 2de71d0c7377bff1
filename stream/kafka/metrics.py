"""The services' Prometheus metrics. Each service has its own; the supervisor serves them together."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

FLOWS = Counter("flowprism_flows", "Flows read from the input topics.")
SKIPPED = Counter("flowprism_skipped", "Sound records that are not flows.", ["reason"])
REJECTED = Counter("flowprism_rejected", "Records that could not be read.", ["reason"])
IRREGULAR = {
    name: Counter(f"flowprism_{name}_flows", meaning, ["site"])
    for name, meaning in {
        "late": "Flows that came after their window had closed, and joined the oldest open one.",
        "early": "Flows dated far ahead of those around them, and scored with those.",
        "repeated": "Flows that were delivered again, and dropped.",
        "hurried": "Flows scored before their window was complete, because too many were held.",
    }.items()
}
LAG = Gauge("flowprism_lag_messages", "Messages that wait to be read.", ["topic", "partition"])
WATERMARK_DELAY = Gauge(
    "flowprism_watermark_delay_seconds", "How far the watermark is behind the clock.", ["site"]
)
HELD = Gauge("flowprism_held_flows", "Flows that wait for their window to close.", ["site"])
_SIZES = [10.0**power for power in range(1, 8)]
WINDOW_FLOWS = Histogram("flowprism_window_flows", "Flows in each window scored.", buckets=_SIZES)
WINDOW_HOSTS = Histogram("flowprism_window_hosts", "Hosts in each window scored.", buckets=_SIZES)
STAGE_SECONDS = Counter("flowprism_stage_seconds", "Time spent working.", ["stage"])
ALERTS = Counter("flowprism_alerts", "Alerts published.", ["status", "kind"])
MODEL = Gauge("flowprism_model_info", "The model in use, and where it runs.", ["model", "device"])
