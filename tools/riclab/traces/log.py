"""A table's contents, whichever tool wrote it."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from ric_schemas.errors import InputError
from riclab.traces.format import Header
from riclab.traces.table import LINE, Table, located

RSRP_DBM = (-156, -31)
"""The reporting range (TS 38.133 clause 10.1.6), which holds LTE's."""
RSRQ_DB = (-43, 20)
SINR_DB = (-100, 100)

MAX_CELL_ID = 2**36 - 1
UNKNOWN_CELL = MAX_CELL_ID
"""Serves a UE whose cell the table does not name, or that is on 2G or 3G."""
NOBODY = -1
"""The UE of a row on a cell, and the key of a row without a cell."""
PCIS = 1008

JITTER_MS = 2000
"""A clock that steps back by no more than this is waited for."""
RESUME_MS = 1000
_EARTH_RADIUS_M = 6_371_000
LTE, NR = 4, 5

POSITION = ("x_m", "y_m", "z_m")
ROW_COLUMNS = {
    **dict.fromkeys(("ms", "ue", "key", "cell"), pl.Int64),
    **dict.fromkeys(("rsrp_dbm", "sinr_db"), pl.Float32),
    **dict.fromkeys(POSITION, pl.Float64),
}
LEVEL_COLUMNS = {**dict.fromkeys(("ms", "ue", "cell"), pl.Int64), **dict.fromkeys(("rsrp_dbm", "rsrq_db"), pl.Float32)}


@dataclass
class Log:
    """Every frame is sorted by `ms`, which counts from about the first row. Null is unknown."""

    header: Header
    rows: pl.DataFrame
    """`ROW_COLUMNS`, per serving sample. `key` is the network's cell, and `cell` the one that its level belongs to."""
    levels: pl.DataFrame
    """`LEVEL_COLUMNS`, at most one per time, UE and cell."""
    pcis: dict[int, int]
    """Of every cell, in the order first heard."""
    kpm: pl.DataFrame | None = None
    """`#ms`, `#ue`, `#cell` and a column for each measurement."""


def shaped(frame: pl.DataFrame, columns: Mapping[str, type[pl.DataType]]) -> pl.DataFrame:
    """Exactly these columns, null where the frame lacks them."""
    absent = {name: pl.lit(None) for name in columns if name not in frame.columns}
    return frame.with_columns(**absent).select(pl.col(name).cast(dtype) for name, dtype in columns.items())


def merged_levels(serving: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
    """One level per time, UE and cell: that of the last `row`, its own before its list's, and else the strongest."""
    if listed.is_empty():
        # A handover within an instant does not make the old cell a measured neighbour.
        serving = serving.unique(["ms", "ue"], keep="last", maintain_order=True)
    columns = {"row": pl.Int64, **LEVEL_COLUMNS}
    heard = pl.concat(
        shaped(frame, columns).drop_nulls(["cell", "rsrp_dbm"]).with_columns(pl.col("row") * 2 + own)
        for own, frame in enumerate((listed, serving))
    )
    return heard.sort("row", "rsrp_dbm").unique(["ms", "ue", "cell"], keep="last", maintain_order=True).drop("row")


def within(values: pl.Series, limits: tuple[int, int]) -> pl.Series:
    """What lies outside a reporting range is a logger's way to say unknown."""
    return values.set(~values.is_between(*limits), None)


def generation(technology: str) -> int | None:
    """None for the technologies whose level is not RSRP."""
    if technology.startswith(("4g", "4.5g", "4,5g", "lte", "e-utra", "eutra")):
        return LTE
    return NR if technology.startswith(("5g", "nr")) else None


def timeline(table: Table, clock_ms: pl.Series, notes: list[str]) -> pl.Series:
    """When each row of one UE is played: in file order, whatever its clock did."""
    step_ms = clock_ms.diff().fill_null(0)
    back = table.rows[LINE].filter(step_ms < 0)
    if len(back) > max(1, (step_ms > 0).sum() / 3):
        raise InputError(f"{table.path}: rows that go back in time: {located(back)}; sort by time, oldest first")
    if len(back):
        notes.append(f"Steps back of the clock, played in file order: {located(back)}.")
    return step_ms.set(step_ms < -JITTER_MS, RESUME_MS).cum_sum().cum_max()


def local_metres(latitude_deg: pl.Series, longitude_deg: pl.Series) -> dict[str, pl.Series]:
    """East and north of the first fix. Loggers write 0, 0 when they have none."""
    north, east = pl.col("north"), pl.col("east")
    fixed = north.is_between(-90, 90) & east.is_between(-180, 180) & ((north != 0) | (east != 0))
    frame = pl.DataFrame({"north": latitude_deg, "east": longitude_deg}).select(
        pl.when(fixed).then(north), pl.when(fixed).then(east)
    )
    first_north, first_east = north.drop_nulls().first(), east.drop_nulls().first()
    return frame.select(
        x_m=((east - first_east + 180) % 360 - 180).radians() * first_north.radians().cos() * _EARTH_RADIUS_M,
        y_m=(north - first_north).radians() * _EARTH_RADIUS_M,
    ).to_dict()


def span_ms(clock_ms: pl.Series) -> int:
    return int(clock_ms.to_frame().select(pl.first().max() - pl.first().min()).item())
