"""What the columns of a G-NetTrack Pro log mean."""

import re
from pathlib import Path

import polars as pl

from e2sim.recording import Recording
from ric_schemas.errors import InputError
from riclab.traces.drive_test import CELL, MAX_CELL_ID, MAX_CHANNEL, MAX_PCI, NO_CHANNEL, RSRP_DBM, assemble, timeline
from riclab.traces.table import LINE, Table, located, read_table
from riclab.traces.values import identifiers, labels, numbers, times_ms

_COLUMNS = re.compile(
    r"timestamp|node|cellid|rawcellid|networktech|networkmode|level|rsrp|arfcn|psc"
    r"|n(tech|cellid|cell|arfcn|rxlev)[1-9]\d?"
)
_LTE, _NR = 4, 5
_HAS_RSRP = pl.col("generation").is_not_null()
_SECTORS = 256
"""An E-UTRAN cell identity is the eNodeB's number and then 8 bits (TS 36.413 clause 9.2.1.38)."""


def read_gnettrack(path: Path) -> Recording:
    """The levels in a log that lists neighbours. docs/recordings.md gives the rules."""
    table = read_table(path, "Timestamp", _COLUMNS)
    # Extracts of a log often have the second name.
    tech = "NetworkMode" if "NetworkMode" in table and "NetworkTech" not in table else "NetworkTech"
    level = "RSRP" if "RSRP" in table and "Level" not in table else "Level"
    _require(table, "CellID", tech, level)
    slots = [slot for slot in range(1, 100) if f"NCell{slot}" in table and f"NRxLev{slot}" in table]
    if not slots:
        raise _open_loop(path, "it has no columns such as NCell1 and NRxLev1")
    _require(table, "PSC")

    table.skip_short_rows([name for name in ("Timestamp", "Node", "CellID", tech, level, "PSC") if name in table])
    table.skip(~table["Timestamp"].str.contains(r"\d"), "without a time")
    if table.rows.is_empty():
        raise InputError(f"{path}: no row can be used. {table.summary}")

    notes = [table.summary]
    serving = _serving(table, tech, level).with_columns(ms=timeline(table, times_ms(table, "Timestamp"), notes))
    listed = pl.concat(_neighbours(table, slot, serving) for slot in slots)
    if serving["channel"].is_null().all() or listed["channel"].is_null().all():
        serving, listed = (frame.with_columns(channel=pl.lit(NO_CHANNEL, pl.Int64)) for frame in (serving, listed))
        notes.append("The log lacks channel numbers, so cells are told apart by PCI alone.")

    usable = listed.drop_nulls([*CELL, "rsrp_dbm"])
    if usable.is_empty():
        raise _open_loop(path, "no row lists one with a PCI and a 4G or 5G level")
    if left_out := listed.height - usable.height:
        notes.append(f"Neighbour entries left out, being 2G or 3G or without channel, PCI or RSRP: {left_out:,}.")
    return assemble(path, _with_anchor_levels(serving, usable, notes), usable, notes)


def _require(table: Table, *names: str) -> None:
    if missing := [name for name in names if name not in table]:
        raise InputError(f"{table.path}: not a full G-NetTrack Pro log: the header lacks {', '.join(missing)}")


def _open_loop(path: Path, evidence: str) -> InputError:
    return InputError(
        f"{path}: the log has no identified neighbour cells ({evidence}), so a handover has no target to follow; "
        "record with neighbour logging on"
    )


def _serving(table: Table, tech: str, level: str) -> pl.DataFrame:
    node, sector, raw = (identifiers(table, name, MAX_CELL_ID) for name in ("Node", "CellID", "RAWCELLID"))
    columns = {
        LINE: table.rows[LINE],
        "generation": labels(table, tech, _generation),
        "node": node if "Node" in table else raw,
        "sector": sector,
        "raw": raw,
        "channel": identifiers(table, "ARFCN", MAX_CHANNEL),
        "pci": identifiers(table, "PSC", MAX_PCI),
        "level": numbers(table, level, "dBm"),
    }
    from_parts = _cell_id(pl.col("node"), pl.col("sector")) if "Node" in table else None
    shown_id = pl.when(pl.col("raw") > 0).then("raw").otherwise(from_parts)
    return pl.DataFrame(columns).select(
        LINE,
        "generation",
        # A 3G scrambling code is no PCI.
        pl.when(_HAS_RSRP).then(pl.col("channel")),
        pl.when(_HAS_RSRP).then(pl.col("pci")),
        key=pl.col(LINE).min().over("node", "sector").cast(pl.Int64),
        cell_id=pl.when(_HAS_RSRP).then(shown_id),
        rsrp_dbm=_rsrp_dbm(),
    )


def _neighbours(table: Table, slot: int, serving: pl.DataFrame) -> pl.DataFrame:
    """The entries in one group of neighbour columns."""
    filled = ((table[f"NCell{slot}"] != "") | (table[f"NRxLev{slot}"] != "")).fill_null(False)
    names = [LINE, *(name for name in table.rows.columns if re.fullmatch(rf"n\D+{slot}", name))]
    entries = Table(table.path, table.rows.select(names).filter(filled))
    tech = f"NTech{slot}"
    columns = {
        LINE: entries.rows[LINE],
        "generation": labels(entries, tech, _generation) if tech in table else serving["generation"].filter(filled),
        "name": entries[f"NCellid{slot}"],
        "channel": identifiers(entries, f"NARFCN{slot}", MAX_CHANNEL),
        "pci": identifiers(entries, f"NCell{slot}", MAX_PCI),
        "level": numbers(entries, f"NRxLev{slot}", "dBm"),
    }
    node, sector = (pl.col("name").str.split("-").list.get(part, null_on_oob=True) for part in (0, 1))
    cell_id = _cell_id(node.cast(pl.Int32, strict=False), sector.cast(pl.Int32, strict=False))
    return pl.DataFrame(columns).select(LINE, "generation", *CELL, cell_id=cell_id, rsrp_dbm=_rsrp_dbm())


def _with_anchor_levels(serving: pl.DataFrame, listed: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """On non-standalone 5G a row names the LTE anchor, but its level is the NR carrier's.

    The anchor's own level, which is the one to compare with its neighbours, is then in their list.
    """
    lte = listed.filter(pl.col("generation") == _LTE).group_by(LINE, *CELL).agg(anchor_dbm=pl.col("rsrp_dbm").max())
    serving = serving.join(lte, on=[LINE, *CELL], how="left", maintain_order="left")
    anchored = (pl.col("generation") == _NR) & pl.col("anchor_dbm").is_not_null()
    if len(lines := serving.filter(anchored)[LINE]):
        notes.append(f"5G rows that use the listed RSRP of their LTE anchor in place of Level: {located(lines)}.")
    return serving.with_columns(rsrp_dbm=pl.when(anchored).then("anchor_dbm").otherwise("rsrp_dbm"))


def _generation(technology: str) -> int | None:
    """None for the technologies whose level is not RSRP."""
    if technology.startswith(("4g", "4.5g", "4,5g", "lte")):
        return _LTE
    return _NR if technology.startswith(("5g", "nr")) else None


def _rsrp_dbm() -> pl.Expr:
    return pl.when(_HAS_RSRP & pl.col("level").is_between(*RSRP_DBM)).then("level")


def _cell_id(node: pl.Expr, sector: pl.Expr) -> pl.Expr:
    valid = node.is_between(1, MAX_CELL_ID // _SECTORS) & sector.is_between(0, _SECTORS - 1)
    return pl.when(valid).then(node.cast(pl.Int64) * _SECTORS + sector)
