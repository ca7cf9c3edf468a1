"""What the columns of a G-NetTrack Pro log mean."""

import re
from pathlib import Path

import polars as pl

from ric_schemas.errors import InputError
from riclab.traces.drive_test import CELL, MAX_CHANNEL, NO_CHANNEL, assemble
from riclab.traces.format import Header
from riclab.traces.log import (
    LTE,
    MAX_CELL_ID,
    NR,
    PCIS,
    RSRP_DBM,
    RSRQ_DB,
    SINR_DB,
    Log,
    generation,
    local_metres,
    span_ms,
    timeline,
    within,
)
from riclab.traces.table import LINE, Table, located, read_table
from riclab.traces.values import identifiers, labels, numbers, times_ms

NAME = "G-NetTrack Pro"

_COLUMNS = re.compile(
    r"timestamp|latitude|longitude|node|cellid|rawcellid|networktech|networkmode|level|rsrp|qual|rsrq|snr|arfcn|psc"
    r"|n(tech|cellid|cell|arfcn|rxlev|qual)[1-9]\d?"
)
_LISTED = (LINE, "generation", *CELL, "cell_id", "rsrp_dbm", "rsrq_db")
_HAS_RSRP = pl.col("generation").is_not_null()
_SECTORS = 256
"""An E-UTRAN cell identity is the eNodeB's number and then 8 bits (TS 36.413 clause 9.2.1.38)."""


def is_header(names: set[str]) -> bool:
    return "timestamp" in names and bool(names & {"networktech", "networkmode", "operatorname", "rawcellid"})


def read_gnettrack(path: Path) -> Log:
    """docs/recordings.md gives the rules."""
    table = read_table(path, "Timestamp", _COLUMNS)
    # Extracts of a log often have the second name.
    tech, level, quality = (
        second if second in table and first not in table else first
        for first, second in (("NetworkTech", "NetworkMode"), ("Level", "RSRP"), ("Qual", "RSRQ"))
    )
    if missing := [name for name in ("CellID", tech, level) if name not in table]:
        raise InputError(f"{path}: not a full G-NetTrack Pro log: the header lacks {', '.join(missing)}")

    table.skip_short_rows([name for name in ("Timestamp", "Node", "CellID", tech, level, "PSC") if name in table])
    table.skip(~table["Timestamp"].str.contains(r"\d"), "without a time")
    if table.rows.is_empty():
        raise InputError(f"{path}: no row can be used. {table.summary}")

    notes = [table.summary]
    clock_ms = times_ms(table, "Timestamp")
    serving = _serving(table, tech, level, quality).with_columns(ms=timeline(table, clock_ms, notes))
    slots = [slot for slot in range(1, 100) if f"NCell{slot}" in table and f"NRxLev{slot}" in table]
    if slots and "PSC" not in table:
        slots = []
        notes.append("The header lacks PSC, so neighbours cannot be told from the serving cell and are left out.")
    listed = pl.concat([serving.select(_LISTED).clear(), *(_neighbours(table, slot, serving) for slot in slots)])
    if listed.height and (serving["channel"].is_null().all() or listed["channel"].is_null().all()):
        serving, listed = (frame.with_columns(channel=pl.lit(NO_CHANNEL, pl.Int64)) for frame in (serving, listed))
        notes.append("The log lacks channel numbers, so cells are told apart by PCI alone.")

    usable = listed.drop_nulls([*CELL, "rsrp_dbm"])
    if left_out := listed.height - usable.height:
        notes.append(f"Neighbour entries left out, being 2G or 3G or without channel, PCI or RSRP: {left_out:,}.")
    header = Header(name=path.stem, origin=NAME, logged_ms=span_ms(clock_ms))
    return assemble(header, _with_anchor_levels(serving, usable, notes), usable, notes)


def _serving(table: Table, tech: str, level: str, quality: str) -> pl.DataFrame:
    node, sector, raw = (identifiers(table, name, MAX_CELL_ID) for name in ("Node", "CellID", "RAWCELLID"))
    columns = {
        LINE: table.rows[LINE],
        "generation": labels(table, tech, generation),
        "node": node if "Node" in table else raw,
        "sector": sector,
        "raw": raw,
        "channel": identifiers(table, "ARFCN", MAX_CHANNEL),
        "pci": identifiers(table, "PSC", PCIS - 1),
        "level": numbers(table, level, "dBm"),
        "rsrq_db": within(numbers(table, quality, "dB"), RSRQ_DB),
        "sinr_db": within(numbers(table, "SNR", "dB"), SINR_DB),
        **local_metres(*(numbers(table, name, "\N{DEGREE SIGN}") for name in ("Latitude", "Longitude"))),
    }
    from_parts = _cell_id(pl.col("node"), pl.col("sector")) if "Node" in table else None
    shown_id = pl.when(pl.col("raw") > 0).then("raw").otherwise(from_parts)
    return pl.DataFrame(columns).select(
        LINE,
        "generation",
        "x_m",
        "y_m",
        # A 3G scrambling code is no PCI.
        *(pl.when(_HAS_RSRP).then(name) for name in ("channel", "pci", "rsrq_db", "sinr_db")),
        key=pl.col(LINE).min().over("node", "sector").rank("dense").cast(pl.Int64),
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
        "generation": labels(entries, tech, generation) if tech in table else serving["generation"].filter(filled),
        "name": entries[f"NCellid{slot}"],
        "channel": identifiers(entries, f"NARFCN{slot}", MAX_CHANNEL),
        "pci": identifiers(entries, f"NCell{slot}", PCIS - 1),
        "level": numbers(entries, f"NRxLev{slot}", "dBm"),
        "rsrq_db": within(numbers(entries, f"NQual{slot}", "dB"), RSRQ_DB),
    }
    node, sector = (pl.col("name").str.split("-").list.get(part, null_on_oob=True) for part in (0, 1))
    cell_id = _cell_id(node.cast(pl.Int32, strict=False), sector.cast(pl.Int32, strict=False))
    return pl.DataFrame(columns).with_columns(cell_id=cell_id, rsrp_dbm=_rsrp_dbm()).select(_LISTED)


def _with_anchor_levels(serving: pl.DataFrame, listed: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """On non-standalone 5G a row names the LTE anchor, but its level is the NR carrier's.

    The anchor's own level, which is the one to compare with its neighbours, is then in their list.
    """
    lte = listed.filter(pl.col("generation") == LTE).group_by(LINE, *CELL).agg(anchor_dbm=pl.col("rsrp_dbm").max())
    serving = serving.join(lte, on=[LINE, *CELL], how="left", maintain_order="left")
    anchored = (pl.col("generation") == NR) & pl.col("anchor_dbm").is_not_null()
    if len(lines := serving.filter(anchored)[LINE]):
        notes.append(f"5G rows that use the listed RSRP of their LTE anchor in place of Level: {located(lines)}.")
    return serving.with_columns(rsrp_dbm=pl.when(anchored).then("anchor_dbm").otherwise("rsrp_dbm"))


def _rsrp_dbm() -> pl.Expr:
    return pl.when(_HAS_RSRP & pl.col("level").is_between(*RSRP_DBM)).then("level")


def _cell_id(node: pl.Expr, sector: pl.Expr) -> pl.Expr:
    valid = node.is_between(1, MAX_CELL_ID // _SECTORS) & sector.is_between(0, _SECTORS - 1)
    return pl.when(valid).then(node.cast(pl.Int64) * _SECTORS + sector)
