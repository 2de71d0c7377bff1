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
SUPPRESSED = Counter(
    "flowprism_suppressed", "Flagged hosts, in each window, that the allowlist hid.", ["kind"]
)
HELD_BACK = Counter(
    "flowprism_held_back", "Flagged hosts, in each window, that were past the cap on incidents."
)
RULES = Gauge("flowprism_allowlist_rules", "Rules in force.")
DRIFT = Gauge(
    "flowprism_feature_drift",
    "Standard deviations by which the furthest feature has moved.",
    ["site", "feature"],
)
REFUSED_MODELS = Counter("flowprism_refused_models", "Published models that could not be used.")
MODEL = Gauge("flowprism_model_info", "The model in use, and where it runs.", ["model", "device"])
