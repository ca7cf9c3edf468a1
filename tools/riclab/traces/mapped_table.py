"""Reads tables by a column map."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatch
from pathlib import Path

import polars as pl

from ric_schemas.errors import InputError, unknown
from riclab.traces.column_map import SLOT, ColumnMap
from riclab.traces.format import PCIS, SINR_AS_RSRP_DB, UNKNOWN_CELL, Header
from riclab.traces.lines import LINE, squeezed
from riclab.traces.log import NOBODY, RSRP_DBM, RSRQ_DB, SINR_DB, LocalMap, Log, Stretches, generation, within
from riclab.traces.spool import Sorter
from riclab.traces.table import ROW, Table, Tally, read_blocks
from riclab.traces.times import UNIT_MS, Clock, Span, Timeline, counted_ms
from riclab.traces.values import Identities, labels, numbers, quantities

MAX_SLOTS = 100
MAX_MEASUREMENTS = 256
_UE_IDS = 2**40
_LEVELS = {"rsrp_dbm": ("dBm", RSRP_DBM), "rsrq_db": ("dB", RSRQ_DB), "sinr_db": ("dB", SINR_DB)}
_UNNAMED = -1
"""The code of the one UE, or of the cell, in a table that has no column for it."""
_WHO = ("ms", "row", "ue", "cell")
_NO_ROWS = pl.DataFrame(schema=dict.fromkeys(_WHO, pl.Int64))


class MappedLog:
    """Gathers one table or several. UEs and cells have codes until all are known."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._sorter = Sorter(path)
        self._ues, self._cells = Identities(), Identities()
        self._measurements: dict[str, int] = {}
        self._clock, self._map = Clock(), LocalMap()
        self._logged, self._played = Span(), Span()
        self._lines_before = 0
        self._lists_neighbours = self._has_unnamed_cell = False

    def read(self, path: Path, columns: ColumnMap, only_counters: bool = False) -> tuple[int, list[str]]:
        """Returns the rows that were used, and notes, the first of which counts rows."""
        file = _File()
        for table in read_blocks(path, columns.time, _wanted(columns)):
            _check(table, columns)
            last_line = table.rows[LINE][-1]
            self._add(table, columns, file, only_counters)
        self._lines_before += last_line
        if not file.rows:
            raise InputError(f"{path}: no row can be used. {table.summary_of(0)}")

        notes = [table.summary_of(file.rows), *file.timeline.notes(path)]
        if file.neighbours_left_out:
            notes.append(f"Neighbour entries left out, having no usable level: {file.neighbours_left_out:,}.")
        notes += [f"{kind}: {count}." for kind, count in file.remarks.items()]
        if left_out := [heading for heading, has_numbers in file.other_columns.items() if not has_numbers]:
            notes.append(f"Columns left out, holding no numbers: {', '.join(left_out)[:300]}.")
        return file.rows, notes

    def finish(self, columns: ColumnMap, notes: list[str]) -> Log:
        """`columns` is the map of the serving rows."""
        ue_ids, ue_names = _numbered(self._ues, _UE_IDS)
        cell_ids, cell_names = _numbered(self._cells, UNKNOWN_CELL)
        self._played.length_ms(self._path)
        identified = (
            pl.col("ms") - self._played.start_ms,
            pl.lit(pl.Series("ue", [*ue_ids, NOBODY if columns.rows == "cells" else 0])).gather(pl.col("ue")),
            pl.lit(pl.Series("cell", [*cell_ids, UNKNOWN_CELL])).gather(pl.col("cell")),
        )
        key = pl.when(pl.col("cell") == UNKNOWN_CELL).then(NOBODY).otherwise("cell")
        stretches = Stretches(self._lists_neighbours)
        for frames in self._sorter:
            rows, listed, kpm = (frame.with_columns(identified) for frame in frames)
            rows, kpm = _without_sparse_rows(_in_order(rows)), _in_order(kpm).drop("row")
            stretches.add(rows.with_columns(key=key), listed, kpm)

        if levels_are_sinr := bool(columns.sinr_db and not columns.rsrp_dbm):
            notes = [*notes, f"The source has SINR and no RSRP. As RSRP, apps get SINR - {-SINR_AS_RSRP_DB} dB."]
        header = Header(
            name=self._path.stem or self._path.resolve().name,
            origin=columns.name,
            ue_names=ue_names,
            cell_names=cell_names,
            logged_ms=self._logged.length_ms(self._path),
            levels_are_sinr=levels_are_sinr,
            notes=tuple(notes),
        )
        pcis = {cell: cell % PCIS for cell in cell_ids} | ({UNKNOWN_CELL: 0} if self._has_unnamed_cell else {})
        return Log(header, pcis, stretches, tuple(self._measurements), columns.rows == "cells")

    def _add(self, table: Table, columns: ColumnMap, file: "_File", only_counters: bool) -> None:
        rows = self._rows(table, columns, file)
        if rows.is_empty():
            return
        technology = _found(table, columns.technology)
        has_rsrp = labels(table, technology, generation).is_not_null() if technology else None
        own = _levels(table, {key: name for key in _LEVELS if (name := _found(table, getattr(columns, key)))}, has_rsrp)
        rows = _heard(rows.with_columns(**own, **self._position(table, columns)), columns)
        listed = self._listed(table, columns, rows, has_rsrp, file)

        table.skip(rows["cell"].is_null(), "without a serving cell")
        serving = rows.drop_nulls("cell")
        file.rows += serving.height
        self._played.add(serving["ms"])
        if "rsrp_dbm" in own:
            file.remarks.add(
                "Rows without RSRP for the serving cell", table.rows[LINE].filter(serving["rsrp_dbm"].is_null())
            )
        values = self._measured(table, columns, file)
        kpm = serving.select(_WHO).with_columns(**values) if values else _NO_ROWS
        if values or not only_counters:
            self._sorter.add(_NO_ROWS if only_counters else rows, listed, kpm)

    def _rows(self, table: Table, columns: ColumnMap, file: "_File") -> pl.DataFrame:
        """`_WHO` of the rows that have a time and a UE. The others are skipped."""
        ue, cell = _found(table, columns.ue), _found(table, columns.cell)
        has_time = table.padded(columns.time).str.contains(r"^\W*\d|\d:\d")
        table.skip(~has_time.fill_null(False), "without a time")
        table.skip_short_rows([name for name in (ue, cell, _found(table, columns.rsrp_dbm or columns.sinr_db)) if name])
        unnamed = pl.lit(_UNNAMED, pl.Int64)
        if ue:
            ues = self._ues.read(table, ue)
            table.skip(ues.is_null(), "without a UE")
        if table.rows.is_empty():
            return _NO_ROWS

        if columns.time_unit:
            clock_ms = counted_ms(table, columns.time, UNIT_MS[columns.time_unit], at_the_start=not file.rows)
        else:
            clock_ms = self._clock.elapsed_ms(table, columns.time)
        self._logged.add(clock_ms)
        self._has_unnamed_cell |= not cell
        return table.rows.select(
            ms=clock_ms if ue or columns.rows == "cells" else file.timeline.played_ms(table.rows, clock_ms),
            row=pl.col(LINE) + self._lines_before,
            ue=ues.drop_nulls() if ue else unnamed,
            cell=self._cells.read(table, cell) if cell else unnamed,
        )

    def _position(self, table: Table, columns: ColumnMap) -> dict[str, pl.Series]:
        metres = {"x_m": columns.x_m, "y_m": columns.y_m, "z_m": columns.altitude_m}
        position = {key: quantities(table, name) for key, names in metres.items() if (name := _found(table, names))}
        north, east = _found(table, columns.latitude), _found(table, columns.longitude)
        if north and east:
            position |= self._map.metres(*(numbers(table, name, "\N{DEGREE SIGN}") for name in (north, east)))
        return position

    def _listed(
        self, table: Table, columns: ColumnMap, rows: pl.DataFrame, has_rsrp: pl.Series | None, file: "_File"
    ) -> pl.DataFrame:
        """A row for each neighbour that has a cell and a level."""
        if not (columns.neighbours and (slots := _slots(table, columns.neighbours.cell))):
            return _NO_ROWS
        keys = ("rsrp_dbm" if columns.rsrp_dbm else "sinr_db", "rsrq_db")
        names = {key: getattr(columns.neighbours, key) for key in ("cell", *keys)}
        entries = table.stacked([{key: _found(table, names[key], slot) or "" for key in names} for slot in slots])
        at = entries.rows[ROW]
        levels = _levels(entries, {key: key for key in keys}, None if has_rsrp is None else has_rsrp.gather(at))
        has_level = levels[keys[0]].is_not_null()
        unusable = Table(table.path, entries.rows.filter(~has_level), groups=entries.groups)
        file.neighbours_left_out += Identities().read(unusable, "cell").count() if unusable.rows.height else 0

        entries.rows = entries.rows.filter(has_level)
        listed = _heard(pl.DataFrame(levels).filter(has_level), columns).select(
            pl.col("heard_dbm", "rsrq_db").cast(pl.Float32)
        )
        listed = rows.select("ms", "row", "ue")[entries.rows[ROW]].hstack(listed)
        listed = listed.with_columns(cell=self._cells.read(entries, "cell")).drop_nulls("cell")
        self._lists_neighbours |= not listed.is_empty()
        return listed

    def _measured(self, table: Table, columns: ColumnMap, file: "_File") -> dict[str, pl.Series]:
        """By the number of their name, which may be any text."""
        values = {
            name: quantities(table, column) * measurement.scale
            for name, measurement in columns.measurements.items()
            if (column := _found(table, measurement.column))
        }
        for heading, name in _other_columns(table, columns).items():
            file.other_columns[heading] = file.other_columns.get(heading) or _holds_numbers(table.padded(heading))
            if file.other_columns[heading] and name not in values:
                values[name] = quantities(table, heading)
        known = self._measurements
        numbered = {str(known.setdefault(name, len(known))): column for name, column in values.items()}
        if len(known) > MAX_MEASUREMENTS:
            raise InputError(
                f"{table.path}: more than {MAX_MEASUREMENTS} measurements; name those that you need in a map"
            )
        return numbered


class _File:
    """What has been found in one file so far."""

    def __init__(self) -> None:
        self.rows = self.neighbours_left_out = 0
        self.timeline = Timeline()
        self.remarks = Tally()
        self.other_columns: dict[str, bool] = {}
        """Whether each holds numbers."""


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
        and fnmatch((name := re.sub(r"\s*[(\[][^(\[]*[)\]]$", "", heading)).lower(), columns.other_measurements.lower())
    }


def _holds_numbers(column: pl.Series) -> bool:
    pattern = r"^[\s\"']*\W?\d[\d,.'\s]*([eE][+-]?\d+)?[\s\"']*$"
    return any(rows.str.contains(pattern).any() for rows in (column.head(), column))


def _in_order(frame: pl.DataFrame) -> pl.DataFrame:
    return frame if frame["ms"].is_sorted() and frame["row"].is_sorted() else frame.sort("ms", "row")


def _without_sparse_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """An instant may be spread over several rows. Those without a serving cell give it their SINR."""
    if "sinr_db" in rows and rows["cell"].has_nulls():
        shared = rows.drop_nulls("sinr_db").unique(["ms", "ue"], keep="last").select("ms", "ue", shared_db="sinr_db")
        rows = rows.drop_nulls("cell").join(shared, on=["ms", "ue"], how="left", maintain_order="left")
        return rows.with_columns(pl.coalesce("sinr_db", "shared_db"))
    return rows.drop_nulls("cell")


def _numbered(identities: Identities, limit: int) -> tuple[list[int], dict[int, str]]:
    """The id of each code, and the names of those ids that had to be made up."""
    texts = list(identities.codes)
    if all(text.isascii() and text.isdigit() and len(text) < 20 and int(text) < limit for text in texts):
        return list(map(int, texts)), {}
    # By name, so that an id does not depend on the order of the rows.
    ids = {text: number for number, text in enumerate(sorted(texts), start=1)}
    return [ids[text] for text in texts], {number: text[:200] for text, number in ids.items()}
