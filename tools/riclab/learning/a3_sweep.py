"""Many settings of the `a3` app in one run. Levels never depend on an app, so all settings share one radio.

These kernels embed those of `procedures`, and Numba's cache does not notice a change there: run `make clean` after one.
"""

from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import Any

import numpy as np

from e2sim.ran import measurements, procedures
from e2sim.ran.compiled import f32
from e2sim.ran.kpis import score
from e2sim.ran.network import Network
from e2sim.ran.procedures import CONNECTED, NONE, Records
from e2sim.ran.radio import ModelRadio
from e2sim.scenario import Scenario
from ric.transport.clock import Clock
from ric_schemas.columns import Float32Array, Float64Array, Int64Array
from ric_schemas.errors import InputError
from ric_schemas.kernels import kernel
from ric_schemas.kpis import Kpis
from riclab.learning.episode import tick_after

NEIGHBOURS = 8

# They free the interpreter's lock, so that threads can use every core.
_kernel = partial(kernel, nogil=True)


def sweep_a3(scenario: Scenario, seed: int, settings: Sequence[tuple[float, int]]) -> list[Kpis]:
    """For each offset in dB and time-to-trigger in ms, the KPIs that a run through the RIC gives."""
    if any(offset_db < 0 for offset_db, _ in settings):
        raise InputError("a sweep of A3 takes no negative offset")
    networks, controls = _Networks(scenario, seed, settings), Clock()
    while not networks.ended:
        tick_after(controls, networks)
        controls.call_at(networks.now_ms + scenario.control_delay_ms, partial(networks.admit, *networks.trigger()))
    return [networks.kpis(setting) for setting in range(len(settings))]


class _Networks(Network):
    """A network whose state has a leading axis of settings."""

    def __init__(self, scenario: Scenario, seed: int, settings: Sequence[tuple[float, int]]) -> None:
        super().__init__(scenario, ModelRadio(scenario, seed))
        self._everyone = np.arange(len(self.ues))
        for name in "ues", "counters", "unscored", "cell_counters", "_history":
            setattr(self, name, np.stack([getattr(self, name)] * len(settings)))
        self._offset_db = np.array([offset_db for offset_db, _ in settings], f32)
        self._ttt_ms = np.array([ttt_ms for _, ttt_ms in settings], np.int64)
        # For each setting and UE: the neighbours that meet the condition, ended by NONE; since when; and against whom.
        self._entered = np.full((*self.ues.shape, NEIGHBOURS + 1), NONE)
        self._since_ms = np.zeros_like(self._entered)
        self._against = np.full(self.ues.shape, NONE)

    def trigger(self) -> tuple[Int64Array, Int64Array]:
        """Each UE's target cell or NONE, and the gNB to ask, as (settings, ues)."""
        levels, cells = self.radio.measured_dbm, np.arange(len(self.cells.id))
        # With no cell serving, the neighbours are the strongest of all. Only those can lead the serving cell.
        nowhere = np.full_like(self._everyone, NONE)
        *_, strongest, strongest_dbm, _ = measurements.measure(
            levels, levels, cells, nowhere, self._everyone, NEIGHBOURS, 0.0, 1.0
        )
        lowest, steps = f32(measurements.LOWEST_DBM), f32(measurements.STEPS_PER_DB)
        reported_dbm: Any = np.floor((levels - lowest) * steps + f32(0.5)) / steps + lowest
        timers = self._offset_db, self._ttt_ms, self._entered, self._since_ms, self._against
        targets = _trigger(self.ues, reported_dbm, strongest, strongest_dbm, *timers, self.now_ms)
        return targets, self.cells.gnb[self.ues["serving"]]

    def admit(self, targets: Int64Array, asked_gnb: Int64Array) -> None:
        if not self.ended:
            _admit(self.ues, self.cells.gnb, self._rules, self.now_ms, np.unique(self.cells.gnb), targets, asked_gnb)

    def kpis(self, setting: int) -> Kpis:
        one = copy(self)
        one.counters, one.unscored, one.radio = self.counters[setting], self.unscored[setting], copy(self.radio)
        one.radio.mode = None
        return score(one).kpis

    def _run(self, until_ms: int) -> None:
        state = self.ues, self.counters, self.cell_counters, self.cells.gnb, self.radio.rsrp_dbm, self.radio.total_mw
        _advance(*state, self._rules, self._quotas, self.now_ms, until_ms, self._event_buffer)
        self.now_ms = until_ms

    def _monitor(self) -> None:
        if self.ues.ndim == 1:
            super()._monitor()
        else:
            _monitor(self.ues, self._history, self.radio.rsrp_dbm, self.radio.total_mw, self._rules, self.now_ms)


@_kernel
def _advance(
    ues: Records,
    counters: Records,
    cells: Records,
    cell_gnb: Int64Array,
    rsrp_dbm: Float32Array,
    total_mw: Float64Array,
    rules: Records,
    quotas: Float64Array,
    now_ms: int,
    until_ms: int,
    events: Int64Array,
) -> None:
    for each in range(len(ues)):
        procedures.advance(
            ues[each],
            counters[each],
            cells[each],
            cell_gnb,
            rsrp_dbm,
            total_mw,
            rules,
            quotas,
            now_ms,
            until_ms,
            events,
        )


@_kernel
def _monitor(
    ues: Records, history: Float64Array, rsrp_dbm: Float32Array, total_mw: Float64Array, rules: Records, now_ms: int
) -> None:
    for each in range(len(ues)):
        procedures.monitor(ues[each], history[each], rsrp_dbm, total_mw, rules, now_ms)


@_kernel
def _admit(
    ues: Records,
    cell_gnb: Int64Array,
    rules: Records,
    now_ms: int,
    gnbs: Int64Array,
    targets: Int64Array,
    asked_gnb: Int64Array,
) -> None:
    count = targets.shape[1]
    rows, cells, verdicts = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, np.int64)
    for each in range(len(ues)):
        for gnb in gnbs:
            asked = 0
            for ue in range(count):
                if targets[each, ue] != NONE and asked_gnb[each, ue] == gnb:
                    rows[asked], cells[asked] = ue, targets[each, ue]
                    asked += 1
            if asked:
                procedures.admit(ues[each], cell_gnb, rules, now_ms, gnb, rows[:asked], cells[:asked], verdicts)


@_kernel
def _trigger(
    ues: Records,
    reported_dbm: Float32Array,
    strongest: Int64Array,
    strongest_dbm: Float32Array,
    offset_db: Float32Array,
    ttt_ms: Int64Array,
    entered: Int64Array,
    since_ms: Int64Array,
    against: Int64Array,
    now_ms: int,
) -> Int64Array:
    """What `events.a3` and `events.TimeToTrigger` do, for every setting."""
    targets = np.empty(ues.shape, np.int64)
    starts_ms = np.empty(NEIGHBOURS, np.int64)
    for each in range(len(ues)):
        for index in range(ues.shape[1]):
            ue = ues[each, index]
            if against[each, index] != ue.serving:
                against[each, index], entered[each, index, 0] = ue.serving, NONE
            threshold_dbm = reported_dbm[ue.serving, index] + offset_db[each]
            count, target = 0, NONE
            while ue.state == CONNECTED and count < NEIGHBOURS and strongest_dbm[index, count] > threshold_dbm:
                cell, slot = strongest[index, count], 0
                while entered[each, index, slot] != NONE and entered[each, index, slot] != cell:
                    slot += 1
                starts_ms[count] = since_ms[each, index, slot] if entered[each, index, slot] == cell else now_ms
                if target == NONE and now_ms - starts_ms[count] >= ttt_ms[each]:
                    target = cell
                count += 1
            for slot in range(count):
                entered[each, index, slot], since_ms[each, index, slot] = strongest[index, slot], starts_ms[slot]
            entered[each, index, count], targets[each, index] = NONE, target
    return targets
