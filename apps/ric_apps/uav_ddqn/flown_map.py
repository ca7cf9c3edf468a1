"""Stands in for a surveyed map where there is none, as on a recording: the levels that UAVs have reported so far."""

from collections import deque
from collections.abc import Iterable

import numpy as np

from ric.sdk import NO_CELL, UeMeasurements
from ric_apps.uav_ddqn.radio_map import Levels
from ric_schemas.columns import BoolArray, Float32Array
from ric_schemas.flights import Briefing

REMEMBERED_FIXES = 3600
UNHEARD_DBM = -140.0
SPREAD_DB = 1.0
"""That of a smooth place on a surveyed map, since nothing here tells rough places from smooth ones."""


class FlownMap:
    """A place is expected to be like the nearest one that has been flown through."""

    def __init__(self, cell_id: Iterable[int]) -> None:
        self.cell_id = np.array(sorted(cell_id) or [NO_CELL], np.int64)
        self.latest: UeMeasurements | None = None
        self._places: deque[tuple[float, float, float]] = deque(maxlen=REMEMBERED_FIXES)
        self._levels: deque[dict[int, float]] = deque(maxlen=REMEMBERED_FIXES)
        """By the index of the cell."""

    def locate(self, briefing: Briefing) -> None:
        """Remember each UAV's latest levels at its fix."""
        fixes = {flight.ue_id: flight.position_m for flight in briefing.flights}
        index = {cell: place for place, cell in enumerate(self.cell_id.tolist())}
        for ue in self.latest or ():
            if position_m := fixes.get(ue.ue_id):
                heard = (ue.serving_cell, ue.serving_rsrp_dbm), *((cell, dbm) for cell, dbm, _ in ue.neighbours)
                self._places.append(position_m)
                self._levels.append({index[cell]: dbm for cell, dbm in heard if cell in index})
        self.latest = None

    def covers(self, place_m: Float32Array) -> BoolArray:
        return np.full(len(place_m), bool(self._places))

    def predict(self, place_m: Float32Array) -> Levels:
        from scipy.spatial import KDTree

        _, nearest = KDTree(np.array(self._places)).query(place_m)
        rsrp_dbm = np.full((len(place_m), len(self.cell_id)), UNHEARD_DBM, np.float32)
        for row, fix in zip(rsrp_dbm, np.ravel(nearest).tolist(), strict=True):
            row[list(self._levels[fix])] = list(self._levels[fix].values())
        return Levels(rsrp_dbm, np.full_like(rsrp_dbm, SPREAD_DB))
