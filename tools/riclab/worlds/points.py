"""A file's timed positions, whatever its format, and how they are read from CSV."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from ric_schemas.errors import InputError
from riclab.traces.table import Table
from riclab.traces.times import counted_ms, times_ms
from riclab.worlds.places import Column, Sheet, require_rows

_COLUMNS = {
    "time": Column("time_s time t timestamp datetime seconds timestep_time", "s"),
    "time_ms": Column("time_ms timestamp_ms", "ms"),
    "date": Column("date"),
    "ue": Column("ue_id ue vehicle_id vehicle track_id track device_id device user_id user node_id node id name"),
    "height": Column("height_m height z_m z", "m"),
    "elevation": Column("elevation_m elevation ele altitude_m altitude alt", "m"),
    "kind": Column("mode vehicle_type type"),
}
_UNIX_MS = r"^1\d{12}\b"
"""As seconds, such a time would be 30,000 years from now."""
_SPREADSHEET_DAYS = 36_526, 73_051
"""The years 2000 to 2100."""


@dataclass
class Points:
    """`table` has `#ue`, `#time` in seconds from the file's start, `#x`, `#y`, `#height`, `#elevation` and `#kind`."""

    table: Table
    in_degrees: bool
    has_own_frame: bool = False
    """Whether its metres count from a place that has nothing to do with a generated layout."""
    notes: list[str] = field(default_factory=list)


def read_csv(path: Path) -> Points:
    sheet = Sheet(path, _COLUMNS, needed=["time", "time_ms", "ue"])
    table, key = sheet.table, "time_ms" if "time_ms" in sheet else "time"
    if key not in sheet:
        raise InputError(f"{path}: no column named time, time_s, time_ms or timestamp")
    table.skip(~sheet.text(key).str.contains(r"\d"), "without a time")
    if "ue" in sheet and not (sheet.text("ue") == "").all():
        table.skip(sheet.text("ue") == "", "without a UE")
    require_rows(table)

    ue = sheet.text("ue").fill_null("").str.normalize("NFKC")
    notes = _look_alikes(ue.unique(maintain_order=True))
    time_s = _seconds(sheet, key)
    may_name_points = sheet.names.get("ue", "").lower() in ("id", "name") and len(ue) > 1
    if may_name_points and ue.is_unique().all() and time_s.is_unique().all():
        notes.append(f"The column {sheet.names['ue']} differs in every row, so the rows are taken as one UE's.")
        ue = pl.repeat("", len(ue), eager=True)
    sheet.keep(ue=ue, time=time_s - time_s.min(), kind=sheet.text("kind"))
    sheet.keep(height=sheet.measure("height"), elevation=sheet.measure("elevation"))
    return Points(table, sheet.in_degrees, notes=notes)


def _look_alikes(names: pl.Series) -> list[str]:
    folded = names.str.to_lowercase().str.strip_chars_end(".")
    if not (twins := folded.filter(folded.is_duplicated())).len():
        return []
    first, second = names.filter(folded == twins[0])[:2]
    return [f"The names {first[:60]!r} and {second[:60]!r} are taken as two UEs."]


def _seconds(sheet: Sheet, key: str) -> pl.Series:
    table, text = sheet.table, sheet.text(key)
    if not text.str.contains(r":|[_ ]\d\d\.\d\d\.\d\d").any():
        in_ms = key == "time_ms" or text.str.contains(_UNIX_MS).all()
        time_ms = counted_ms(table, sheet.name(key), 1 if in_ms else 1000)
        barely_moves = text.n_unique() > 1 and (time_ms.sort().diff() < 10).all()
        if barely_moves and (time_ms / 1000).is_between(*_SPREADSHEET_DAYS).all():
            cause = "looks like a spreadsheet's count of days; format the column as a date and time"
            raise table.mistake(sheet.names[key], text.is_not_null(), cause)
        return time_ms / 1000
    if "date" in sheet and text.str.contains(r"^\d\d?:").all():
        table.rows = table.rows.with_columns((sheet.text("date") + " " + text).alias(table.key(sheet.names[key])))
    return times_ms(table, sheet.names[key]) / 1000
