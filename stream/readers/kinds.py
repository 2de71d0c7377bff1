"""Tells the records that are sound but are not flows: markers, other events, and traffic that is not IP."""

import re

import polars as pl

from .codes import NOT_IP
from .layout import Layout

TWIN = "netflow_copy_of_a_flow"


def why_not_a_flow(kind: str, layout: Layout) -> str | None:
    reasons = (why for pattern, why in layout.not_flows.items() if re.fullmatch(pattern, kind.strip(), re.I))
    return next(reasons, None)


class Kinds:
    """Of twin kinds only one counts. A file shows which it has; a message cannot, so the first counts."""

    def __init__(self, chosen: str | None, one_file: bool) -> None:
        self._chosen = chosen
        self._first_seen = not one_file

    def reasons(self, raw: dict[str, pl.Series], layout: Layout) -> dict[str, dict[str, str]]:
        """For each field that can tell, its values that mark a record to skip, with the reason."""
        found = {}
        if "kind" in raw and layout.not_flows:
            kinds = raw["kind"].cast(pl.String).drop_nulls().unique().to_list()
            found["kind"] = {kind: why for kind in kinds if (why := why_not_a_flow(kind, layout))}
            found["kind"] |= self._twin(kinds, layout)
        if "protocol" in raw and raw["protocol"].dtype == pl.String:
            names = {name: name.strip().lower() for name in raw["protocol"].drop_nulls().unique()}
            found["protocol"] = {name: word for name, word in names.items() if word in NOT_IP}
        return {field: reasons for field, reasons in found.items() if reasons}

    def _twin(self, kinds: list[str], layout: Layout) -> dict[str, str]:
        if not layout.twin_kinds:
            return {}
        first, second = layout.twin_kinds
        self._first_seen |= first in kinds
        if self._chosen == second:
            return {first: "other_event"}
        return {second: TWIN} if self._chosen or self._first_seen else {}
