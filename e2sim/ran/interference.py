"""The link model: from the levels of all cells to a UE's SINR, and from its SINR to a rate.

Only cells on one carrier interfere. Those that also have the same bandwidth are a *band*, whose powers add as they are.
"""

import math
from typing import Any

import numpy as np

from e2sim.ran.compiled import db_to_linear
from e2sim.ran.layout import Cells
from e2sim.ran.state import Records, record_type
from e2sim.scenario import CARRIERS, Radio
from ric_schemas.columns import Float32Array, Float64Array
from ric_schemas.kernels import in_place, inlined

OUTAGE_SINR = 10 ** (-8 / 10)
# The attenuated Shannon bound of TR 36.942 annex A.
LOWEST_SINR = 0.1
ATTENUATION = 0.6
HIGHEST_BIT_HZ = 4.4
SUBCARRIERS_PER_PRB = 12
THERMAL_NOISE_DBM_HZ = -174

LINK = record_type("carrier band prbs silent closed", "load noise_mw bandwidth_khz")
"""What kernels know of a cell. Carriers and bands are numbered from 0. Noise is per resource element, like RSRP.
A `silent` cell is off the air, and no UE can join a `closed` one."""


class Interference:
    """Each cell interferes with the UEs of the other cells on its carrier, by the share of its PRBs that it uses."""

    def __init__(self, radio: Radio, cells: Cells, ues: int) -> None:
        count = len(cells.id)
        carrier_ghz = np.full(count, radio.carrier_ghz) if cells.carrier_ghz is None else cells.carrier_ghz
        bandwidth_mhz = np.full(count, radio.bandwidth_mhz) if cells.bandwidth_mhz is None else cells.bandwidth_mhz
        prbs, subcarrier_khz = np.array([CARRIERS[each] for each in bandwidth_mhz.tolist()]).reshape(count, 2).T
        _, first_cells, band = np.unique(
            np.column_stack([carrier_ghz, bandwidth_mhz]), axis=0, return_index=True, return_inverse=True
        )

        self.load = np.full(count, 0.0 if radio.interfering_load == "coupled" else radio.interfering_load)
        """(cells,) the share of its PRBs on which each cell sends. Write to it; it counts from the next `update`."""
        self.links = np.zeros(count, LINK)
        """(cells,) whose `load` is that of the last `update`."""
        self.links["carrier"] = np.unique(carrier_ghz, return_inverse=True)[1]
        self.links["band"] = band.ravel()
        self.links["prbs"] = prbs
        self.links["noise_mw"] = 10 ** ((THERMAL_NOISE_DBM_HZ + radio.noise_figure_db) / 10) * subcarrier_khz * 1e3
        self.links["bandwidth_khz"] = SUBCARRIERS_PER_PRB * prbs * subcarrier_khz
        self.coupling = _coupling(self.links[first_cells])
        """(bands, bands) how much of the column's power per resource element falls on one of the row's."""
        self.carriers = len(np.unique(carrier_ghz))
        self.total_mw = np.zeros((len(first_cells), ues))
        """(bands, ues) the power that a UE receives in each band from all cells at their loads, its own among them."""

    def update(self, rsrp_dbm: Float32Array) -> None:
        """Take the levels (cells, ues) of a new measurement, and the present `load`."""
        self.total_mw.fill(0)
        _add_up(rsrp_dbm, self.load, self.links, self.coupling, self.total_mw)


def _coupling(bands: Records) -> Float64Array:
    """A cell spreads its power evenly, so another band on its carrier gets the part that the two have in common."""
    own = bands[:, None]
    common_khz = np.minimum(own["bandwidth_khz"], bands["bandwidth_khz"]) * (own["carrier"] == bands["carrier"])
    coupling: Float64Array = common_khz / bands["bandwidth_khz"] * bands["prbs"] / own["prbs"]
    return coupling


@inlined
def sinr(rsrp_dbm: np.float32, total_mw: float, link: Any) -> float:
    """The linear SINR of a cell that a UE receives at `rsrp_dbm`, with `total_mw` in that cell's band."""
    signal_mw = db_to_linear(rsrp_dbm)
    return signal_mw / (total_mw - link.load * signal_mw + link.noise_mw)  # type: ignore[no-any-return]


@inlined
def sinr_in(cell: int, ue: int, rsrp_dbm: Float32Array, total_mw: Float64Array, links: Records) -> float:
    """The linear SINR that the UE with this index has, or would have, in a cell."""
    return sinr(rsrp_dbm[cell, ue], total_mw[links[cell].band, ue], links[cell])


@inlined
def rate_kbps(linear_sinr: float, link: Any) -> float:
    """The rate of a UE that has all of a cell's PRBs."""
    if not linear_sinr >= LOWEST_SINR:
        return 0.0
    bit_hz = min(ATTENUATION * math.log2(1 + linear_sinr), HIGHEST_BIT_HZ)
    return bit_hz * link.bandwidth_khz  # type: ignore[no-any-return]


@in_place
def _add_up(
    rsrp_dbm: Float32Array, load: Float64Array, links: Records, coupling: Float64Array, total_mw: Float64Array
) -> None:
    for cell in range(len(rsrp_dbm)):
        links[cell].load = 0.0 if links[cell].silent else load[cell]
        for band in range(len(total_mw)):
            share = coupling[band, links[cell].band]
            if share > 0:
                weight = share * links[cell].load
                for ue in range(total_mw.shape[1]):
                    total_mw[band, ue] += weight * db_to_linear(rsrp_dbm[cell, ue])
