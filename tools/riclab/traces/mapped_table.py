"""Reads one table by a column map."""

import re
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import polars as pl

from ric_schemas.errors import InputError, unknown
from riclab.traces.column_map import SLOT, ColumnMap
from riclab.traces.log import RSRP_DBM, RSRQ_DB, SINR_DB, generation, local_metres, span_ms, timeline, within
from riclab.traces.table import LINE, Table, located, read_table, squeezed
from riclab.traces.values import UNIT_MS, counted_ms, identities, labels, numbers, quantities, times_ms

MAX_SLOTS = 100
MAX_MEASUREMENTS = 256
_LEVELS = {"rsrp_dbm": ("dBm", RSRP_DBM), "rsrq_db": ("dB", RSRQ_DB), "sinr_db": ("dB", SINR_DB)}


@dataclass
class MappedTable:
    """In file order. UEs and cells are still text."""

    serving: pl.DataFrame
    """`row`, `ms`, `ue`, `cell`, and the levels and position that the table has."""
    listed: pl.DataFrame
    """The same for each neighbour, without a position."""
    measurements: pl.DataFrame
    """A column for each, and the rows of `serving`."""
    logged_ms: int
    notes: list[str]


def read_mapped(path: Path, columns: ColumnMap) -> MappedTable:
    table = read_table(path, columns.time, _wanted(columns))
    _check(table, columns)
    ue, cell = _found(table, columns.ue), _found(table, columns.cell)
    table.skip(~table[columns.time].str.contains(r"^\W*\d|\d:\d").fill_null(False), "without a time")
    table.skip_short_rows([name for name in (ue, cell, _found(table, columns.rsrp_dbm or columns.sinr_db)) if name])
    if ue:
        table.skip(identities(table, ue).is_null(), "without a UE")
    _require_rows(table)

    notes: list[str] = []
    unit = columns.time_unit
    clock_ms = counted_ms(table, columns.time, UNIT_MS[unit]) if unit else times_ms(table, columns.time)
    rows = table.rows.select(row=pl.col(LINE).cast(pl.Int64)).with_columns(
        ms=clock_ms if ue or columns.rows == "cells" else timeline(table, clock_ms, notes),
        ue=identities(table, ue) if ue else pl.lit("0"),
    )
    technology = _found(table, columns.technology)
    has_rsrp = labels(table, technology, generation).is_not_null() if technology else None

    own = _levels(table, {key: _found(table, getattr(columns, key)) for key in _LEVELS}, has_rsrp)
    serving = rows.with_columns(
        cell=identities(table, cell) if cell else pl.lit(None, pl.String), **own, **_position(table, columns)
    )
    listed = _listed(table, columns, rows, has_rsrp, notes)
    if cell and (sparse := serving["cell"].is_null()).any():
        if "sinr_db" in own:
            # An instant may be spread over several rows.
            shared = pl.col("sinr_db").drop_nulls().last().over("ms", "ue")
            serving = serving.with_columns(pl.coalesce("sinr_db", shared))
        serving = serving.filter(~sparse)
        table.skip(sparse, "without a serving cell")
        _require_rows(table)
    if "rsrp_dbm" in own and len(lines := serving.filter(pl.col("rsrp_dbm").is_null())["row"]):
        notes.append(f"Rows without RSRP for the serving cell: {located(lines)}.")
    measurements = _measurements(table, columns, notes)
    return MappedTable(serving, listed, measurements, span_ms(clock_ms), [table.summary, *notes])


def _wanted(columns: ColumnMap) -> re.Pattern[str]:
    if columns.other_measurements:
        return re.compile(".+")
    names = [columns.time, *columns.recognised_by, *(name for _, names in columns.columns() for name in names)]
    return re.compile("|".join(r"\d\d?".join(map(squeezed, name.split(SLOT))) for name in names))


def _found(table: Table, names: tuple[str, ...], slot: int | None = None) -> str | None:
    """The column's name as the table spells it. A name without a slot's number stands for slot -1."""
    wanted = (name.replace(SLOT, str(slot)) for name in names if slot is None or (SLOT in name) == (slot >= 0))
    return next(filter(None, (table.spellings.get(squeezed(name)) for name in wanted)), None)


def _slots(table: Table, names: tuple[str, ...]) -> list[int]:
    return [slot for slot in range(-1, MAX_SLOTS) if _found(table, names, slot)]


def _check(table: Table, columns: ColumnMap) -> None:
    required: list[tuple[str, tuple[str, ...]]] = [("recognised_by", (name,)) for name in columns.recognised_by]
    for key, names in required or columns.columns():
        if not (_slots(table, names) if key.startswith("neighbours.") else _found(table, names)):
            raise InputError(f"{table.path}: {key}: {unknown('column', names[0], list(filter(None, table.headings)))}")


def _require_rows(table: Table) -> None:
    if table.rows.is_empty():
        raise InputError(f"{table.path}: no row can be used. {table.summary}")


def _levels(table: Table, names: dict[str, str | None], has_rsrp: pl.Series | None) -> dict[str, pl.Series]:
    found = {key: within(numbers(table, name, _LEVELS[key][0]), _LEVELS[key][1]) for key, name in names.items() if name}
    return found if has_rsrp is None else {key: values.set(~has_rsrp, None) for key, values in found.items()}


def _position(table: Table, columns: ColumnMap) -> dict[str, pl.Series]:
    metres = {"x_m": columns.x_m, "y_m": columns.y_m, "z_m": columns.altitude_m}
    position = {key: quantities(table, name) for key, names in metres.items() if (name := _found(table, names))}
    north, east = _found(table, columns.latitude), _found(table, columns.longitude)
    if north and east:
        position |= local_metres(numbers(table, north, "\N{DEGREE SIGN}"), numbers(table, east, "\N{DEGREE SIGN}"))
    return position


def _listed(
    table: Table, columns: ColumnMap, rows: pl.DataFrame, has_rsrp: pl.Series | None, notes: list[str]
) -> pl.DataFrame:
    level = "rsrp_dbm" if columns.rsrp_dbm else "sinr_db"
    slots = [rows.clear().with_columns(cell=pl.lit(None, pl.String), **{level: pl.lit(None, pl.Float64)})]
    if neighbours := columns.neighbours:
        for slot in _slots(table, neighbours.cell):
            names = {key: _found(table, getattr(neighbours, key), slot) for key in (level, "rsrq_db")}
            cell = identities(table, _found(table, neighbours.cell, slot) or "")
            slots.append(rows.with_columns(cell=cell, **_levels(table, names, has_rsrp)).drop_nulls("cell"))
    listed = pl.concat(slots, how="diagonal")
    if left_out := listed[level].null_count():
        notes.append(f"Neighbour entries left out, having no usable level: {left_out:,}.")
    return listed.drop_nulls(level)


def _measurements(table: Table, columns: ColumnMap, notes: list[str]) -> pl.DataFrame:
    values = {
        name: quantities(table, column) * measurement.scale
        for name, measurement in columns.measurements.items()
        if (column := _found(table, measurement.column))
    }
    if columns.other_measurements:
        # A level is a measurement as well, unlike what says whose row it is.
        taken = {_found(table, names) for key, names in columns.columns() if key not in _LEVELS}
        taken.add(_found(table, (columns.time,)))
        left_out = []
        for heading, key in table.headings.items():
            name = re.sub(r"\s*[(\[][^(\[]*[)\]]$", "", heading)
            if key and heading not in taken and fnmatch(name.lower(), columns.other_measurements.lower()):
                if table[heading].str.contains(r"^\W?\d[\d,.'\s]*([eE][+-]?\d+)?$").any():
                    values.setdefault(name[:150] or key, quantities(table, heading))
                else:
                    left_out.append(heading)
        if left_out:
            notes.append(f"Columns left out, holding no numbers: {', '.join(left_out)[:300]}.")
    if len(values) > MAX_MEASUREMENTS:
        raise InputError(f"{table.path}: more than {MAX_MEASUREMENTS} measurements; name those that you need in a map")
    return pl.DataFrame(values)
