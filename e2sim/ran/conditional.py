"""Conditional handover (TS 38.300 clause 9.2.3.4): cells are prepared early, and the UE moves to one by itself.

This module prepares the candidates and tests the UEs' conditions. `procedures` ends the executions that start here.
"""

import copy
from typing import NamedTuple, Protocol, Self

import numpy as np

from e2sim.ran import procedures
from e2sim.ran.cell_states import AWAKE, CellStates, Levels
from e2sim.ran.layout import Cells
from e2sim.ran.state import CONNECTED, EXECUTING, NEVER, NONE, PREPARING, Records, new_candidates
from e2sim.scenario import Scenario
from ric import events
from ric_schemas.columns import BoolArray, Float32Array, Int64Array
from ric_schemas.kernels import in_place
from ric_schemas.rc import MAX_CANDIDATES


class NetworkState(Protocol):
    """What conditional handover reads and changes of the `Network` that owns it."""

    scenario: Scenario
    levels: Levels
    cell_states: CellStates
    cells: Cells
    cell_index: dict[int, int]
    max_ues_per_cell: int | None
    now_ms: int
    ues: Records
    serving: Int64Array
    counters: Records
    cell_counters: Records


class Preparation(NamedTuple):
    """The candidates that one UE is to have from now on, as cell identities, and its condition for moving."""

    ue: int
    cells: tuple[int, ...]
    offset_db: float
    ttt_ms: int


class Verdict(NamedTuple):
    """One of the verdicts of `procedures`, and the identity of the cell that it is about, if any."""

    code: int
    cell: int = NONE


class ConditionalHandovers:
    """The candidate cells of a network's UEs."""

    def __init__(self) -> None:
        self.candidates = new_candidates(0)
        """A record for each UE. It stays empty, and costs no time, until the first preparation."""
        self._ue_id = np.arange(0)
        self._timers = events.TimeToTrigger()

    def fork(self) -> Self:
        """A copy for a network that makes transitions, but takes no measurements."""
        if not len(self.candidates):
            return self
        fork = copy.copy(self)
        fork.candidates = self.candidates.copy()
        return fork

    def prepare(self, network: NetworkState, gnb: int, preparations: list[Preparation]) -> list[Verdict]:
        """Reserve the places, and send the commands, that `gnb` can. A refused preparation changes nothing."""
        if not len(self.candidates):
            self.candidates = new_candidates(len(network.ues))
            self._ue_id = np.arange(len(network.ues))
        self.deliver_commands(network)
        occupancy = procedures.count_places(network.ues, self.candidates, len(network.cells.id)).tolist()
        verdicts = []
        for preparation in preparations:
            verdict = _check(network, gnb, preparation)
            if verdict.code == procedures.ADMITTED:
                verdict = self._reserve(network, preparation, occupancy)
            verdicts.append(verdict)
        return verdicts

    def deliver_commands(self, network: NetworkState) -> None:
        """Give UEs the commands that are due. None gets through while T310 runs, so the cell keeps sending it."""
        if len(self.candidates):
            _deliver_commands(network.ues, self.candidates, network.scenario.handover.t310_ms, network.now_ms)

    def execute(self, network: NetworkState) -> None:
        """Start the handover of each UE whose condition has held long enough. It needs no command, and stops T310."""
        candidates = self.candidates
        if not len(candidates):
            return
        entered, candidate_dbm = self._test_conditions(network, candidates)
        cells = self._ue_id, network.serving, candidates["cells"]
        moving, target = self._timers.update(network.now_ms, candidates["ttt_ms"], entered, *cells, candidate_dbm)
        if len(moving):
            _start_executions(network.ues, moving, target, network.now_ms + network.scenario.handover.interruption_ms)

    def compile(self, network: NetworkState) -> None:
        """Load the kernels that the first preparation would need."""
        nobody = np.empty(0, np.int64)
        _deliver_commands(network.ues, new_candidates(0), 0, 0)
        self._test_conditions(network, new_candidates(0))
        _start_executions(network.ues, nobody, nobody, 0)

    def _test_conditions(self, network: NetworkState, candidates: Records) -> tuple[BoolArray, Float32Array]:
        """Whether each candidate (ues, candidates) meets its UE's condition now, and the level of those that do."""
        entered = np.zeros((len(candidates), MAX_CANDIDATES), bool)
        candidate_dbm = np.empty(entered.shape, np.float32)
        levels = network.levels.serving_dbm, network.levels.measured_dbm
        hysteresis_db = float(network.scenario.conditional_handover.hysteresis_db)
        _test_for_a3(network.ues, candidates, *levels, hysteresis_db, entered, candidate_dbm)
        return entered, candidate_dbm

    def _reserve(self, network: NetworkState, preparation: Preparation, occupancy: list[int]) -> Verdict:
        """Take a place in each cell that holds none for the UE yet, if all of them have room."""
        ue = preparation.ue
        record = self.candidates[ue]
        known = set(record["cells"].tolist())
        sent = set(record["sent_cells"].tolist())
        cells = [network.cell_index[cell] for cell in dict.fromkeys(preparation.cells)]
        added = [cell for cell in cells if cell not in known and cell not in sent]
        _count(network, ue, added, "preparation_requests")
        for cell in added:
            if occupancy[cell] >= (network.max_ues_per_cell or NEVER):
                return Verdict(procedures.CELL_FULL, int(network.cells.id[cell]))

        _count(network, ue, added, "preparations")
        network.counters["cho_preparations"][ue] += len(added)
        for cell in added:
            occupancy[cell] += 1
        for cell in sent.difference(known, cells, [NONE]):
            occupancy[cell] -= 1
        record["sent_cells"] = cells + [NONE] * (MAX_CANDIDATES - len(cells))
        record["sent_offset_db"] = preparation.offset_db
        record["sent_ttt_ms"] = preparation.ttt_ms
        record["command_ms"] = network.now_ms + network.scenario.handover.preparation_ms
        return Verdict(procedures.ADMITTED)


def _check(network: NetworkState, gnb: int, preparation: Preparation) -> Verdict:
    """Judge a preparation by all but the room in its cells."""
    ue = preparation.ue
    if not 0 <= ue < len(network.ues) or network.cells.gnb[network.serving[ue]] != gnb:
        return Verdict(procedures.UNKNOWN_UE)
    for cell in preparation.cells:
        if cell not in network.cell_index:
            return Verdict(procedures.UNKNOWN_CELL, cell)
        if network.cell_states.state[network.cell_index[cell]] != AWAKE:
            return Verdict(procedures.CELL_ASLEEP, cell)
    if network.ues["state"][ue] != CONNECTED:
        return Verdict(procedures.BUSY)
    serving_cell = int(network.cells.id[network.serving[ue]])
    if serving_cell in preparation.cells:
        return Verdict(procedures.ALREADY_SERVING, serving_cell)
    return Verdict(procedures.ADMITTED)


def _count(network: NetworkState, ue: int, cells: list[int], counter: str) -> None:
    """Add to the serving cell's counter for each of `cells`: within its gNB, or between gNBs."""
    source = network.serving[ue]
    counters: Records = network.cell_counters
    for cell in cells:
        reach = "intra" if network.cells.gnb[cell] == network.cells.gnb[source] else "inter"
        counters[f"{reach}_{counter}"][source] += 1


@in_place
def _deliver_commands(ues: Records, candidates: Records, t310_ms: int, now_ms: int) -> None:
    for index in range(len(candidates)):
        record = candidates[index]
        t310_start_ms = ues[index].t310_ms - t310_ms
        if record.command_ms <= min(now_ms, t310_start_ms) and ues[index].state <= PREPARING:
            for slot in range(MAX_CANDIDATES):
                record.cells[slot] = record.sent_cells[slot]
                record.sent_cells[slot] = NONE
            record.offset_db = record.sent_offset_db
            record.ttt_ms = record.sent_ttt_ms
            record.command_ms = NEVER


@in_place
def _test_for_a3(
    ues: Records,
    candidates: Records,
    serving_dbm: Float32Array,
    measured_dbm: Float32Array,
    hysteresis_db: float,
    entered: BoolArray,
    candidate_dbm: Float32Array,
) -> None:
    """Fill `entered` and `candidate_dbm` (ues, candidates) for the candidates of connected UEs."""
    for index in range(len(candidates)):
        record = candidates[index]
        for slot in range(MAX_CANDIDATES):
            if record.cells[slot] == NONE or ues[index].state != CONNECTED:
                break
            threshold_dbm = serving_dbm[ues[index].serving, index] + (record.offset_db + hysteresis_db)
            candidate_dbm[index, slot] = measured_dbm[record.cells[slot], index]
            entered[index, slot] = candidate_dbm[index, slot] > threshold_dbm


@in_place
def _start_executions(ues: Records, moving: Int64Array, target: Int64Array, due_ms: int) -> None:
    for row in range(len(moving)):
        ue = ues[moving[row]]
        ue.state = EXECUTING
        ue.conditional = True
        ue.target = target[row]
        ue.due_ms = due_ms
        ue.t310_ms = NEVER
