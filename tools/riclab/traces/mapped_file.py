"""Reads one table by a column map, a block at a time."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

import polars as pl

from ric_schemas.errors import InputError, unknown
from riclab.traces.column_map import SLOT, ColumnMap
from riclab.traces.format import SINR_AS_RSRP_DB
from riclab.traces.lines import LINE, UNIT, squeezed
from riclab.traces.log import RSRP_DBM, RSRQ_DB, SINR_DB, LocalMap, generation, within
from riclab.traces.table import GROUP, ROW, Table, Tally, read_blocks
from riclab.traces.times import UNIT_MS, Clock, Span, Timeline, counted_ms, require_unix_time
from riclab.traces.values import Identities, labels, numbers, quantities

MAX_SLOTS = 100
UNNAMED = -1
"""The code of the one UE, or of the cell, in a table that has no column for it."""
WHO = ("ms", "row", "ue", "cell")
NO_ROWS = pl.DataFrame(schema=dict.fromkeys(WHO, pl.Int64))

_LEVELS = {"rsrp_dbm": ("dBm", RSRP_DBM), "rsrq_db": ("dB", RSRQ_DB), "sinr_db": ("dB", SINR_DB)}


@dataclass
class Context:
    """What the tables of one log share."""

    ues: Identities = field(default_factory=Identities)
    cells: Identities = field(default_factory=Identities)
    clock: Clock = field(default_factory=Clock)
    logged: Span = field(default_factory=Span)
    local_map: LocalMap = field(default_factory=LocalMap)
    lines: int = 0
    """In the tables that have been read. `row` counts on from these."""


class Block(NamedTuple):
    """UEs and cells are codes."""

    rows: pl.DataFrame
    """`WHO`, levels and position. Some may have no cell."""
    listed: pl.DataFrame
    """`WHO`, `slot` and the levels of each neighbour that has a cell and a level, slot by slot."""
    measured: dict[str, pl.Series]
    """For the rows that have a cell."""


class MappedFile:
    def __init__(self, path: Path, columns: ColumnMap, context: Context) -> None:
        self.rows = 0
        """That have a serving cell."""
        self.notes: list[str] = []
        """Known at the end. The first counts rows."""
        self._path, self._columns, self._context = path, columns, context
        self._timeline, self._remarks = Timeline(), Tally()
        self._neighbours_left_out = 0
        self._holds_numbers: dict[str, bool] = {}
        """Of each column that `other_measurements` matches."""

    def blocks(self) -> Iterator[Block]:
        for table in read_blocks(self._path, self._columns.time, _wanted(self._columns)):
            _check(table, self._columns)
            last_line = table.rows[LINE][-1]
            if (rows := self._who(table)).height:
                yield self._block(table, rows)
        self._context.lines += last_line
        if not self.rows:
            raise InputError(f"{self._path}: no row can be used. {table.summary_of(0)}")

        self.notes = [table.summary_of(self.rows), *self._timeline.notes(self._path)]
        if self._neighbours_left_out:
            self.notes.append(f"Neighbour entries left out, having no usable level: {self._neighbours_left_out:,}.")
        self.notes += [f"{kind}: {count}." for kind, count in self._remarks.items()]
        if left_out := [heading for heading, holds in self._holds_numbers.items() if not holds]:
            self.notes.append(f"Columns left out, holding no numbers: {', '.join(left_out)[:300]}.")

    def _who(self, table: Table) -> pl.DataFrame:
        """`WHO` of the rows that have a time and a UE. The others are skipped."""
        columns, context = self._columns, self._context
        ue, cell, level = (
            _found(table, names) for names in (columns.ue, columns.cell, columns.rsrp_dbm or columns.sinr_db)
        )
        has_time = table.padded(columns.time).str.contains(r"^\W*\d|\d:\d")
        table.skip(~has_time.fill_null(False), "without a time")
        table.skip_short_rows([name for name in (columns.time, ue, cell, level) if name])
        if ue:
            ues = context.ues.read(table, ue)
            table.skip(ues.is_null(), "without a UE")
        if table.rows.is_empty():
            return NO_ROWS

        context.logged.add(clock_ms := self._clock_ms(table))
        unnamed = pl.lit(UNNAMED, pl.Int64)
        return table.rows.select(
            ms=clock_ms if ue or columns.rows == "cells" else self._timeline.played_ms(table.rows, clock_ms),
            row=pl.col(LINE) + context.lines,
            ue=ues.drop_nulls() if ue else unnamed,
            cell=context.cells.read(table, cell) if cell else unnamed,
        )

    def _clock_ms(self, table: Table) -> pl.Series:
        name, unit = self._columns.time, self._columns.time_unit
        if not unit:
            return self._context.clock.elapsed_ms(table, name)
        clock_ms = counted_ms(table, name, UNIT_MS[unit], at_the_start=not self.rows)
        if self._columns.unix_time:
            require_unix_time(table, name, clock_ms)
        return clock_ms

    def _block(self, table: Table, rows: pl.DataFrame) -> Block:
        columns = self._columns
        technology = _found(table, columns.technology)
        has_rsrp = labels(table, technology, generation).is_not_null() if technology else None
        own = _levels(table, {key: name for key in _LEVELS if (name := _found(table, getattr(columns, key)))}, has_rsrp)
        rows = _heard(rows.with_columns(**own, **self._position(table)), columns)
        listed = self._listed(table, rows, has_rsrp)

        if "rsrp_dbm" in own:
            unheard = rows["cell"].is_not_null() & rows["rsrp_dbm"].is_null()
            self._remarks.add("Rows without RSRP for the serving cell", table.rows[LINE].filter(unheard))
        table.skip(rows["cell"].is_null(), "without a serving cell")
        self.rows += table.rows.height
        return Block(rows, listed, self._measured(table))

    def _position(self, table: Table) -> dict[str, pl.Series]:
        columns = self._columns
        metres = {"x_m": columns.x_m, "y_m": columns.y_m, "z_m": columns.altitude_m}
        position = {key: quantities(table, name) for key, names in metres.items() if (name := _found(table, names))}
        north, east = _found(table, columns.latitude), _found(table, columns.longitude)
        if north and east:
            degrees = (numbers(table, name, "\N{DEGREE SIGN}") for name in (north, east))
            position |= self._context.local_map.metres(*degrees)
        return position

    def _listed(self, table: Table, rows: pl.DataFrame, has_rsrp: pl.Series | None) -> pl.DataFrame:
        columns = self._columns
        if not (columns.neighbours and (slots := _slots(table, columns.neighbours.cell))):
            return NO_ROWS
        keys = ("rsrp_dbm" if columns.rsrp_dbm else "sinr_db", "rsrq_db")
        names = {key: getattr(columns.neighbours, key) for key in ("cell", *keys)}
        entries = table.stacked([{key: _found(table, names[key], slot) or "" for key in names} for slot in slots])
        has_rsrp = None if has_rsrp is None else has_rsrp.gather(entries.rows[ROW])
        levels = pl.DataFrame(_levels(entries, {key: key for key in keys}, has_rsrp))
        if not (has_level := levels[keys[0]].is_not_null()).all():
            unusable = Table(table.path, entries.rows.filter(~has_level), groups=entries.groups)
            self._neighbours_left_out += Identities().read(unusable, "cell").count()
            entries.rows, levels = entries.rows.filter(has_level), levels.filter(has_level)

        listed = rows.select("ms", "row", "ue")[entries.rows[ROW]]
        listed = listed.with_columns(cell=self._context.cells.read(entries, "cell"), slot=entries.rows[GROUP])
        levels = _heard(levels, columns).select(pl.col("heard_dbm", "rsrq_db").cast(pl.Float32))
        return listed.hstack(levels).drop_nulls("cell")

    def _measured(self, table: Table) -> dict[str, pl.Series]:
        values = {
            name: quantities(table, column) * measurement.scale
            for name, measurement in self._columns.measurements.items()
            if (column := _found(table, measurement.column))
        }
        for heading, name in _other_columns(table, self._columns).items():
            self._holds_numbers[heading] = self._holds_numbers.get(heading) or _holds_numbers(table.padded(heading))
            if self._holds_numbers[heading] and name not in values:
                values[name] = quantities(table, heading)
        return values


def _wanted(columns: ColumnMap) -> re.Pattern[str]:
    if columns.other_measurements:
        return re.compile(".+")
    names = [columns.time, *columns.recognised_by, *(name for _, names in columns.columns() for name in names)]
    return re.compile("|".join(r"\d\d?".join(map(squeezed, name.split(SLOT))) for name in names))


def _found(table: Table, names: Sequence[str], slot: int | None = None) -> str | None:
    """The column's name as the table spells it. A name without a slot's number stands for slot -1."""
    wanted = (name.replace(SLOT, str(slot)) for name in names if slot is None or (SLOT in name) == (slot >= 0))
    return next(filter(None, (table.spellings.get(squeezed(name)) for name in wanted)), None)


def _slots(table: Table, names: Sequence[str]) -> list[int]:
    return [slot for slot in range(-1, MAX_SLOTS) if _found(table, names, slot)]


def _check(table: Table, columns: ColumnMap) -> None:
    required: list[tuple[str, tuple[str, ...]]] = [("recognised_by", (name,)) for name in columns.recognised_by]
    for key, names in required or columns.columns():
        if not (_slots(table, names) if key.startswith("neighbours.") else _found(table, names)):
            raise InputError(f"{table.path}: {key}: {unknown('column', names[0], list(filter(None, table.headings)))}")


def _levels(table: Table, names: Mapping[str, str], has_rsrp: pl.Series | None) -> dict[str, pl.Series]:
    found = {key: within(numbers(table, name, _LEVELS[key][0]), _LEVELS[key][1]) for key, name in names.items()}
    return found if has_rsrp is None else {key: values.set(~has_rsrp, None) for key, values in found.items()}


def _heard(frame: pl.DataFrame, columns: ColumnMap) -> pl.DataFrame:
    """With the level that apps get as RSRP, if there is one."""
    if "sinr_db" in frame and not columns.rsrp_dbm:
        return frame.with_columns(heard_dbm=(pl.col("sinr_db") + SINR_AS_RSRP_DB).clip(*RSRP_DBM))
    return frame.with_columns(heard_dbm="rsrp_dbm") if "rsrp_dbm" in frame else frame


def _other_columns(table: Table, columns: ColumnMap) -> dict[str, str]:
    """The headings that `other_measurements` matches, each with its name without the unit."""
    if not columns.other_measurements:
        return {}
    # A level is a measurement as well, unlike what says whose row it is.
    taken = {_found(table, names) for key, names in [*columns.columns(), ("", [columns.time])] if key not in _LEVELS}
    return {
        heading: name[:150] or key
        for heading, key in table.headings.items()
        if key
        and heading not in taken
        and fnmatch((name := re.sub(f"{UNIT}$", "", heading)).lower(), columns.other_measurements.lower())
    }


def _holds_numbers(column: pl.Series) -> bool:
    pattern = r"^[\s\"']*\W?\d[\d,.'\s]*([eE][+-]?\d+)?[\s\"']*$"
    return any(rows.str.contains(pattern).any() for rows in (column.head(), column))
