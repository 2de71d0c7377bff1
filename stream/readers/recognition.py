"""Chooses the layout of a source from its column names or, with no header, from a row."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..addresses import pack
from ..errors import FlowprismError
from ..flows import EXTRA
from ..settings import Reading
from .codes import LABEL_MEANINGS
from .kinds import why_not_a_flow
from .layout import FIELDS, TIME_FIELDS, UNITS, Binding, Layout, find_column, plain
from .layouts import FLOWPRISM, LAYOUTS
from .tables import RECORDS, TABLES
from .telemetry import TELEMETRY
from .volumes import HIGHEST_RATE

NO_COLUMN = "-"  # in --columns: leave the field unset
_HOW_TO_MAP = "Name them with --columns, for example --columns src_ip=From,dst_ip=To,start=When"
_HOW_TO_MAP_READINGS = "Name them with --columns, for example --columns device=Port,start=When,in_power=Rx"
_ADDRESS_WORDS = re.compile(r"(ip|addr|address)\s*$")
_TIME_WORDS = re.compile(
    r"\b(time|date|datetime|(time)?stamp|epoch|start|begin|first|last|seen|when|ts|utc)\b"
)


def check(reading: Reading) -> None:
    """Refuse settings that could never apply."""
    for option, given, known in (
        ("--columns", reading.columns, FIELDS),
        ("--units", reading.units, (*TIME_FIELDS, "duration")),
        ("--units", reading.units.values(), tuple(UNITS)),
        ("--labels", reading.labels.values(), tuple(LABEL_MEANINGS)),
    ):
        for word in given:
            if word not in known:
                raise FlowprismError(f"{option}: {word!r} is not one of {', '.join(known)}")
    for rate in reading.sampling_rates.values():
        if not re.fullmatch("[0-9]{1,9}", rate) or not 1 <= int(rate) <= HIGHEST_RATE:
            raise FlowprismError(f"--sampling-rates: {rate!r} is not a whole number from 1 to {HIGHEST_RATE}")


def mapped_columns(reading: Reading) -> dict[str, str]:
    return {**reading.columns, **({"site": reading.site_field} if reading.site_field else {})}


def recognise(names: Sequence[str], reading: Reading) -> Binding | None:
    """The layout that explains most of the names. The user's mapping goes over it."""
    layouts = [layout for layout in _layouts(names, reading) if _fits(layout, names, reading)]
    candidates = (_bind(_declared(layout, names, reading), names, reading) for layout in layouts)
    usable = [binding for binding in candidates if _serves(binding, reading)]
    return max(usable, key=lambda binding: (binding.has_addresses, len(binding.columns)), default=None)


def recognise_row(cells: Sequence[str], reading: Reading) -> Binding | None:
    """The layout of a row in a file without a header. Columns are named by their number, from 1."""
    numbers = [str(number) for number in range(1, len(cells) + 1)]
    candidates = [_bind(FLOWPRISM, numbers, reading)]
    for layout in _layouts([], reading):
        names = layout.headerless.split(",")
        fits = layout.headerless and len(names) <= len(cells) and not "".join(cells[len(names) :]).strip()
        if fits and re.search(layout.headerless_row, " ".join(cells)):
            candidates.append(by_position(layout, reading, len(cells)))
    for binding in candidates:
        known = binding.extras or binding.layout.not_flows  # its pattern has matched; addresses may be unset
        ends = [] if known else [binding.columns.get(end) for end in ("src_ip", "dst_ip")]
        if _serves(binding, reading) and all(end and pack(cells[int(end) - 1]) for end in ends):
            return binding
    return None


def by_position(layout: Layout, reading: Reading, width: int = 0) -> Binding:
    """For rows of a layout without their header. The user's mapping may give numbers or the usual names."""
    names = layout.headerless.split(",")
    numbers = [str(number) for number in range(1, max(width, len(names)) + 1)]
    named = _bind(_declared(layout, names, reading), names, Reading()).columns
    by_number = {field: numbers[names.index(name)] for field, name in named.items()}
    mapped = {
        field: numbers[names.index(found)] if (found := find_column(names, name)) else name
        for field, name in mapped_columns(reading).items()
    }
    return _bind(replace(layout, columns=by_number), numbers, Reading(columns=mapped))


def why_skipped(record: Mapping[str, object], reading: Reading) -> str | None:
    """For a record without addresses: the reason to skip it, if a layout knows its kind."""
    for layout in LAYOUTS:
        kind = record.get(layout.columns.get("kind", ""))
        if (
            isinstance(kind, str)
            and _fits(layout, tuple(record), reading)
            and (why := why_not_a_flow(kind, layout))
        ):
            return why
    return None


def _layouts(names: Sequence[str], reading: Reading) -> Sequence[Layout]:
    if reading.extras:
        return (*TABLES, RECORDS)
    # Flows whose addresses go by unknown names must be refused, and not be taken for a table.
    is_table = reading.tables and not any(_ADDRESS_WORDS.search(_words(name)) for name in names)
    return (*LAYOUTS, TELEMETRY, *(TABLES if is_table else ()))


def _declared(layout: Layout, names: Sequence[str], reading: Reading) -> Layout:
    """The layout with the further columns that are wanted."""
    further = {"attack_name": layout.attack_name} if layout.attack_name and reading.attack_names else {}
    own = {
        plain(name): name for name in names if layout.measures and re.fullmatch(layout.measures, plain(name))
    }
    extras = reading.extras or [_words(name).strip().replace(" ", "_") for name in own.values()]
    further |= {EXTRA + name: name for name in extras}
    return replace(layout, columns={**layout.columns, **further}) if further else layout


def _serves(binding: Binding, reading: Reading) -> bool:
    if reading.extras:
        return len(binding.extras) == len(reading.extras)
    is_timed_telemetry = binding.is_telemetry and "start" in binding.columns
    return binding.has_addresses or is_timed_telemetry or bool(binding.extras)


def _words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()


def require_mapped(binding: Binding, reading: Reading) -> None:
    """A column that the user named must exist: leaving it out would quietly change the result."""
    for field, name in mapped_columns(reading).items():
        if name != NO_COLUMN and field not in binding.columns:
            raise FlowprismError(f"there is no column {name!r} for {field}; found {_listed(binding.names)}")


def require_times(binding: Binding, reading: Reading) -> None:
    """For records that gave no time: windows by count would be wrong if a column plainly holds one."""
    if not binding.layout.guards_times or reading.columns.get("start") == NO_COLUMN:
        return
    for name in binding.names:
        if name not in binding.columns.values() and _TIME_WORDS.search(_words(name)):
            raise FlowprismError(
                f"no time was read, but there is a column {name.strip()!r}. Name the one with date and time "
                f"(--columns start=COLUMN), or window by record count (--columns start={NO_COLUMN})"
            )


def why_unrecognised(names: Sequence[str], reading: Reading) -> str:
    """Name the columns that the nearest layout misses."""
    if lacking := [name for name in reading.extras if find_column(names, name) is None]:
        return (
            f"the model, or the first file, is of a table with {len(reading.extras)} columns, and this input "
            f"lacks {len(lacking)} of them: {_listed(lacking)}; found {_listed(names)}"
        )
    if _fits(TELEMETRY, names, reading):
        cause = "these look like optical readings, but lack a time, a device or a measure"
        return f"{cause}; found {_listed(names)}. {_HOW_TO_MAP_READINGS}"
    nearest = max(
        (_bind(layout, names, reading) for layout in LAYOUTS if not layout.json_only),
        key=lambda binding: len(binding.columns),
    )
    layout = nearest.layout
    wanted = {**layout.columns, **reading.columns}
    ends = [end for end in ("src_ip", "dst_ip") if not {end, f"{end}6"} & set(nearest.columns)]
    missing = [wanted[end].split("|")[0] for end in ends]
    if missing:
        cause = f"no column {' or '.join(missing)}, so the records have no addresses"
        cause += "" if reading.tables else ", which a model of hosts needs"
    elif layout.signature:
        group = next(iter(_unmet(layout, names)), layout.signature)
        cause = f"not a known flow layout (the nearest, {layout.name}, has {re.split('[|,]', group)[0]})"
    else:
        cause = f"records with {layout.lacks} are a log of events, which need not be flows"
    return f"{cause}; found {_listed(names)}. {_HOW_TO_MAP}"


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name.strip()[:30]) for name in names[:12]) + (", ..." if len(names) > 12 else "")


def forbidden_key(layout: Layout, reading: Reading) -> str:
    """The key that shows a record not to be in our own layout, unless the user says that it is."""
    return layout.lacks if layout is FLOWPRISM and "src_ip" not in reading.columns else ""


def _unmet(layout: Layout, names: Sequence[str]) -> list[str]:
    return [group for group in layout.signature.split(",") if group and find_column(names, group) is None]


def _fits(layout: Layout, names: Sequence[str], reading: Reading) -> bool:
    if layout is FLOWPRISM and "src_ip" in reading.columns:
        return True
    if layout is TELEMETRY and "device" in reading.columns:
        return True
    return (
        not _unmet(layout, names)
        and (not layout.spelling or layout.spelling in names)
        and (not layout.lacks or find_column(names, layout.lacks) is None)
    )


def _bind(layout: Layout, names: Sequence[str], reading: Reading) -> Binding:
    mapped = mapped_columns(reading)
    found = {field: find_column(names, wanted) for field, wanted in {**layout.columns, **mapped}.items()}
    taken = {found[field] for field in mapped if field != "site"}
    columns = {
        field: name for field, name in found.items() if name and (field in mapped or name not in taken)
    }
    return Binding(layout, columns, names)
