"""Turns the measured levels of all cells into what UEs report: the serving cell and the strongest neighbours."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from e2sim.ran.compiled import db_to_linear, f32
from e2sim.ran.interference import SUBCARRIERS_PER_PRB
from e2sim.ran.state import Records
from ric_schemas.columns import Float32Array, Float64Array, Int64Array
from ric_schemas.identifiers import NO_CELL
from ric_schemas.kernels import in_place, inlined

# A level and its cell are packed into one integer, so that ranking is a branch-free chain of minima and maxima.
STEPS_PER_DB = 128
LOWEST_DBM = -200.0
HIGHEST_DBM = 55.0
CELL_BITS = 16
_CELL_MASK = 2**CELL_BITS - 1
_UNHEARD = -1


class Measurements(NamedTuple):
    """Shapes are (ues,) and (ues, neighbours). Cells are identities."""

    serving_cell: Int64Array
    serving_rsrp_dbm: Float32Array
    serving_rsrq_db: Float32Array
    serving_sinr_db: Float32Array
    neighbour_cell: Int64Array
    neighbour_rsrp_dbm: Float32Array
    neighbour_rsrq_db: Float32Array


def measure(
    measured_dbm: Float32Array,
    serving_dbm: Float32Array,
    cell_id: Int64Array,
    serving: Int64Array,
    indices: Int64Array,
    neighbours: int,
    links: Records,
    coupling: Float64Array,
    carriers: int,
) -> Measurements:
    """The report of the UEs at `indices`, whose cells are `serving`. SINR and RSRQ come from measured levels alone.

    `links`, `coupling` and `carriers` are those of `Interference`.
    """
    ues = len(indices)
    best = np.empty((neighbours, ues), np.int32)
    best_of_carrier = np.full((carriers, ues), _UNHEARD, np.int32) if carriers > 1 else None
    others_mw = np.zeros((len(coupling), ues), f32)
    working_space = np.empty(ues, f32), np.empty(ues, np.int32)
    _rank_neighbours(measured_dbm, serving, indices, links, best, best_of_carrier, others_mw, *working_space)
    if best_of_carrier is not None:
        _include_every_carrier(best, best_of_carrier, links)

    report = Measurements(
        np.empty(ues, np.int64),
        np.empty(ues, f32),
        np.empty(ues, f32),
        np.empty(ues, f32),
        np.empty((ues, neighbours), np.int64),
        np.empty((ues, neighbours), f32),
        np.empty((ues, neighbours), f32),
    )
    _fill_report(serving_dbm, cell_id, serving, indices, links, coupling, best, others_mw, *report)
    if best_of_carrier is not None:
        neighbour_levels = report.neighbour_rsrp_dbm, report.neighbour_rsrq_db
        _restate_other_carriers(serving, links, coupling, best, others_mw, *neighbour_levels)
    return report


@inlined
def _steps(level_dbm: np.float32) -> np.int32:
    level_dbm = level_dbm if level_dbm > f32(LOWEST_DBM) else f32(LOWEST_DBM)
    level_dbm = level_dbm if level_dbm < f32(HIGHEST_DBM) else f32(HIGHEST_DBM)
    return np.int32((level_dbm - f32(LOWEST_DBM)) * f32(STEPS_PER_DB) + f32(0.5))


@inlined
def _level_dbm(steps: np.int32) -> np.float32:
    return f32(steps) * f32(1 / STEPS_PER_DB) + f32(LOWEST_DBM)


@inlined
def _cell_of(key: np.int32) -> np.uint64:
    return np.uint64(_CELL_MASK - (key & _CELL_MASK))


@inlined
def _rssi_dbm(per_element_mw: Any) -> Any:
    """Per PRB, which is what RSRQ compares RSRP with."""
    return f32(10) * np.log10(f32(SUBCARRIERS_PER_PRB) * per_element_mw)


@inlined
def _background_mw(others_mw: Float32Array, row: int, link: Any, coupling: Float64Array) -> np.float32:
    """Noise, and the power of a UE's neighbours, in the band of one cell. `others_mw` is (bands, ues)."""
    total_mw = link.noise_mw
    for band in range(len(coupling)):
        total_mw += coupling[link.band, band] * others_mw[band, row]
    return f32(total_mw)


@in_place
def _include_every_carrier(best: NDArray[np.int32], best_of_carrier: NDArray[np.int32], links: Records) -> None:
    """Give each carrier's strongest neighbour a place in `best` (neighbours, ues), so that no layer hides another.

    It takes that of the weakest cell that is not the strongest of its own carrier. The list stays in order.
    """
    last = len(best) - 1
    for row in range(best.shape[1]):
        for carrier in range(len(best_of_carrier)):
            key = best_of_carrier[carrier, row]
            is_listed = False
            leaving = -1
            for rank in range(len(best)):
                listed = best[rank, row]
                is_listed |= listed == key
                if listed != best_of_carrier[links[_cell_of(listed)].carrier, row]:
                    leaving = rank
            if last < 0 or key == _UNHEARD or is_listed or (leaving < 0 and key < best[last, row]):
                continue
            for rank in range(last if leaving < 0 else leaving, last):
                best[rank, row] = best[rank + 1, row]
            for rank in range(last):
                held = best[rank, row]
                best[rank, row] = max(held, key)
                key = min(held, key)
            best[last, row] = key


@in_place
def _rank_neighbours(
    measured_dbm: Float32Array,
    serving: Int64Array,
    indices: Int64Array,
    links: Records,
    best: NDArray[np.int32],
    best_of_carrier: NDArray[np.int32] | None,
    others_mw: Float32Array,
    levels: Float32Array,
    keys: NDArray[np.int32],
) -> None:
    """Fill `best` and `best_of_carrier`, and add to `others_mw`. `levels` and `keys` (ues,) are working space."""
    ues = len(indices)
    for rank in range(len(best)):
        for row in range(ues):
            best[rank, row] = _UNHEARD
    for cell in range(len(measured_dbm)):
        for row in range(ues):
            levels[row] = measured_dbm[cell, np.uint64(indices[row])]
        this = np.int32(cell)
        tie_break = np.int32(_CELL_MASK - cell)
        band_mw = others_mw[links[cell].band]
        load = f32(links[cell].load)
        for row in range(ues):
            level = levels[row]
            heard = (level == level) & (np.int32(serving[row]) != this)
            key = np.int32(_steps(level) << np.int32(CELL_BITS) | tie_break)
            power_mw = db_to_linear(level)
            keys[row] = key if heard else np.int32(_UNHEARD)
            band_mw[row] += load * power_mw if heard else f32(0)
        if best_of_carrier is not None:
            strongest = best_of_carrier[links[cell].carrier]
            for row in range(ues):
                strongest[row] = max(strongest[row], keys[row])
        for rank in range(min(len(best), cell + 1)):
            for row in range(ues):
                held = best[rank, row]
                key = keys[row]
                best[rank, row] = max(held, key)
                keys[row] = min(held, key)


@in_place
def _fill_report(
    serving_dbm: Float32Array,
    cell_id: Int64Array,
    serving: Int64Array,
    indices: Int64Array,
    links: Records,
    coupling: Float64Array,
    best: NDArray[np.int32],
    others_mw: Float32Array,
    serving_cell: Int64Array,
    rsrp: Float32Array,
    rsrq: Float32Array,
    sinr: Float32Array,
    neighbour_cell: Int64Array,
    neighbour_rsrp: Float32Array,
    neighbour_rsrq: Float32Array,
) -> None:
    """Fill the fields of `Measurements`, which are the last seven arguments."""
    # The processor overlaps the rows of short loops. These two columns hold powers until the last loop replaces them.
    background_mw = sinr
    total_mw = rsrq
    for row in range(len(indices)):
        cell = np.uint64(serving[row])
        serving_cell[row] = cell_id[cell]
        rsrp[row] = _level_dbm(_steps(serving_dbm[cell, indices[row]]))
        background_mw[row] = _background_mw(others_mw, row, links[cell], coupling)
    for row in range(len(indices)):
        total_mw[row] = db_to_linear(rsrp[row]) + background_mw[row]
    for row in range(len(indices)):
        rssi_dbm = _rssi_dbm(total_mw[row])
        sinr[row] = rsrp[row] - f32(10) * np.log10(background_mw[row])
        rsrq[row] = rsrp[row] - rssi_dbm
        for rank in range(len(best)):
            key = best[rank, row]
            level = f32(np.nan) if key == _UNHEARD else _level_dbm(np.int32(key >> CELL_BITS))
            neighbour_cell[row, rank] = NO_CELL if key == _UNHEARD else cell_id[_cell_of(key)]
            neighbour_rsrp[row, rank] = level
            neighbour_rsrq[row, rank] = level - rssi_dbm


@in_place
def _restate_other_carriers(
    serving: Int64Array,
    links: Records,
    coupling: Float64Array,
    best: NDArray[np.int32],
    others_mw: Float32Array,
    neighbour_rsrp: Float32Array,
    neighbour_rsrq: Float32Array,
) -> None:
    """Set the RSRQ of neighbours on other carriers. Each has its own RSSI, in which the neighbour counts in full."""
    for row in range(len(serving)):
        for rank in range(len(best)):
            key = best[rank, row]
            if key != _UNHEARD and links[_cell_of(key)].carrier != links[serving[row]].carrier:
                link = links[_cell_of(key)]
                level = neighbour_rsrp[row, rank]
                unused_mw = f32(1 - link.load) * db_to_linear(level)
                rssi_dbm = _rssi_dbm(unused_mw + _background_mw(others_mw, row, link, coupling))
                neighbour_rsrq[row, rank] = level - rssi_dbm
