"""Recognises a table, or a folder of ns-O-RAN's, and reads it as a log."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from ric_schemas.errors import InputError
from riclab.traces import gnettrack
from riclab.traces.column_map import ColumnMap, load_map, presets
from riclab.traces.format import MAX_TIME_MS, SINR_AS_RSRP_DB, Header
from riclab.traces.log import NOBODY, PCIS, ROW_COLUMNS, RSRP_DBM, UNKNOWN_CELL, Log, merged_levels, shaped
from riclab.traces.mapped_table import MappedTable, read_mapped
from riclab.traces.table import MAX_CHARACTERS, NoRows, first_lines, plain, squeezed

MAX_FILES = 1000
MAX_NAMES = 100_000
"""Of cells, and of UEs."""
_UE_IDS = 2**40
_USE_A_MAP = "say what its columns mean with --columns MAP.toml"


def read_log(path: Path, columns: Path | None = None) -> Log:
    if columns:
        column_map = load_map(columns)
        return _log(path, column_map, [read_mapped(path, column_map)])
    if path.is_dir():
        return _read_ns_o_ran(path)
    lines = first_lines(path)
    for preset in presets().values():
        if not _lacking(preset, lines):
            return _log(path, preset, [read_mapped(path, preset)])
    if any(map(gnettrack.is_header, lines)):
        return gnettrack.read_gnettrack(path)
    for preset in presets().values():
        if len(lacking := _lacking(preset, lines)) == 1:
            raise InputError(f"{path}: it looks like {preset.name}, but has no column {lacking[0]}; {_USE_A_MAP}")
    known = ", ".join(dict.fromkeys([gnettrack.NAME, *(preset.name for preset in presets().values())]))
    raise InputError(f"{path}: not a recording, a capture or a table of a known kind ({known}); {_USE_A_MAP}")


def _lacking(preset: ColumnMap, lines: list[set[str]]) -> list[str]:
    """The columns that the line most like its header does not have."""
    needed = {plain(preset.time): preset.time} | {squeezed(name): name for name in preset.recognised_by}
    return min(([name for key, name in needed.items() if key not in names] for names in lines), key=len)


def _read_ns_o_ran(folder: Path) -> Log:
    """It writes one file per cell and function. The CU-CP's have the levels, and the DU's the counters."""
    paths = sorted(path for path in folder.glob("*-cell-*") if path.is_file())
    if len(paths) > MAX_FILES or sum(path.stat().st_size for path in paths) > MAX_CHARACTERS:
        raise InputError(f"{folder}: more than {MAX_FILES:,} files or {MAX_CHARACTERS / 1e6:g} MB; split the run")
    radio, counters = presets()["ns-o-ran-cu-cp"], presets()["ns-o-ran-du"]
    tables: dict[bool, list[MappedTable]] = {True: [], False: []}
    unread, empty = [], []
    for path in paths:
        lines = first_lines(path)
        if preset := next((each for each in (radio, counters) if not _lacking(each, lines)), None):
            try:
                tables[preset is radio].append(table := read_mapped(path, preset))
                table.notes[:] = [f"{path.name}: {note}" for note in table.notes if not note.endswith("Skipped: none.")]
            except NoRows:
                empty.append(path.name)
        else:
            unread.append(path.name)
    if not (tables[True] or tables[False]):
        raise InputError(f"{folder}: not an ns-O-RAN folder: no cu-cp-cell-N.txt or du-cell-N.txt there has rows")

    counts = [sum(table.serving.height for table in tables[kind]) for kind in (True, False)]
    notes = [f"Rows read: {counts[0]:,} with levels, and {counts[1]:,} with counters."]
    for names, why in (empty, "without rows"), (unread, "not read, such as the LTE anchor's and the CU-UP's"):
        notes += [f"Files {why}: {', '.join(names)[:500]}."] if names else []
    return _log(folder, radio, tables[True] or tables[False], tables[False] if tables[True] else [], notes)


def _log(
    path: Path,
    columns: ColumnMap,
    tables: Sequence[MappedTable],
    counters: Sequence[MappedTable] = (),
    first_notes: Sequence[str] = (),
) -> Log:
    """`counters` add measurements, and no serving rows."""
    every = [*tables, *counters]
    serving = pl.concat((table.serving for table in every), how="diagonal")
    listed = pl.concat((table.listed for table in every), how="diagonal")
    ue_ids, ue_names = _numbered(path, serving["ue"], _UE_IDS)
    cell_ids, cell_names = _numbered(path, pl.concat([serving["cell"], listed["cell"]]), UNKNOWN_CELL)
    start_ms, end_ms = serving.select(first=pl.col("ms").min(), last=pl.col("ms").max()).row(0)
    if end_ms - start_ms >= MAX_TIME_MS:
        raise InputError(f"{path}: its times lie centuries apart; check their unit")

    def identified(frame: pl.DataFrame) -> pl.DataFrame:
        ue = pl.col("ue").replace_strict(ue_ids, return_dtype=pl.Int64)
        return frame.with_columns(
            pl.col("ms") - start_ms,
            ue=pl.lit(NOBODY, pl.Int64) if columns.rows == "cells" else ue,
            cell=pl.col("cell").replace_strict(cell_ids, default=UNKNOWN_CELL, return_dtype=pl.Int64),
        )

    notes = [*first_notes, *(note for table in every for note in table.notes)]
    rows = identified(pl.concat((table.serving for table in tables), how="diagonal"))
    heard, listed = rows, identified(listed).filter(pl.col("ms") >= 0)
    if levels_are_sinr := bool(not columns.rsrp_dbm and "sinr_db" in rows.columns):
        as_rsrp = (pl.col("sinr_db") + SINR_AS_RSRP_DB).clip(*RSRP_DBM)
        heard, listed = rows.with_columns(rsrp_dbm=as_rsrp), listed.with_columns(rsrp_dbm=as_rsrp)
        notes.append(f"The source has SINR and no RSRP. As RSRP, apps get SINR - {-SINR_AS_RSRP_DB} dB.")
    key = pl.when(pl.col("cell") == UNKNOWN_CELL).then(NOBODY).otherwise("cell")
    kpm = [
        identified(table.serving).select(pl.col("ms", "ue", "cell").name.prefix("#")).hstack(table.measurements)
        for table in every
        if table.measurements.width
    ]
    header = Header(
        name=path.stem or path.resolve().name,
        origin=columns.name,
        ue_names=ue_names,
        cell_names=cell_names,
        logged_ms=tables[0].logged_ms if len(every) == 1 else end_ms - start_ms,
        levels_are_sinr=levels_are_sinr,
        notes=tuple(notes),
    )
    return Log(
        header,
        shaped(rows.with_columns(key=key), ROW_COLUMNS).sort("ms", maintain_order=True),
        merged_levels(heard, listed).sort("ms", maintain_order=True),
        {cell: cell % PCIS for cell in cell_ids.values()},
        pl.concat(kpm, how="diagonal").sort("#ms", maintain_order=True) if kpm else None,
    )


def _numbered(path: Path, texts: pl.Series, limit: int) -> tuple[dict[str, int], dict[int, str]]:
    """An id for each text, in the order first seen, and the names of those ids that had to be made up."""
    distinct = texts.drop_nulls().unique(maintain_order=True).to_list()
    if len(distinct) > MAX_NAMES:
        raise InputError(f"{path}: more than {MAX_NAMES:,} different values of {texts.name}; is that the right column?")
    if all(text.isascii() and text.isdigit() and len(text) < 20 and int(text) < limit for text in distinct):
        return {text: int(text) for text in distinct}, {}
    # By name, so that an id does not depend on the order of the rows.
    ids = {text: number for number, text in enumerate(sorted(distinct), start=1)}
    return {text: ids[text] for text in distinct}, {number: text[:200] for text, number in ids.items()}
