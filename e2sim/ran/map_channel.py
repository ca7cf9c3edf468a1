"""The true RSRP of every cell from a radio map, in place of the formulas."""

import math

import numpy as np

from e2sim.ran.layout import deploy
from e2sim.ran.map_file import read_map
from e2sim.scenario import Scenario
from ric_schemas.columns import Float32Array, Float64Array
from ric_schemas.errors import InputError
from ric_schemas.kernels import kernel

NO_SIGNAL_DBM = -200.0
"""So far below the noise that any number of such cells adds nothing to it."""


class MapChannel:
    """Looks up `channel.map`. The map already holds the antennas' gains and the shadowing."""

    def __init__(self, scenario: Scenario) -> None:
        assert scenario.channel.map
        self.deployment = deployment = deploy(scenario)
        file = read_map(scenario.channel.map)
        row_of = {cell: row for row, cell in enumerate(file.cell_id.tolist())}
        cells = deployment.cells.id.tolist()
        if missing := [cell for cell in cells if cell not in row_of]:
            raise InputError(
                f"{scenario.channel.map.path}: the map has no cell {missing[0]}; "
                "list the map's cells in the scenario, or give the map a cell_position_m"
            )
        # A point's cells lie side by side in memory, for the look-up.
        self._level_dbm = np.empty((*file.level_db.shape[1:], len(cells)), np.float32)
        for index, cell in enumerate(cells):
            power_dbm = deployment.element_power_dbm[index] if file.is_path_gain else 0.0
            self._level_dbm[..., index] = file.level_db[row_of[cell]] + power_dbm
        self._axes_m = file.x_m - deployment.origin_m[0], file.y_m - deployment.origin_m[1], file.z_m

    def rsrp_dbm(self, position_m: Float64Array, depth_m: Float64Array | None = None) -> Float32Array:
        """Levels of shape (cells, places), for positions (3, places) relative to the deployment's origin."""
        return _interpolate(self._level_dbm, *self._axes_m, np.ascontiguousarray(position_m, float))


@kernel
def _locate(axis_m: Float64Array, place_m: float) -> tuple[int, float]:
    """The point at or before a place, and how far the place is towards the next. Beyond an end, it is that end."""
    if place_m <= axis_m[0]:
        return 0, 0.0
    if place_m >= axis_m[-1]:
        return len(axis_m) - 1, 0.0
    before = int(np.searchsorted(axis_m, place_m)) - 1
    return before, (place_m - axis_m[before]) / (axis_m[before + 1] - axis_m[before])


@kernel
def _interpolate(
    map_dbm: Float32Array, x_m: Float64Array, y_m: Float64Array, z_m: Float64Array, position_m: Float64Array
) -> Float32Array:
    """Linear in dB between the points around a place that have a signal. Towards one without, the power fades."""
    cells = map_dbm.shape[3]
    rsrp_dbm = np.empty((cells, position_m.shape[1]), np.float32)
    weighted_dbm = np.empty(cells)
    weight_heard = np.empty(cells)
    for place in range(position_m.shape[1]):
        x, towards_x = _locate(x_m, position_m[0, place])
        y, towards_y = _locate(y_m, position_m[1, place])
        z, towards_z = _locate(z_m, position_m[2, place])
        weighted_dbm[:] = 0
        weight_heard[:] = 0
        for up, north, east in np.ndindex(2, 2, 2):
            weight = towards_x if east else 1 - towards_x
            weight *= towards_y if north else 1 - towards_y
            weight *= towards_z if up else 1 - towards_z
            if weight == 0:
                continue
            for cell in range(cells):
                level_dbm = map_dbm[z + up, y + north, x + east, cell]
                if level_dbm > NO_SIGNAL_DBM:
                    weighted_dbm[cell] += weight * level_dbm
                    weight_heard[cell] += weight
        for cell in range(cells):
            heard = weight_heard[cell]
            fading_db = 0.0 if heard > 0.999999 else 10 * math.log10(heard)
            level_dbm = weighted_dbm[cell] / heard + fading_db
            rsrp_dbm[cell, place] = level_dbm if level_dbm > NO_SIGNAL_DBM else NO_SIGNAL_DBM
    return rsrp_dbm
