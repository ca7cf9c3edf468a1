"""Turns any source with levels of several cells into a recording that the simulator can play."""

from pathlib import Path

import numpy as np
import polars as pl

from e2sim.recording import Recording, Track
from ric_schemas import e2ap, rc
from ric_schemas import message_types as mt
from ric_schemas.errors import InputError
from ric_schemas.identifiers import NO_CELL
from ric_schemas.o1 import O1Data
from riclab.traces.format import LOG_ROWS, RECORDED_ORIGINS, SINR_AS_RSRP_DB, Entry, LogRows, Trace
from riclab.traces.log import LEVEL_COLUMNS, PCIS, POSITION, ROW_COLUMNS, UNKNOWN_CELL, Log, shaped

MAX_CELLS = 10_000
MAX_LINKS = 10_000_000
"""Cells times UEs."""
MAX_LEVELS = 12_000_000
MAX_GAP_MS = 30_000

_LEVELS_AT_ONCE = 500_000


def log_of(trace: Trace) -> Log:
    """The levels in a trace's RC measurement reports."""
    pcis: dict[int, int] = {}
    reports: list[tuple[int, rc.MeasurementMessage]] = []
    parts, logged, fixes = [], [], []
    size = converted = 0
    for entry in trace.entries():
        if reports and size - converted > _LEVELS_AT_ONCE and entry.time_ms > reports[-1][0]:
            parts.append(_reported(reports))
            reports, converted = [], size
        kind = entry.message.type
        if kind == mt.RIC_INDICATION and (indication := trace.read(entry, e2ap.Indication)):
            if isinstance(report := indication.message, rc.MeasurementMessage):
                reports.append((entry.time_ms, report))
                size += report.ue_id.size + report.neighbour_cell.size + 10
        elif kind == mt.RIC_E2_SETUP_REQ and (setup := trace.read(entry, e2ap.SetupRequest)):
            pcis |= {cell.id: cell.pci for cell in setup.cells if cell.id != UNKNOWN_CELL}
        elif kind == LOG_ROWS and (rows := trace.read(entry, LogRows)):
            columns = {"ms": rows.time_ms, "ue": rows.ue_id, "key": rows.cell_key}
            measured = {"rsrp_dbm": rows.rsrp_dbm, "sinr_db": rows.sinr_db}
            position_m = dict(zip(POSITION, rows.position_m.T, strict=True))
            logged.append(pl.DataFrame({**columns, **measured, **position_m}, nan_to_null=True))
            size += rows.ue_id.size
        elif kind == mt.RICLAB_O1_DATA and (data := trace.read(entry, O1Data)):
            fixes += _fixes(entry, data)
            size += data.history.position_m.size
        if size > MAX_LEVELS:
            raise InputError(f"{trace.path}: more than {MAX_LEVELS:,} levels, which is too many for a closed loop")

    serving, levels = map(pl.concat, zip(*parts, _reported(reports), strict=True))
    if fixes:
        serving = serving.drop(POSITION).join(
            pl.concat(fixes).unique(["ms", "ue"]), on=["ms", "ue"], how="left", maintain_order="left"
        )
    header = trace.header.model_copy(update={"notes": tuple(trace.notes)})
    return Log(header, shaped(pl.concat(logged) if logged else serving, ROW_COLUMNS), levels, pcis)


def _fixes(entry: Entry, data: O1Data) -> list[pl.DataFrame]:
    history = data.history
    if history.position_m.shape[2] != len(POSITION):
        return []
    time_ms = history.sample_ms.repeat(len(data.ue_id)) + (entry.time_ms - data.end_ms)
    position_m = dict(zip(POSITION, history.position_m.reshape(-1, len(POSITION)).T, strict=True))
    columns = {"ms": time_ms, "ue": np.tile(data.ue_id, len(history.sample_ms)), **position_m}
    return [pl.DataFrame(columns, nan_to_null=True)]


def _reported(reports: list[tuple[int, rc.MeasurementMessage]]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The serving rows and the levels. Several subscriptions may have reported the same ones."""
    if not reports:
        return pl.DataFrame(schema=ROW_COLUMNS), pl.DataFrame(schema=LEVEL_COLUMNS)

    def joined(name: str) -> pl.Series:
        return pl.Series(np.concatenate([getattr(report, name).ravel() for _, report in reports]), nan_to_null=True)

    counts = [len(report.ue_id) for _, report in reports]
    who = pl.DataFrame({"ms": np.repeat([time_ms for time_ms, _ in reports], counts), "ue": joined("ue_id")})
    serving = who.with_columns(cell=joined("serving_cell"), rsrp_dbm=joined("serving_rsrp_dbm"))
    widths = np.repeat([report.neighbour_cell.shape[1] for _, report in reports], counts)
    listed = who[np.arange(who.height).repeat(widths)]
    listed = listed.with_columns(cell=joined("neighbour_cell"), rsrp_dbm=joined("neighbour_rsrp_dbm"))
    levels = pl.concat([listed, serving]).filter(pl.col("rsrp_dbm").is_finite(), pl.col("cell") != NO_CELL)
    levels = levels.unique(["ms", "ue", "cell"], keep="last").sort("ms")
    return shaped(serving.with_columns(key="cell"), ROW_COLUMNS), shaped(levels, LEVEL_COLUMNS)


def recording_of(path: Path, log: Log) -> Recording:
    levels = log.levels.filter(pl.col("cell").is_between(0, UNKNOWN_CELL - 1))
    _require_choice(path, log, levels)
    heard = set(levels["cell"].unique())
    pcis = {cell: pci for cell, pci in log.pcis.items() if cell in heard}
    pcis |= {cell: cell % PCIS for cell in sorted(heard - pcis.keys())}
    ues = levels["ue"].unique().sort()
    if len(pcis) > MAX_CELLS or len(pcis) * len(ues) > MAX_LINKS:
        raise InputError(f"{path}: more than {MAX_CELLS:,} cells, or {MAX_LINKS:,} cells times UEs; split the file")
    rows = log.rows.filter(pl.col("ue").is_in(ues.implode()))
    if log.header.levels_are_sinr:
        rows = rows.with_columns(pl.coalesce("rsrp_dbm", pl.col("sinr_db") + SINR_AS_RSRP_DB))

    # Playback moves from level to level, so an instant when nothing was heard needs one: NaN, of a cell of its own.
    first_ms = levels.group_by("ue").agg(first_ms=pl.col("ms").min())
    silent = rows.join(first_ms, on="ue").filter(pl.col("ms") > pl.col("first_ms")).select("ms", "ue").unique()
    if (silent := silent.join(levels.select("ms", "ue").unique(), on=["ms", "ue"], how="anti")).height:
        levels = pl.concat([levels, silent.with_columns(cell=pl.lit(UNKNOWN_CELL, pl.Int64))], how="diagonal")
        pcis[UNKNOWN_CELL] = 0

    notes = list(log.header.notes)
    played = _played_ms(pl.concat([levels["ms"], rows["ms"]]), levels["ms"][0], notes)
    indices = played, pl.col("ue").replace_strict(ues, pl.int_range(len(ues), eager=True))
    cell = pl.col("cell").replace_strict({cell: index for index, cell in enumerate(pcis)}, return_dtype=pl.Int64)
    levels, rows = levels.with_columns(*indices, cell).sort("ms", "ue", "cell"), rows.with_columns(*indices)
    fixes = rows.drop_nulls(POSITION[:2]).unique(["ms", "ue"], keep="last", maintain_order=True)
    track = Track(fixes["ms"].to_numpy(), fixes["ue"].to_numpy(), fixes.select(POSITION).to_numpy(order="c"))
    return Recording(
        name=log.header.name,
        ues=len(ues),
        cell_ids=np.array(list(pcis), np.int64),
        cell_pcis=np.array(list(pcis.values()), np.int64),
        **{f"level_{name}": levels[name].to_numpy(writable=True) for name in ("ms", "ue", "cell", "rsrp_dbm")},
        **{f"serving_{name}": rows[name].to_numpy(writable=True) for name in ("ms", "ue", "key", "rsrp_dbm")},
        notes=tuple(notes),
        track=track if fixes.height else None,
        has_rsrp=not log.header.levels_are_sinr,
    )


def _require_choice(path: Path, log: Log, levels: pl.DataFrame) -> None:
    if any(part.is_duplicated().any() for part in levels.select("ms", "ue").iter_slices(_LEVELS_AT_ONCE)):
        return
    if log.levels.is_empty():
        lack = "it has no RSRP or SINR measurements of UEs"
        advice = "record an app that subscribes to them" if log.header.origin in RECORDED_ORIGINS else None
    else:
        lack, advice = "it has only the serving cell itself", "record with neighbour logging on"
    raise InputError(
        f"{path}: no identified neighbour cells ({lack}), so a handover has no target to follow; "
        f"{f'{advice}, or ' if advice else ''}use `riclab replay`, which runs in open loop"
    )


def _played_ms(time_ms: pl.Series, start_ms: int, notes: list[str]) -> pl.Expr:
    """`ms`, from the first level and without long pauses."""
    instants = time_ms.unique().sort()
    step_ms = instants.diff().fill_null(0)
    if len(after := instants.filter(step_ms > MAX_GAP_MS)):
        notes.append(
            f"Gaps shortened to {MAX_GAP_MS // 1000} s: {len(after):,} (the first ends at {after[0] / 1000:g} s)."
        )
    played_ms = step_ms.clip(upper_bound=MAX_GAP_MS).cum_sum()
    return pl.col("ms").replace_strict(instants, played_ms - played_ms.filter(instants == start_ms)[0])
