"""The state and actions of a UAV that is on its plan: for each candidate cell, what is measured and what lies ahead.

The candidates are the serving cell and the strongest neighbours. Action 0 stays, and action n moves to neighbour n.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from ric.sdk import NO_CELL, UeMeasurements
from ric.sdk.observation import Observation, Observer
from ric_apps.learning.reports import all_cells
from ric_apps.uav_ddqn.flight_plans import expected_course, leg_of
from ric_apps.uav_ddqn.live_maps import FlownMap, MendedMap
from ric_apps.uav_ddqn.lookahead import NEAR_STEPS, OUTAGE_DB, PAST_STEPS, STEP_MS, TIMES_S, Lookahead, Outlook
from ric_apps.uav_ddqn.radio_map import Levels
from ric_schemas.columns import BoolArray, Float32Array, Int64Array
from ric_schemas.flights import Briefing, Flight

CANDIDATES = 9
CORRIDOR_M = 60.0
STALE_MS = 3000
"""After this long without a briefing, positions are too old to look ahead from."""
JOINABLE_DB = -7.5
"""A handover to a cell that is measured below this may well fail, so that action is masked."""
FILTER_LAG_STEPS = 1
"""A report shows the level of this long ago, because of the UE's layer-3 filter."""
TRACKING_GAIN = 0.4
"""How far one report moves the tracked SINR, which otherwise follows the map's trend."""
FORECAST_ERROR_DB = 0.25
DISTRUST = 0.2
"""What each dB by which a cell falls short of the map adds to the forecast's error."""
MISS_GAIN = 0.3
"""How far one fix moves the running mean of the course's error."""
USUAL_LOAD_DB = -5.0
LOAD_MEMORY = 2000
"""In reports of a UAV."""


class Feature(IntEnum):
    """What is known of each candidate. A number is the time ahead, in steps of 100 ms.

    Networks of version 1 read those before `THROUGHPUT_COST`, so add new ones at the end.
    """

    OWED = 0
    OUTAGE_WEIGHT = 1
    OWED_3 = 2
    OWED_6 = 3
    OWED_12 = 4
    RISK_1 = 5
    """The square root of the expected cost of outage in that step."""
    RISK_2 = 6
    RISK_3 = 7
    MEASURED_SINR = 8
    MAPPED_SINR_1 = 9
    MAPPED_SINR_3 = 10
    MAPPED_SINR_6 = 11
    MAPPED_SINR_25 = 12
    MAP_ERROR = 13
    """The tracked SINR less the map's."""
    SURPRISE = 14
    """The measured SINR less what the tracking expected."""
    SPREAD_1 = 15
    SPREAD_3 = 16
    SPREAD_12 = 17
    COURSE_ERROR = 18
    """How far the UAV's fixes have lately been from where they were expected."""
    IS_SERVING = 19
    THROUGHPUT_COST = 20
    TRACKED_SINR_2 = 21
    NEAR_DIP = 22
    MIDDLE_DIP = 23
    FAR_DIP = 24
    LASTS = 25


THROUGHPUT_COST_SCALE = 10
_STEPS = (-FILTER_LAG_STEPS - 1, -FILTER_LAG_STEPS, 1, 2, 3, 6, 12, 25)
"""From now, those at which the outlook is read."""


class FlightObserver(Observer):
    """Takes a briefing every second, and turns each report into the state of the UAVs that it has an outlook for.

    Its arrays have a row for each UAV of the last briefing that has a plan and a fix, and a column for each cell.
    """

    shape = (CANDIDATES, len(Feature))
    actions = CANDIDATES
    neighbours = CANDIDATES - 1
    report_ms = STEP_MS
    bounds = (-3.0, 3.0)

    def __init__(
        self,
        radio_map: MendedMap | FlownMap,
        lookahead: Lookahead,
        outage_weight: ArrayLike,
        corridor_m: float = CORRIDOR_M,
        mends_map: bool = True,
    ) -> None:
        """`outage_weight` is one value, or one for each UE id from 0."""
        self.map = radio_map
        self.lookahead = lookahead
        self._outage_weights = np.array(outage_weight, np.float32, ndmin=1)
        self._corridor_m = corridor_m
        self._mends_map = mends_map
        self._load_db = USUAL_LOAD_DB
        """The share of their PRBs on which cells interfere, as reports show it."""
        self._load_samples = 1
        self._outlook_load_db = USUAL_LOAD_DB
        self._briefed_ms = 0
        self._uavs = _Uavs(np.empty(0, np.int64), len(radio_map.cell_id))
        self._outlook = np.empty((len(Outlook._fields), NEAR_STEPS, 0, len(radio_map.cell_id)), np.float32)

    def brief(self, briefing: Briefing) -> None:
        """Mend the map with the reports since the last briefing, and look ahead from the new fixes."""
        by_ue = {flight.ue_id: flight for flight in briefing.flights if flight.plan and flight.position_m}
        flights = [by_ue[ue] for ue in sorted(by_ue)]
        uavs = self._uavs = self._uavs.carried_over(np.array(sorted(by_ue), np.int64))
        fix_m = np.array([flight.position_m for flight in flights], np.float32).reshape(-1, 3)
        if self._mends_map:
            self._mend_map(flights, fix_m, briefing.time_ms)
        uavs.forget_reports()

        if briefing.time_ms - self._briefed_ms == 1000:
            missed_m = np.nan_to_num(np.linalg.norm(fix_m - uavs.next_fix_m, axis=1))
            uavs.course_error_m += MISS_GAIN * (missed_m - uavs.course_error_m)
        self._briefed_ms = briefing.time_ms
        self._look_ahead(flights, self.map.covers(fix_m))

    def _mend_map(self, flights: list[Flight], fix_m: Float32Array, fix_ms: int) -> None:
        uavs = self._uavs
        rows = np.flatnonzero(uavs.reports)
        if not len(rows):
            return
        age_ms = fix_ms - uavs.time_sum_ms[rows] / uavs.reports[rows] + FILTER_LAG_STEPS * STEP_MS
        velocity_m_s = np.array([flights[row].velocity_m_s or (0, 0, 0) for row in rows.tolist()])
        place_m = (fix_m[rows] - velocity_m_s * age_ms[:, None] / 1000).astype(np.float32)
        mean_dbm = (uavs.level_sum_dbm[rows] / uavs.reports[rows, None]).astype(np.float32)
        is_recent = age_ms <= STALE_MS
        self.map.learn(place_m[is_recent], mean_dbm[is_recent])

    def _look_ahead(self, flights: list[Flight], is_covered: BoolArray) -> None:
        uavs = self._uavs
        rows: list[int] = []
        courses_m = []
        for row in np.flatnonzero(is_covered).tolist():
            flight = flights[row]
            assert flight.plan and flight.position_m
            if (leg := leg_of(flight.plan, flight.position_m, self._corridor_m)) is not None:
                uavs.outlook_row[row] = len(rows)
                rows.append(row)
                courses_m.append(expected_course(flight, leg, TIMES_S))
        if not rows:
            return

        place_m = np.stack(courses_m, axis=1, dtype=np.float32)
        uavs.next_fix_m[rows] = place_m[PAST_STEPS + 1000 // STEP_MS]
        levels = Levels(*(each.reshape(*place_m.shape[:2], -1) for each in self.map.predict(place_m.reshape(-1, 3))))
        serving = uavs.serving_cell[rows, None] == self.map.cell_id
        self._outlook_load_db = self._load_db
        self._outlook = np.stack(self.lookahead.outlook(levels, self._load_db, serving))

    def note(self, report: UeMeasurements) -> None:
        """Keep a report's levels for mending the map. Unlike `observe`, this takes them before any policy's offsets."""
        uavs = self._uavs
        rows, is_known = uavs.rows_of(report.ue_id)
        cell_id, rsrp_dbm = all_cells(report)
        rows = rows[is_known]
        uavs.serving_cell[rows] = cell_id[is_known, 0]
        uavs.level_sum_dbm[rows] += self._by_cell(cell_id[is_known], rsrp_dbm[is_known])
        uavs.time_sum_ms[rows] += report.time_ms
        uavs.reports[rows] += 1

    def observe(self, report: UeMeasurements) -> Observation:
        uavs = self._uavs
        rows, has_outlook = uavs.rows_of(report.ue_id)
        has_outlook[has_outlook] = uavs.outlook_row[rows[has_outlook]] >= 0
        has_outlook &= abs(report.time_ms - self._briefed_ms) <= STALE_MS
        if not has_outlook.all():
            report = report.rows(has_outlook)
            rows = rows[has_outlook]
        cell_id, rsrp_dbm = all_cells(report)
        cells, is_mapped = self._columns_of(cell_id)
        ahead = self._read_outlook(uavs.outlook_row[rows], cells, report.time_ms)

        mapped_db = ahead[-FILTER_LAG_STEPS].sinr_db
        measured_db = measured_sinr_db(rsrp_dbm, report.serving_sinr_db, self._load_db)
        # A report tells nothing of the interference on another carrier.
        carrier = self.lookahead.carrier[cells]
        measured_db = np.where((carrier == carrier[:, :1]) | np.isnan(measured_db), measured_db, mapped_db)
        self._note_load(mapped_db[:, 0] - report.serving_sinr_db)

        trend_db = mapped_db - ahead[-FILTER_LAG_STEPS - 1].sinr_db
        surprise_db = np.nan_to_num(measured_db - uavs.tracked_sinr_db[rows[:, None], cells] - trend_db)
        tracked_db = measured_db - (1 - TRACKING_GAIN) * surprise_db
        uavs.tracked_sinr_db[rows] = self._by_cell(cell_id, tracked_db)

        features = self._features(rows, ahead, measured_db, tracked_db - mapped_db, surprise_db)
        is_allowed = is_mapped & (measured_db >= JOINABLE_DB)
        is_allowed[:, 0] = True
        return Observation(report.ue_id, features, np.where(is_allowed, cell_id, NO_CELL))

    def _features(
        self,
        rows: Int64Array,
        ahead: dict[int, Outlook],
        measured_db: Float32Array,
        map_error_db: Float32Array,
        surprise_db: Float32Array,
    ) -> Float32Array:
        """(UAVs, candidates, features), each scaled to about -1 to 1."""
        uavs = self._uavs
        outage_weight = self._outage_weights[uavs.ue_id[rows, None] % len(self._outage_weights)]

        def risk(step: int) -> Float32Array:
            chance = outage_chance(ahead[step].sinr_db, map_error_db)
            return np.sqrt(chance * outage_weight * (STEP_MS / 1000))

        features = np.empty((len(Feature), *measured_db.shape), np.float32)
        features[Feature.OWED] = ahead[1].owed
        features[Feature.OUTAGE_WEIGHT] = np.log10(outage_weight) - 1.5
        features[Feature.OWED_3] = ahead[3].owed
        features[Feature.OWED_6] = ahead[6].owed
        features[Feature.OWED_12] = ahead[12].owed
        features[Feature.RISK_1] = risk(1)
        features[Feature.RISK_2] = risk(2)
        features[Feature.RISK_3] = risk(3)
        features[Feature.MEASURED_SINR] = scaled_sinr(measured_db)
        features[Feature.MAPPED_SINR_1] = scaled_sinr(ahead[1].sinr_db)
        features[Feature.MAPPED_SINR_3] = scaled_sinr(ahead[3].sinr_db)
        features[Feature.MAPPED_SINR_6] = scaled_sinr(ahead[6].sinr_db)
        features[Feature.MAPPED_SINR_25] = scaled_sinr(ahead[25].sinr_db)
        features[Feature.MAP_ERROR] = map_error_db / 2
        features[Feature.SURPRISE] = surprise_db
        features[Feature.SPREAD_1] = ahead[1].spread_db / 2 - 1
        features[Feature.SPREAD_3] = ahead[3].spread_db / 2 - 1
        features[Feature.SPREAD_12] = ahead[12].spread_db / 2 - 1
        features[Feature.COURSE_ERROR] = uavs.course_error_m[rows, None] / 4
        features[Feature.IS_SERVING] = np.arange(measured_db.shape[1]) == 0
        features[Feature.THROUGHPUT_COST] = THROUGHPUT_COST_SCALE * ahead[1].throughput_cost
        features[Feature.TRACKED_SINR_2] = (ahead[2].sinr_db + map_error_db - OUTAGE_DB) - 2
        features[Feature.NEAR_DIP] = scaled_sinr(ahead[1].near_dip_db)
        features[Feature.MIDDLE_DIP] = scaled_sinr(ahead[1].middle_dip_db)
        features[Feature.FAR_DIP] = scaled_sinr(ahead[1].far_dip_db)
        features[Feature.LASTS] = np.log1p(ahead[1].lasts_s) / 2 - 1
        # `fmax` also replaces the NaN of a neighbour that is not heard.
        bounded: Float32Array = np.minimum(np.fmax(features, self.bounds[0]), self.bounds[1])
        return bounded.transpose(1, 2, 0)

    def _read_outlook(self, rows: Int64Array, cells: Int64Array, now_ms: int) -> dict[int, Outlook]:
        """By the steps from now, the outlook for each UAV's candidates as (UAVs, candidates)."""
        now = PAST_STEPS + (now_ms - self._briefed_ms) // STEP_MS
        steps = [min(max(now + step, 0), NEAR_STEPS - 1) for step in _STEPS]
        values = self._outlook[:, np.array(steps)[:, None, None], rows[:, None], cells]
        return {step: Outlook(*values[:, index]) for index, step in enumerate(_STEPS)}

    def _note_load(self, excess_db: Float32Array) -> None:
        """Move the running estimate of the load by how far the map's SINR exceeds the reported one."""
        excess_db = excess_db[~np.isnan(excess_db)]
        self._load_samples = min(self._load_samples, LOAD_MEMORY) + len(excess_db)
        shown_load_db = self._outlook_load_db + excess_db
        self._load_db += float((shown_load_db - self._load_db).sum()) / self._load_samples

    def _columns_of(self, cell_id: Int64Array) -> tuple[Int64Array, BoolArray]:
        """Each cell's column, and whether it has one."""
        return _find(self.map.cell_id, cell_id)

    def _by_cell(self, cell_id: Int64Array, values: Float32Array) -> Float32Array:
        """From (UAVs, candidates) to (UAVs, mapped cells), with NaN for a cell that is no candidate."""
        cells, is_mapped = self._columns_of(cell_id)
        by_cell = np.full((len(cells), len(self.map.cell_id)), np.nan, np.float32)
        by_cell[np.nonzero(is_mapped)[0], cells[is_mapped]] = values[is_mapped]
        return by_cell


class _Uavs:
    """What is remembered of each UAV from one report or briefing to the next."""

    def __init__(self, ue_id: Int64Array, cells: int) -> None:
        count = len(ue_id)
        self.ue_id = ue_id
        """In rising order."""
        self.serving_cell = np.full(count, NO_CELL)
        self.tracked_sinr_db = np.full((count, cells), np.nan, np.float32)
        self.next_fix_m = np.full((count, 3), np.nan, np.float32)
        self.course_error_m = np.zeros(count, np.float32)
        self.outlook_row = np.full(count, -1)
        """It is -1 for a UAV that is off its plan or off the map."""
        self.level_sum_dbm = np.zeros((count, cells), np.float32)
        """Over the reports since the last briefing. It is NaN for a cell that one of them lacked."""
        self.time_sum_ms = np.zeros(count)
        self.reports = np.zeros(count, np.int64)

    def rows_of(self, ue_id: Int64Array) -> tuple[Int64Array, BoolArray]:
        """Each UE's row, and whether it has one."""
        return _find(self.ue_id, ue_id)

    def carried_over(self, ue_id: Int64Array) -> "_Uavs":
        """The same for another list of UAVs, none of which has an outlook yet."""
        uavs = _Uavs(ue_id, self.level_sum_dbm.shape[1])
        rows, is_known = self.rows_of(ue_id)
        for name, column in vars(self).items():
            getattr(uavs, name)[is_known] = column[rows[is_known]]
        uavs.outlook_row[:] = -1
        return uavs

    def forget_reports(self) -> None:
        self.level_sum_dbm[:] = 0
        self.time_sum_ms[:] = 0
        self.reports[:] = 0


def _find(rising: Int64Array, wanted: Int64Array) -> tuple[Int64Array, BoolArray]:
    """The index of each wanted value, and whether it is there at all."""
    after = rising.searchsorted(wanted, "right")
    return np.maximum(after - 1, 0), after > rising.searchsorted(wanted)


def scaled_sinr(sinr_db: Float32Array | float) -> Float32Array | float:
    """As the network is given it."""
    return (sinr_db - OUTAGE_DB) / 4 - 1


def outage_chance(mapped_db: Float32Array, map_error_db: Float32Array) -> Float32Array:
    """For a forecast of the next few reports. Its error is logistic, and larger where the map has promised too much."""
    forecast_error_db = FORECAST_ERROR_DB + DISTRUST * np.maximum(-map_error_db, 0)
    margin = (mapped_db + map_error_db - OUTAGE_DB) / forecast_error_db
    chance: Float32Array = 1 / (1 + np.exp(np.minimum(margin, 30)))
    return chance


def measured_sinr_db(rsrp_dbm: Float32Array, serving_sinr_db: Float32Array, load_db: float) -> Float32Array:
    """(UAVs, candidates) what each cell would give as the serving one. A report without SINR has it estimated."""
    load = 10 ** (load_db / 10)
    power_mw = 10 ** (rsrp_dbm / 10)
    unwanted_mw = 10 ** ((rsrp_dbm[:, 0] - serving_sinr_db) / 10)
    if np.isnan(unwanted_mw).any():
        unwanted_mw = load * np.nansum(power_mw[:, 1:], axis=1) + 1e-13
    # The serving cell becomes an interferer, and the neighbour stops being one.
    rest_mw = np.maximum(unwanted_mw[:, None] - load * power_mw, 0) + load * power_mw[:, :1]
    rest_mw[:, 0] = unwanted_mw
    sinr_db: Float32Array = rsrp_dbm - 10 * np.log10(rest_mw)
    return sinr_db
