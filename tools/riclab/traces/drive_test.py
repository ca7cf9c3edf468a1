"""Turns one phone's serving rows and neighbour lists into a recording, whichever tool logged them."""

from pathlib import Path

import numpy as np
import polars as pl

from e2sim.recording import Recording
from ric_schemas.errors import InputError
from riclab.traces.table import LINE, Table, located

RSRP_DBM = (-156, -31)
"""The reporting range (TS 38.133 clause 10.1.6), which holds LTE's."""
MAX_CELL_ID = 2**36 - 1
MAX_PCI = 1007
MAX_CHANNEL = 3_279_165
"""The highest NR-ARFCN (TS 38.331), which is above every EARFCN."""
NO_CHANNEL = 0

MAX_CELLS = 10_000
MAX_GAP_MS = 30_000
JITTER_MS = 2000
"""A clock that steps back by no more than this is waited for."""
RESUME_MS = 1000

CELL = ("channel", "pci")
"""The columns that tell cells apart."""
_MADE_UP_IDS = 0xF << 32
"""Leaves 22 bits for the channel and 10 for the PCI."""


def timeline(table: Table, clock_ms: pl.Series, notes: list[str]) -> pl.Series:
    """When each row is played: in file order, whatever the phone's clock did, and without long pauses."""
    step_ms = clock_ms.diff().fill_null(0)
    lines = table.rows[LINE]
    back, paused = lines.filter(step_ms < 0), lines.filter(step_ms > MAX_GAP_MS)
    if len(back) > max(1, (step_ms > 0).sum() / 3):
        raise InputError(f"{table.path}: rows that go back in time: {located(back)}; sort by time, oldest first")
    if len(back):
        notes.append(f"Steps back of the clock, played in file order: {located(back)}.")
    if len(paused):
        notes.append(f"Gaps shortened to {MAX_GAP_MS // 1000} s: {located(paused)}.")
    return step_ms.set(step_ms < -JITTER_MS, RESUME_MS).clip(upper_bound=MAX_GAP_MS).cum_sum().cum_max()


def assemble(path: Path, serving: pl.DataFrame, listed: pl.DataFrame, notes: list[str]) -> Recording:
    """A cell is a channel and a PCI, as it is to the phone.

    Both frames have `LINE`, `channel`, `pci`, `cell_id` and `rsrp_dbm`, null where unknown. `serving` has a row per
    sample, with its `ms` and the network's `key` for its cell. `listed` has a row per neighbour, in the listed order.
    """
    serving = _reconciled(serving, notes)
    columns = [LINE, *CELL, "rsrp_dbm"]
    heard = pl.concat([serving.select(columns).drop_nulls(), listed.select(columns)]).sort(LINE, maintain_order=True)
    cells = _cells(heard, serving, listed)
    if cells.height > MAX_CELLS:
        raise InputError(f"{path}: more than {MAX_CELLS:,} cells; split the file")
    if cells.height < 2:
        raise InputError(f"{path}: the log has no identified neighbour cells, only the serving cell itself")

    # A row's own level for its serving cell comes before the list's, and the strongest of duplicates before the rest.
    listed = listed.group_by(LINE, *CELL).agg(pl.col("rsrp_dbm").max())
    serving = serving.join(listed, on=[LINE, *CELL], how="left", maintain_order="left")
    serving = serving.with_columns(pl.coalesce("rsrp_dbm", "rsrp_dbm_right"))
    if len(lines := serving.filter(pl.col("rsrp_dbm").is_null())[LINE]):
        notes.append(f"Rows without RSRP for the serving cell, such as those on 2G or 3G: {located(lines)}.")
    levels = (
        pl.concat([listed.select(columns), serving.select(columns).drop_nulls()])
        .join(serving.select(LINE, "ms"), on=LINE, maintain_order="left")
        .join(cells, on=CELL, maintain_order="left")
        .sort(LINE, maintain_order=True)
        .unique(["ms", "cell"], keep="last")
        .select("ms", "cell", "rsrp_dbm")
    )
    start_ms = levels.select(pl.col("ms").min()).item()

    # Playback moves from level to level, so an instant when nothing was heard needs one: NaN, of a cell of its own.
    silent = serving.select("ms").unique().filter(pl.col("ms") > start_ms).join(levels, on="ms", how="anti")
    if silent.height:
        levels = pl.concat([levels, silent.with_columns(cell=pl.lit(cells.height, pl.Int64))], how="diagonal")
        spare_id = min(set(range(cells.height + 1)) - set(cells["cell_id"]))
        cells = pl.concat([cells, pl.DataFrame({"cell_id": [spare_id], "pci": [0]})], how="diagonal")
    levels = levels.sort("ms", "cell")

    return Recording(
        name=path.stem,
        ues=1,
        cell_ids=cells["cell_id"].to_numpy(writable=True),
        cell_pcis=cells["pci"].to_numpy(writable=True),
        level_ms=levels["ms"].to_numpy() - start_ms,
        level_ue=np.zeros(levels.height, np.int64),
        level_cell=levels["cell"].to_numpy(writable=True),
        level_rsrp_dbm=levels["rsrp_dbm"].to_numpy().astype(np.float32),
        serving_ms=serving["ms"].to_numpy() - start_ms,
        serving_ue=np.zeros(serving.height, np.int64),
        serving_key=serving["key"].to_numpy(writable=True),
        serving_rsrp_dbm=serving["rsrp_dbm"].to_numpy().astype(np.float32),
        notes=tuple(notes),
    )


def _reconciled(serving: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Settle the rows whose key and whose channel and PCI do not name the same cell.

    A phone may update one before the other at a handover. Such a row's level could be either cell's, so it is dropped.
    """
    usual = (
        serving.drop_nulls(CELL)
        .group_by("key", *CELL, maintain_order=True)
        .len()
        # In a tie, the channel and PCI that other keys also show are the ones left over from a handover.
        .sort("len", pl.col("len").sum().over(CELL), descending=[True, False], maintain_order=True)
        .unique("key", keep="first")
        .select("key", usual_channel="channel", usual_pci="pci")
    )
    taken = usual.select(channel="usual_channel", pci="usual_pci", taken=pl.lit(True)).unique()
    identified = pl.col("cell_id").is_not_null()
    serving = (
        serving.join(usual, on="key", how="left", maintain_order="left")
        .with_columns(pl.coalesce(name, pl.when(identified).then(f"usual_{name}")) for name in CELL)
        .join(taken, on=CELL, how="left", maintain_order="left")
    )
    unusual = (pl.col("channel") != pl.col("usual_channel")) | (pl.col("pci") != pl.col("usual_pci"))
    torn = identified & unusual & pl.col("taken")
    if len(lines := serving.filter(torn)[LINE]):
        notes.append(f"Rows with another cell's channel and PCI, whose serving level is not used: {located(lines)}.")
    return serving.select(
        LINE,
        "ms",
        "key",
        "cell_id",
        *(pl.when(torn).then(f"usual_{name}").otherwise(name).alias(name) for name in CELL),
        rsrp_dbm=pl.when(torn).then(None).otherwise("rsrp_dbm"),
    )


def _cells(heard: pl.DataFrame, serving: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
    """The cells in the order first heard, each with the identity that it showed most, or else a made-up one."""
    made_up = _MADE_UP_IDS + pl.col("channel") * 2**10 + pl.col("pci")
    cells = heard.select(CELL).unique(maintain_order=True).with_columns(made_up=made_up)
    shown = (
        pl.concat(
            frame.drop_nulls([*CELL, "cell_id"])
            .group_by(*CELL, "cell_id", maintain_order=True)
            .len()
            .sort("len", descending=True, maintain_order=True)
            for frame in (serving, listed)
        )
        .join(cells, left_on="cell_id", right_on="made_up", how="anti", maintain_order="left")
        .unique(CELL, keep="first", maintain_order=True)
        .unique("cell_id", keep="first")
    )
    return cells.join(shown, on=CELL, how="left", maintain_order="left").select(
        *CELL, cell=pl.int_range(pl.len()), cell_id=pl.coalesce("cell_id", "made_up")
    )
