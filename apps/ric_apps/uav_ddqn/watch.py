"""Keeps an outlook for each UAV that is on its plan, and renews it when it is old or the UAV is not where expected."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from ric_apps.uav_ddqn.course import Course, expected_course, leg_of
from ric_apps.uav_ddqn.lookahead import NEAR_STEPS, PAST_STEPS, STEP_MS, TIMES_S, Column, outlooks
from ric_apps.uav_ddqn.radio_map import Levels
from ric_schemas.columns import BoolArray, Float32Array, Int64Array
from ric_schemas.flights import Briefing

CORRIDOR_M = 60.0
STALE_MS = 3000
"""After this long without a briefing, positions are too old to look ahead from."""
RENEW_AFTER_MS, RENEW_OFF_M, RENEW_LOAD_DB = 4000, 3.0, 0.5
USUAL_LOAD_DB = -5.0
_LOAD_MEMORY = 2000


class Map(Protocol):
    @property
    def cell_id(self) -> Int64Array: ...

    def covers(self, place_m: Float32Array) -> BoolArray: ...

    def predict(self, place_m: Float32Array) -> Levels: ...


@dataclass
class _Basis:
    """What an outlook was made from."""

    start_ms: int
    course: Course
    load_db: float

    def off_m(self, now_ms: int, position_m: tuple[float, ...]) -> float:
        return math.dist(position_m, self.course.at((now_ms - self.start_ms) / 1000).tolist())


class Watch:
    """Arrays have a row for each of `ue_id`. `outage_weight` is one value, or one for each UE id from 0."""

    def __init__(self, radio_map: Map, outage_weight: ArrayLike, corridor_m: float = CORRIDOR_M) -> None:
        self.map = radio_map
        self.ue_id = self._start_ms = np.empty(0, np.int64)
        self.outage_weight = self.missed_m = np.empty(0, np.float32)
        """How far fixes have lately been from where they were expected."""
        self.last_sinr_db = np.empty((0, len(radio_map.cell_id)), np.float32)
        self.load_db = USUAL_LOAD_DB
        """The map's signal-to-interference ratio less the measured SINR. It takes in the noise too."""
        self._load_samples = 1
        self._weights, self._corridor_m = np.array(outage_weight, np.float32, ndmin=1), corridor_m
        self._briefed_ms = 0
        self._bases: list[_Basis] = []
        self._outlook = np.empty((0, NEAR_STEPS, len(radio_map.cell_id), len(Column)), np.float32)

    def brief(self, briefing: Briefing) -> None:
        now_ms, old_rows = briefing.time_ms, {ue: row for row, ue in enumerate(self.ue_id.tolist())}
        flights = {flight.ue_id: flight for flight in briefing.flights if flight.plan and flight.position_m}
        covered = self.map.covers(np.array([each.position_m for each in flights.values()], np.float32).reshape(-1, 3))
        ue_ids, bases, missed_m, renewed = [], [], [], []
        for ue in sorted(np.array(list(flights), np.int64)[covered].tolist()):
            flight, row = flights[ue], old_rows.get(ue)
            assert flight.plan and flight.position_m
            if (leg := leg_of(flight.plan, flight.position_m, self._corridor_m)) is None:
                continue
            off_m = 0.0 if row is None else self._bases[row].off_m(now_ms, flight.position_m)
            if row is not None and off_m < RENEW_OFF_M and self._still_holds(self._bases[row], now_ms):
                bases.append(self._bases[row])
            else:
                renewed.append(len(bases))
                bases.append(_Basis(now_ms, expected_course(flight, leg), self.load_db))
            missed_m.append(0.0 if row is None else 0.7 * self.missed_m[row] + 0.3 * off_m)
            ue_ids.append(ue)

        self._move_rows([old_rows.get(ue) for ue in ue_ids])
        self.ue_id, self.missed_m = np.array(ue_ids, np.int64), np.array(missed_m, np.float32)
        self.outage_weight = self._weights[self.ue_id % len(self._weights)]
        self._start_ms = np.array([basis.start_ms for basis in bases], np.int64)
        self._bases, self._briefed_ms = bases, now_ms
        # A few at a time, which stay in the processor's cache.
        for first in range(0, len(renewed), 8):
            rows = renewed[first : first + 8]
            places_m = np.stack([bases[row].course.at(TIMES_S) for row in rows], axis=1).reshape(-1, 3)
            self._outlook[rows] = outlooks(self.map.predict(places_m), self.load_db, self.outage_weight[rows])

    def rows_of(self, ue_id: Int64Array, now_ms: int) -> tuple[Int64Array, BoolArray]:
        """Each UE's row, and whether it has one."""
        if not len(self.ue_id) or abs(now_ms - self._briefed_ms) > STALE_MS:
            return ue_id, np.zeros(len(ue_id), bool)
        rows = np.minimum(self.ue_id.searchsorted(ue_id), len(self.ue_id) - 1)
        return rows, self.ue_id[rows] == ue_id

    def ahead(self, rows: Int64Array, cells: Int64Array, now_ms: int, steps: Int64Array) -> Float32Array:
        """(columns, steps, UAVs, cells) at so many steps from now, for cell indices (UAVs, cells)."""
        step = (now_ms - self._start_ms[rows]) // STEP_MS + (steps + PAST_STEPS)[:, None]
        place = (rows * NEAR_STEPS + np.minimum(np.maximum(step, 0), NEAR_STEPS - 1)) * self._outlook.shape[2]
        values: Float32Array = self._outlook.reshape(-1, len(Column)).take(place[:, :, None] + cells, axis=0)
        return values.transpose(3, 0, 1, 2)

    def note_load(self, load_db: Float32Array) -> None:
        """Take samples into a running mean."""
        self._load_samples = min(self._load_samples, _LOAD_MEMORY) + len(load_db)
        self.load_db += (float(load_db.sum()) - len(load_db) * self.load_db) / self._load_samples

    def _still_holds(self, basis: _Basis, now_ms: int) -> bool:
        return 0 <= now_ms - basis.start_ms < RENEW_AFTER_MS and abs(basis.load_db - self.load_db) < RENEW_LOAD_DB

    def _move_rows(self, old_rows: list[int | None]) -> None:
        if old_rows == list(range(len(self.ue_id))):
            return
        outlook = np.empty((len(old_rows), *self._outlook.shape[1:]), np.float32)
        last_sinr_db = np.full((len(old_rows), self._outlook.shape[2]), np.nan, np.float32)
        for row, old_row in enumerate(old_rows):
            if old_row is not None:
                outlook[row], last_sinr_db[row] = self._outlook[old_row], self.last_sinr_db[old_row]
        self._outlook, self.last_sinr_db = outlook, last_sinr_db
