"""Works out which cells a phone's serving rows and neighbour lists speak of."""

import polars as pl

from riclab.traces.format import Header
from riclab.traces.log import PCIS, ROW_COLUMNS, UNKNOWN_CELL, Log, merged_levels, shaped
from riclab.traces.table import LINE, located

MAX_CHANNEL = 3_279_165
"""The highest NR-ARFCN (TS 38.331), which is above every EARFCN."""
NO_CHANNEL = 0

CELL = ("channel", "pci")
"""The columns that tell cells apart."""
_MADE_UP_IDS = 0xF << 32
"""Leaves 22 bits for the channel and 10 for the PCI."""


def assemble(header: Header, serving: pl.DataFrame, listed: pl.DataFrame, notes: list[str]) -> Log:
    """A cell is a channel and a PCI, as it is to the phone. Without neighbours, it is the identity that its row shows.

    Both frames have `LINE`, `channel`, `pci`, `cell_id` and levels, null where unknown. `serving` has a row per sample,
    with its `ms` and the network's `key` for its cell. `listed` has a row per neighbour, in the listed order.
    """
    if listed.is_empty():
        serving = serving.with_columns(cell=pl.coalesce("cell_id", _made_up_id(), UNKNOWN_CELL))
        cells = serving.filter(pl.col("cell") != UNKNOWN_CELL).unique("cell", keep="first", maintain_order=True)
    else:
        serving = _with_listed_levels(_reconciled(serving, notes), listed)
        columns = [LINE, *CELL, "rsrp_dbm"]
        heard = pl.concat([serving.select(columns).drop_nulls(), listed.select(columns)])
        cells = _cells(heard.sort(LINE, maintain_order=True), serving, listed)
        serving = serving.join(cells, on=CELL, how="left", maintain_order="left")
        listed = listed.join(cells, on=CELL).join(serving.select(LINE, "ms"), on=LINE)
    if len(lines := serving.filter(pl.col("rsrp_dbm").is_null())[LINE]):
        notes.append(f"Rows without RSRP for the serving cell, such as those on 2G or 3G: {located(lines)}.")

    serving, listed = (frame.with_columns(row=LINE, ue=0) for frame in (serving, listed))
    serving = serving.with_columns(pl.col("cell").fill_null(UNKNOWN_CELL))
    return Log(
        header.model_copy(update={"notes": tuple(notes)}),
        shaped(serving, ROW_COLUMNS),
        merged_levels(serving, listed),
        dict(cells.select("cell", pl.coalesce("pci", pl.col("cell") % PCIS)).rows()),
    )


def _with_listed_levels(serving: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
    """A row without a level of its own may list its serving cell."""
    strongest = listed.group_by(LINE, *CELL).agg(listed_dbm=pl.col("rsrp_dbm").max())
    serving = serving.join(strongest, on=[LINE, *CELL], how="left", maintain_order="left")
    return serving.with_columns(pl.coalesce("rsrp_dbm", "listed_dbm"))


def _made_up_id() -> pl.Expr:
    return _MADE_UP_IDS + pl.col("channel") * 2**10 + pl.col("pci")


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
    return serving.with_columns(
        *(pl.when(torn).then(f"usual_{name}").otherwise(name).alias(name) for name in CELL),
        rsrp_dbm=pl.when(torn).then(None).otherwise("rsrp_dbm"),
    )


def _cells(heard: pl.DataFrame, serving: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
    """The cells in the order first heard, each with the identity that it showed most, or else a made-up one."""
    cells = heard.select(CELL).unique(maintain_order=True).with_columns(made_up=_made_up_id())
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
        *CELL, cell=pl.coalesce("cell_id", "made_up")
    )
