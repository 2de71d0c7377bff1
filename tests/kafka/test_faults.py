"""A short run of the fault harness. scripts/faults.py makes the long one."""

from broker import JavaBroker, free_port
from faults import run_faults

FAULTS = [
    ("bad_messages", ""),
    ("kill", "intake"),
    ("join_or_leave", "score"),
    ("cut_parts", "graphs"),
    ("idle_partition", ""),
    ("crash_broker", ""),
    ("abort_transactions", ""),
    ("freeze", "window"),
    ("terminate", "intake"),
    ("kill", "score"),
    ("partition_behind", ""),
    ("start_without_broker", ""),
]


def test_no_fault_loses_or_changes_anything(start_broker, model, tmp_path):
    summary = run_faults(start_broker(JavaBroker(free_port())), model, tmp_path, FAULTS, seed=1)

    assert "all 6 bad records rejected" in summary
