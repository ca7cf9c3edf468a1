"""Where the cells stand, and the area that UEs move in."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import numpy as np

from e2sim.ran.map_file import read_map
from e2sim.scenario import CARRIERS, CellSettings, ChannelModel, Layout, ListedCell, Pattern, PowerClass, Scenario
from ric_schemas.columns import Float64Array, Int64Array
from ric_schemas.errors import InputError

SAME_SITE_M = 1.0
CELL_BITS = 14
"""A generated cell identity is a 22-bit gNB id and 14 bits that number the gNB's cells."""


@dataclass(frozen=True)
class Cells:
    """Arrays of shape (cells,). Everything inside the RAN names a cell by its index here."""

    id: Int64Array
    pci: Int64Array
    gnb: Int64Array
    carrier_ghz: Float64Array | None = None
    """None if the source does not know them. The cells are then taken to be as `[radio]` says."""
    bandwidth_mhz: Int64Array | None = None
    power_class: tuple[PowerClass, ...] | None = None


@dataclass(frozen=True)
class Area:
    """A ring around `centre_m`; a disc when `inner_m` is 0. `half_sides_m` cuts it down to a rectangle."""

    inner_m: float
    outer_m: float
    centre_m: tuple[float, float] = (0.0, 0.0)
    half_sides_m: tuple[float, float] | None = None

    @property
    def width_m(self) -> float:
        """From the inner edge, or the centre, to the nearest outer edge."""
        return min(self.half_sides_m) if self.half_sides_m else self.outer_m - self.inner_m

    def clearance_m(self, x: float, y: float) -> float:
        """How far inside the outer edge a point is."""
        east_m = abs(x - self.centre_m[0])
        north_m = abs(y - self.centre_m[1])
        if self.half_sides_m:
            return min(self.half_sides_m[0] - east_m, self.half_sides_m[1] - north_m)
        return self.outer_m - math.hypot(east_m, north_m)

    def random_point(self, rng: Random) -> tuple[float, float]:
        if self.half_sides_m:
            x, y = (rng.uniform(-half_m, half_m) for half_m in self.half_sides_m)
        else:
            radius = math.sqrt(rng.uniform(self.inner_m**2, self.outer_m**2))
            angle = rng.uniform(0, math.tau)
            x = radius * math.cos(angle)
            y = radius * math.sin(angle)
        return self.centre_m[0] + x, self.centre_m[1] + y

    def contains_path(self, x: float, y: float, dx: float, dy: float) -> bool:
        """Whether the straight path from (x, y) by (dx, dy) ends inside, and keeps out of the hole."""
        x -= self.centre_m[0]
        y -= self.centre_m[1]
        if self.half_sides_m:
            return abs(x + dx) <= self.half_sides_m[0] and abs(y + dy) <= self.half_sides_m[1]
        if math.hypot(x + dx, y + dy) > self.outer_m:
            return False
        if not self.inner_m:
            return True
        along = min(max(-(x * dx + y * dy) / (dx * dx + dy * dy + 1e-9), 0), 1)
        return math.hypot(x + along * dx, y + along * dy) >= self.inner_m


class Equipment(NamedTuple):
    """What a cell has unless it says otherwise."""

    tx_power_dbm: float
    height_m: float
    elements: int
    downtilt_deg: float
    pattern: Pattern
    """Of a cell that has an azimuth."""
    channel_model: ChannelModel


# The powers are the limits for medium-range, local-area and home base stations in TS 36.104 clause 6.2.1.
SMALL_CELLS: dict[str, Equipment] = {
    "micro": Equipment(38, height_m=10, elements=4, downtilt_deg=6, pattern="sector", channel_model="UMi"),
    "pico": Equipment(24, height_m=6, elements=2, downtilt_deg=0, pattern="sector", channel_model="UMi"),
    "femto": Equipment(20, height_m=3, elements=1, downtilt_deg=0, pattern="sector", channel_model="UMi"),
}


@dataclass(frozen=True)
class Deployment:
    """Positions are relative to `origin_m`, the middle of the network. From `cell_site` on, there is one per cell."""

    cells: Cells
    origin_m: Float64Array
    area: Area
    site_xy_m: Float64Array
    extra_sites: int
    """So many of the last sites have only `layout.extra_cells`."""
    cell_site: Int64Array
    azimuth_deg: Float64Array
    height_m: Float64Array
    downtilt_deg: Float64Array
    elements: Int64Array
    tx_power_dbm: Float64Array
    element_power_dbm: Float64Array
    """The part of the power that is in one resource element."""
    channel_model: tuple[ChannelModel, ...]
    omni_cells: Int64Array
    """The indices of the cells with an omni antenna."""


def deploy(scenario: Scenario) -> Deployment:
    layout = scenario.layout
    # Ordered by place, so that neither ids nor the order of a list decide which shadowing or noise a cell gets.
    main_cells = sorted(layout.cells or _with_extra_carriers(_generate(layout), layout), key=_place)
    cells = main_cells + sorted(_extra_cells(layout, main_cells), key=_place)
    site_of = {xy_m: site for site, xy_m in enumerate(dict.fromkeys((cell.x_m, cell.y_m) for cell in cells))}
    site_xy_m = np.array(list(site_of), float)
    main_sites = len({(cell.x_m, cell.y_m) for cell in main_cells})
    origin_m, area = _frame(scenario, site_xy_m, main_sites)

    equipment = [_equipment(cell, scenario) for cell in cells]
    tx_power_dbm = np.array([each.tx_power_dbm for each in equipment], float)
    bandwidths_mhz = [cell.bandwidth_mhz or scenario.radio.bandwidth_mhz for cell in cells]
    subcarriers = np.array([12 * CARRIERS[each][0] for each in bandwidths_mhz])
    return Deployment(
        cells=Cells(
            id=np.array([cell.id for cell in cells]),
            pci=np.arange(len(cells)) % 1008,
            gnb=np.array([cell.gnb for cell in cells]),
            carrier_ghz=np.array([cell.carrier_ghz or scenario.radio.carrier_ghz for cell in cells]),
            bandwidth_mhz=np.array(bandwidths_mhz),
            power_class=tuple(cell.power_class or "macro" for cell in cells),
        ),
        origin_m=origin_m,
        area=area,
        site_xy_m=site_xy_m - origin_m,
        extra_sites=len(site_xy_m) - main_sites,
        cell_site=np.array([site_of[cell.x_m, cell.y_m] for cell in cells]),
        azimuth_deg=np.array([(cell.azimuth_deg or 0.0) % 360 for cell in cells]),
        height_m=np.array([each.height_m for each in equipment], float),
        downtilt_deg=np.array([each.downtilt_deg for each in equipment], float),
        elements=np.array([each.elements for each in equipment]),
        tx_power_dbm=tx_power_dbm,
        element_power_dbm=tx_power_dbm - 10 * np.log10(subcarriers),
        channel_model=tuple(each.channel_model for each in equipment),
        omni_cells=np.flatnonzero([each.pattern == "omni" for each in equipment]),
    )


def _frame(scenario: Scenario, site_xy_m: Float64Array, main_sites: int) -> tuple[Float64Array, Area]:
    """The origin, and the area around it. Extra sites do not move the origin, as shadowing is fixed to it."""
    if scenario.channel.map:
        file = read_map(scenario.channel.map)
        return file.middle_m, Area(0, math.hypot(*file.half_sides_m), half_sides_m=file.half_sides_m)
    layout = scenario.layout
    margin_m = scenario.ues.margin_m
    main_xy_m = site_xy_m[:main_sites]
    origin_m = (main_xy_m.min(axis=0) + main_xy_m.max(axis=0)) / 2 if layout.cells else np.zeros(2)
    inner_m = max(layout.radius_m - margin_m, 0) if layout.kind == "ring" else 0
    return origin_m, Area(inner_m, outer_m=float(np.hypot(*(site_xy_m - origin_m).T).max()) + margin_m)


def _equipment(cell: ListedCell, scenario: Scenario) -> Equipment:
    antenna = scenario.antenna
    usual = SMALL_CELLS.get(cell.power_class or "macro") or Equipment(
        scenario.radio.tx_power_dbm,
        antenna.height_m,
        antenna.elements,
        antenna.downtilt_deg,
        antenna.pattern,
        scenario.channel.model,
    )
    own = {key: value for key in Equipment._fields if (value := vars(cell).get(key)) is not None}
    if cell.azimuth_deg is None:
        own["pattern"] = "omni"
    return usual._replace(**own)


def _place(cell: ListedCell) -> tuple[object, ...]:
    settings = [str(getattr(cell, key)) for key in CellSettings.model_fields]
    return cell.x_m, cell.y_m, cell.azimuth_deg or 0.0, cell.azimuth_deg is None, settings


def _with_extra_carriers(cells: list[ListedCell], layout: Layout) -> list[ListedCell]:
    """Each gNB numbers its cells carrier by carrier."""
    cells_of_gnb = Counter(cell.gnb for cell in cells)
    twins = []
    for number, carrier in enumerate(layout.extra_carriers, start=1):
        for cell in cells:
            twins.append(cell.model_copy(update=dict(carrier) | {"id": cell.id + number * cells_of_gnb[cell.gnb]}))
    return cells + twins


def _extra_cells(layout: Layout, main_cells: list[ListedCell]) -> Iterator[ListedCell]:
    """One that all but stands on a site joins it, since nobody types a generated position to the last digit."""
    taken = {cell.id for cell in main_cells}
    main_xy_m = np.array([(cell.x_m, cell.y_m) for cell in main_cells])
    for cell in layout.extra_cells:
        if cell.id in taken:
            raise InputError(f"layout.extra_cells: the layout already has a cell with the id {cell.id}")
        distance_m = np.hypot(*(main_xy_m - (cell.x_m, cell.y_m)).T)
        nearest = main_cells[int(distance_m.argmin())]
        is_on_site = distance_m.min() < SAME_SITE_M
        yield cell.model_copy(update={"x_m": nearest.x_m, "y_m": nearest.y_m}) if is_on_site else cell


def _generate(layout: Layout) -> list[ListedCell]:
    """Generate the layout's sites, and give each gNB a wedge of them around the middle."""
    sites = _ring(layout) if layout.kind == "ring" else _hexagons(layout)
    sites.sort(key=lambda site: (round(math.atan2(site[1], site[0]) % math.tau, 6), math.hypot(*site)))
    cells = []
    for gnb, wedge in enumerate(np.array_split(sites, min(layout.gnbs, len(sites))), start=1):
        sectors = [(x, y, 30 + 360 * i / layout.sectors) for x, y in wedge for i in range(layout.sectors)]
        cells += [
            ListedCell(id=gnb << CELL_BITS | number, x_m=x, y_m=y, azimuth_deg=azimuth_deg, gnb=gnb)
            for number, (x, y, azimuth_deg) in enumerate(sectors)
        ]
    return cells


def _ring(layout: Layout) -> list[tuple[float, float]]:
    angles = [math.tau * site / layout.sites for site in range(layout.sites)]
    return [(round(layout.radius_m * math.cos(a), 3), round(layout.radius_m * math.sin(a), 3)) for a in angles]


def _hexagons(layout: Layout) -> list[tuple[float, float]]:
    """The nearest neighbours of a site lie at 30 degrees and every 60 from there, so its sectors face three of them."""
    span = range(-14, 15)
    nearest = sorted(((q, r) for q in span for r in span), key=lambda p: p[0] ** 2 + p[0] * p[1] + p[1] ** 2)
    return [(layout.spacing_m * r * 3**0.5 / 2, layout.spacing_m * (q + r / 2)) for q, r in nearest[: layout.sites]]
