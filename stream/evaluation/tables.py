"""An evaluation's results, for the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Summary = Mapping[str, Any]

QUALITY = {
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "macro_f1": "macro-F1",
    "auroc": "AUROC",
    "average_precision": "avg. prec.",
    "recall_at_k": "recall@K",
}
_OPERATIONS = {
    "episodes_found": "episodes found",
    "seconds_to_first_alert": "median seconds to alert",
    "false_incidents_per_day": "false incidents a day",
}


def lines(summaries: Sequence[Summary]) -> Iterator[str]:
    for level in dict.fromkeys(summary["level"] for summary in summaries):
        own = [summary for summary in summaries if summary["level"] == level]
        first = own[0]
        yield (
            f"{level.title()}s: {first['test_examples']:,.0f} in the test part, {first['test_attacks']:,.0f}"
            f" of them attacks. Mean and standard deviation over {len(first['runs'])} seed(s)."
        )
        yield from _table(own, QUALITY, 3)
        if "episodes" in first:
            yield f"As incidents, against {first['episodes']:,.0f} attack episode(s):"
            yield from _table(own, _OPERATIONS, 1)


def figure(summary: Summary, name: str, digits: int = 3) -> str:
    if summary[name] is None:
        return "-"
    spread = f"{summary['spread'][name]:.{digits}f}"
    return f"{summary[name]:,.{digits}f}±{spread.removeprefix('0') if digits > 1 else spread}"


def _table(summaries: Sequence[Summary], columns: Mapping[str, str], digits: int) -> Iterator[str]:
    rows = [["model", *columns.values()]]
    rows += [
        [summary["model"], *(figure(summary, name, digits) for name in columns)] for summary in summaries
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        yield "  ".join(["", name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
    yield ""
