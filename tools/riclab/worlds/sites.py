"""Reads cell sites from a list of cells, or from OpenCelliD's estimates."""

from dataclasses import dataclass

import polars as pl

from e2sim.ran.layout import CELL_BITS
from e2sim.scenario import ListedCell
from ric_schemas.columns import Float64Array
from ric_schemas.errors import InputError, unknown
from riclab.traces.table import LINE, Table
from riclab.traces.values import identifiers
from riclab.worlds.keys import SiteFile
from riclab.worlds.places import ABSENT, Column, Sheet, refuse, require_rows

_COLUMNS = {
    "id": Column("nci eci cell_id cell ci id"),
    "gnb": Column("gnb gnb_id"),
    "azimuth": Column("azimuth azimuth_deg bearing bearing_deg azi", "°"),
    "power": Column("tx_power_dbm tx_power power_dbm power", "dBm"),
    "radio": Column("radio"),
    "mcc": Column("mcc"),
    "mnc": Column("net mnc"),
}
_CELLS_PER_NODE = {"LTE": 2**8, "NR": 2**12}
"""An operator chooses the length of its gNB ids, and 24 bits is the usual one."""
_IDS_PER_SITE = 10


@dataclass
class Sites:
    """`table` has a row per cell: `#x`, `#y`, `#id`, `#gnb`, `#azimuth`, `#power`, and `#site`, which counts from 0."""

    keys: SiteFile
    table: Table
    in_degrees: bool
    notes: list[str]

    @property
    def places(self) -> Float64Array:
        """(sites, 2) in the file's own coordinates."""
        return self.table.rows.unique("#site").sort("#site").select("#x", "#y").to_numpy()

    @property
    def has_azimuths(self) -> bool:
        return not self.table.rows["#azimuth"].has_nulls()

    def cells(self, xy_m: dict[int, list[float]]) -> list[ListedCell]:
        """Those of the sites in `xy_m`, at these positions."""
        rows = self.table.rows.filter(pl.col("#site").is_in(list(xy_m)))
        columns = rows.select(LINE, "#site", "#id", "#gnb", "#azimuth", "#power")
        sectors, cells = self.keys.sectors, []
        for line, site, cell_id, gnb, bearing_deg, power_dbm in columns.iter_rows():
            shared = {"x_m": xy_m[site][0], "y_m": xy_m[site][1], "gnb": gnb, "tx_power_dbm": power_dbm}
            bearings = {cell_id: bearing_deg or 0}
            if bearing_deg is None and sectors > 1:
                bearings = {cell_id * _IDS_PER_SITE + each: 360 * each / sectors for each in range(sectors)}
            for each_id, each_deg in bearings.items():
                values = {"id": each_id, "azimuth_deg": (90 - each_deg) % 360, **shared}
                cells.append(ListedCell.from_user(values, f"{self.table.path}, line {line}"))
        return cells


def read_sites(keys: SiteFile) -> Sites:
    sheet = Sheet(keys.file, _COLUMNS, needed=["id", "azimuth"])
    table = sheet.table
    sheet.keep(azimuth=sheet.measure("azimuth") % 360, power=sheet.measure("power"))
    sheet.keep(id=_whole(sheet, "id", 2**36), gnb=_whole(sheet, "gnb", 2**22))
    for key, reason in ("id", "without a valid id"), ("gnb", "without a valid gNB"), ("azimuth", "without an azimuth"):
        if not (missing := table.rows[f"#{key}"].is_null()).all():
            table.skip(missing, reason)
    require_rows(table)

    is_opencellid = all(key in sheet for key in ("radio", "mcc", "mnc", "id")) and "azimuth" not in sheet
    if keys.operator and not is_opencellid:
        raise InputError(f"{keys.file}: sites.operator needs OpenCelliD's columns radio, mcc, net and cell")
    if keys.sectors > 1 and not table.rows["#azimuth"].has_nulls():
        raise InputError(f"{keys.file}: sites.sectors is for files without azimuths")
    notes = _merge_estimates(sheet, keys.operator) if is_opencellid else _check_list(sheet)
    table.rows = table.rows.with_columns(
        pl.col("#id").fill_null(pl.int_range(pl.len()) + (1 << CELL_BITS)),
        pl.col("#gnb").fill_null(1),
        (pl.struct("#x", "#y").rank("dense") - 1).alias("#site"),
    )
    return Sites(keys, table, sheet.in_degrees, notes)


def _whole(sheet: Sheet, key: str, limit: int) -> pl.Series:
    """Names such as `North 2` are no ids, and give nulls."""
    is_names = sheet.text(key).str.contains(r"^[A-Za-z]").all()
    return identifiers(sheet.table, ABSENT if is_names else sheet.names[key], limit - 1)


def _check_list(sheet: Sheet) -> list[str]:
    table = sheet.table
    has_azimuths = not table.rows["#azimuth"].has_nulls()
    # The model has one carrier, on which a site's second carrier would only be an interferer.
    twins = ~table.rows.select(pl.struct("#x", "#y", "#azimuth").is_first_distinct()).to_series()
    table.skip(twins, f"with the position {'and azimuth ' * has_azimuths}of an earlier cell")
    ids = table.rows["#id"]
    refuse(
        table, ids.is_not_null() & ~ids.is_first_distinct(), "an earlier cell has this id; give each its own, or none"
    )
    return [table.summary, *(["Azimuths are read clockwise from north."] if has_azimuths else [])]


def _merge_estimates(sheet: Sheet, operator: str | None) -> list[str]:
    """OpenCelliD knows where each cell was heard. A base station is put at the median of its cells' places."""
    table = sheet.table
    sheet.keep(radio=sheet.text("radio").str.to_uppercase())
    table.skip(~table.rows["#radio"].is_in(list(_CELLS_PER_NODE)).fill_null(False), "neither LTE nor NR")
    mcc, mnc = (identifiers(table, sheet.names[key], 999).cast(pl.String) for key in ("mcc", "mnc"))
    sheet.keep(operator=mcc + "-" + mnc)
    table.skip(table.rows["#operator"].is_null() | table.rows["#id"].is_null(), "without an operator or a cell")
    require_rows(table)

    counts = table.rows.group_by("#operator").len().sort("len", "#operator", descending=True)
    known = counts["#operator"].to_list()
    chosen = "-".join(str(int(part)) for part in operator.split("-")) if operator else known[0]
    if chosen not in known:
        raise InputError(f"{table.path}: sites.operator: {unknown('operator', chosen, known)}")
    table.skip(table.rows["#operator"] != chosen, f"not of operator {chosen} (see sites.operator)")
    summary, cells = table.summary, table.rows.n_unique(["#radio", "#id"])

    node = pl.col("#id") // pl.col("#radio").replace_strict(_CELLS_PER_NODE)
    nodes = table.rows.group_by("#radio", node.alias("#node")).agg(
        pl.col("#x", "#y").median(), pl.col(LINE, "#id", "#gnb", "#azimuth", "#power").min()
    )
    distinct = nodes.sort(LINE).unique(["#x", "#y"], keep="first", maintain_order=True)
    table.rows = distinct.unique("#id", keep="first", maintain_order=True)
    return [summary, f"They are {cells:,} cells of {nodes.height:,} base stations, each taken as one site."]
