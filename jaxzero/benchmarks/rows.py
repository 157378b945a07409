"""The rows that a benchmark reports, and their conversion to JSON fields and to text."""

import math
from typing import NamedTuple

Fields = dict[str, object]
"""A row as one JSON object."""


class Row(NamedTuple):
    """A measurement of jaxzero's speed, together with that of a baseline."""

    bench: str
    case: int | str
    ours: float
    baseline: float
    unit: str
    ratio: float
    """How many times faster ours is, unless its benchmark says otherwise."""
    notes: dict[str, float] | None = None


class Figure(NamedTuple):
    """A result with no baseline. If it has a limit, it is a check that passes or fails."""

    bench: str
    case: str
    ours: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None
    notes: dict[str, float] | None = None


def fields_of(row: Row | Figure) -> Fields:
    """Returns the fields of `row` and its notes, with a `status` of measured, passed or failed."""
    fields = {name: value for name, value in row._asdict().items() if value is not None}
    notes = fields.pop("notes", {})
    if not math.isfinite(row.ours):
        reason = f"the {row.unit} is {row.ours}"
        return {"bench": row.bench, "case": row.case, "status": "failed", "reason": reason}
    status = "measured"
    if fields.keys() & {"at_least", "at_most"}:
        within = fields.get("at_least", -math.inf) <= row.ours <= fields.get("at_most", math.inf)
        status = "passed" if within else "failed"
    return fields | notes | {"status": status}


def as_text(fields: Fields) -> str:
    """Formats a row as one line of text. Its fields must include a `device`."""
    rest = dict(fields)
    name = " ".join(str(part) for part in (rest.pop("bench"), rest.pop("case")) if part)
    device, status = rest.pop("device"), rest.pop("status")
    sizes = ", at a small size" if rest.pop("sizes", None) == "small" else ""
    if "reason" in rest:
        result = rest.pop("reason")
    elif "baseline" in rest:
        ours, unit, baseline, ratio = map(rest.pop, ("ours", "unit", "baseline", "ratio"))
        result = f"{ours:,.1f} {unit} against {baseline:,.1f}, {ratio:.2f}x"
    else:
        result = f"{rest.pop('unit')} {rest.pop('ours'):.4g}"
    verdict = "" if status == "measured" else f"{status}: "
    notes = "".join(f"; {note} {_format_number(value)}" for note, value in rest.items())
    return f"{name} on {device}{sizes}: {verdict}{result}{notes}"


def _format_number(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.4g}"
