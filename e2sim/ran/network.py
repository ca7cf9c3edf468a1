"""A whole RAN on a millisecond clock. It calls the steps of the model in turn.

At each measurement:        levels (`radio`) -> `cell_states` -> `interference` -> `link_monitor` -> the next arrivals
For each span in between:   `user_plane` or `scheduler` -> accounting -> `link_monitor` -> the transitions that end it
"""

import copy
import math
from typing import Protocol, Self
from weakref import WeakSet

import numpy as np

from e2sim.ran import measurements, procedures, state
from e2sim.ran.accounting import account
from e2sim.ran.cell_states import AWAKE, CellStates
from e2sim.ran.conditional import ConditionalHandovers
from e2sim.ran.interference import Interference
from e2sim.ran.link_monitor import LinkMonitor
from e2sim.ran.measurements import Measurements
from e2sim.ran.power import PowerModel
from e2sim.ran.radio import RadioSource
from e2sim.ran.scheduler import Scheduler
from e2sim.ran.user_plane import UserPlane
from e2sim.scenario import Scenario
from ric_schemas.columns import Int64Array


class Sampler(Protocol):
    """Takes values between ticks."""

    def sample_until(self, until_ms: int) -> None:
        """Called just before the network advances to `until_ms`."""


class Network:
    """UE ids count from 0, so a UE's id is its index. The caller moves time on with `advance` and `tick`.

    Any of `radio`, `interference` and `scheduler` may be another object with the same methods.
    """

    def __init__(self, scenario: Scenario, radio: RadioSource, endless: bool = False) -> None:
        self.scenario = scenario
        self.radio = radio
        self.cells = radio.cells
        self.gnbs: list[int] = np.unique(self.cells.gnb).tolist()
        self.now_ms = 0
        self.last_tick_ms = 0
        self.end_ms = state.NEVER if endless else radio.end_ms
        self.next_tick_ms = min(radio.measure(0), self.end_ms)
        self.max_ues_per_cell = scenario.max_ues_per_cell if radio.has_sinr else None
        self.rules = self._make_rules()

        self.ues = state.new_ues(radio.first_cells())
        ue_count = len(self.ues)
        self.serving: Int64Array = self.ues["serving"]
        self.counters = np.zeros(ue_count, state.UE_COUNTERS)
        self.cell_counters = np.zeros(len(self.cells.id), state.CELL_COUNTERS)
        self.unscored = self.counters.copy()
        """The counters as they stood at the end of the warm-up."""
        self.unscored_cells = self.cell_counters.copy()
        self.events: list[Int64Array] = []
        """Arrays whose rows are time, UE, event, source index, target index and cause. The reader clears the list."""
        self.samplers: WeakSet[Sampler] = WeakSet()
        """Each is called for as long as its owner keeps it."""

        self.interference = Interference(scenario.radio, self.cells, ue_count)
        if not radio.has_sinr:
            self.interference.links["noise_mw"] = math.nan
        self.scheduler = Scheduler(ue_count, len(self.cells.id), [each.quota for each in scenario.slices])
        self.user_plane: UserPlane | None = None
        """None if there is nothing but round robin among full downlink buffers, which needs no queues."""
        if scenario.needs_queues and radio.has_sinr:
            self.user_plane = UserPlane(scenario, radio, self.interference.links, ue_count)
        self.slices = [each.announced() for each in scenario.slices] if self.user_plane else []
        self._busy_before_ms = np.zeros(len(self.cells.id))
        self.conditional = ConditionalHandovers()
        self.power = PowerModel(scenario, self.cells)
        self.cell_states = CellStates(scenario, radio, self.interference.links)
        self.cell_index = {cell_id: index for index, cell_id in enumerate(self.cells.id.tolist())}
        self._monitor = LinkMonitor(self.rules, scenario.tick_ms, radio, self.interference)
        self._event_buffer = np.zeros((6, procedures.EVENTS_PER_UE * ue_count), np.int64)
        self._occupancy_buffer = np.zeros(len(self.cells.id), np.int64)
        self.cell_states.tick(self.ues, self.now_ms, self.hand_over)
        self._take_levels()

    @property
    def ended(self) -> bool:
        return self.now_ms >= self.end_ms

    @property
    def slice_of(self) -> Int64Array:
        """(ues,) each UE's index into `slices`. The index after the last is for UEs in no slice."""
        return self.user_plane.slice_of if self.user_plane else np.zeros(len(self.ues), np.int64)

    def compile(self) -> None:
        """Load every kernel now, so that none stalls a run on the wall clock."""
        self.measure(self.ues_of(0)[:0], 1)
        self.compile_procedures()
        if self.end_ms == state.NEVER:  # A run with an end is in lockstep, where a rare kernel can wait.
            self.scheduler.compile(self.ues, self.cell_counters)
            self.conditional.compile(self)

    def compile_procedures(self) -> None:
        """Load the kernels that serve UEs and move them between cells. `compile_ahead` does so in another process."""
        self._serve(self.now_ms)
        self._make_transitions()
        self._run(self.now_ms)
        nobody = np.empty(0, np.int64)
        self.hand_over(0, nobody, nobody)

    def fork(self) -> Self:
        """A copy that can `advance` up to the next tick without changing this network."""
        fork = copy.copy(self)
        fork.ues = self.ues.copy()
        fork.serving = fork.ues["serving"]
        fork.counters = self.counters.copy()
        fork.cell_counters = self.cell_counters.copy()
        fork._monitor = self._monitor.fork()
        fork.user_plane = self.user_plane and self.user_plane.fork()
        fork.conditional = self.conditional.fork()
        fork.events = []
        fork.samplers = WeakSet()
        return fork

    def advance(self, until_ms: int) -> None:
        """Carry out all that is due up to `until_ms` inclusive, which is no later than the next tick."""
        if self.samplers:
            for sampler in self.samplers:
                sampler.sample_until(until_ms)
        if self.now_ms < self.radio.scored_from_ms <= until_ms:
            self._run(self.radio.scored_from_ms)
            self.unscored = self.counters.copy()
            self.unscored_cells = self.cell_counters.copy()
            if self.user_plane:
                self.user_plane.start_scoring()
        self._run(until_ms)

    def tick(self) -> None:
        """Go to the next measurement. What is due at its time happens first."""
        span_ms = self.next_tick_ms - self.last_tick_ms
        self.last_tick_ms = self.next_tick_ms
        self.advance(self.last_tick_ms)
        if self.user_plane:
            self.user_plane.sla.tick(self.now_ms, self.ended)
        if self.scenario.radio.interfering_load == "coupled" and span_ms:
            self._couple_load(span_ms)
        if not self.ended:
            self.conditional.deliver_commands(self)
            self.next_tick_ms = min(self.radio.measure(self.now_ms), self.end_ms)
            self.cell_states.tick(self.ues, self.now_ms, self.hand_over)
            self._take_levels()
            self.conditional.execute(self)
            if not self.cell_states.is_normal:
                self._run(self.now_ms)

    def hand_over(self, gnb: int, ue_id: Int64Array, target_cell: Int64Array) -> dict[int, int]:
        """Ask a gNB for handovers now. Returns the verdict of each row that it refused."""
        self.conditional.deliver_commands(self)
        targets = np.array([self.cell_index.get(cell, state.NONE) for cell in target_cell.tolist()], np.int64)
        asleep = None
        if not self.cell_states.is_normal:
            asleep = (targets != state.NONE) & (self.cell_states.state[targets] != AWAKE)
            targets[asleep] = state.NONE
        verdicts = np.empty(len(targets), np.int64)
        occupancy = procedures.count_places(self.ues, self.conditional.candidates, len(self.cells.id))
        tables = self.ues, self.conditional.candidates, self.cells.gnb, occupancy
        # The copy spares a second compilation for read-only input.
        if not procedures.admit(*tables, self.rules, self.now_ms, gnb, ue_id.copy(), targets, verdicts):
            return {}
        if asleep is not None:
            verdicts[asleep & (verdicts == procedures.UNKNOWN_CELL)] = procedures.CELL_ASLEEP
        return {row: verdict for row, verdict in enumerate(verdicts.tolist()) if verdict != procedures.ADMITTED}

    def ues_of(self, gnb: int, connected: bool = False) -> Int64Array:
        """A gNB's UEs. With `connected`, only those that have a cell which hears them, and are not leaving it."""
        ue_id = procedures.select(self.ues, self.cells.gnb, gnb, connected)
        if connected and not self.cell_states.is_normal:
            return ue_id[~self.cell_states.failed[self.serving[ue_id]]]
        return ue_id

    def measure(self, ue_id: Int64Array, neighbours: int) -> Measurements:
        """What these UEs report: their serving cell, and so many of the strongest others."""
        levels = self.levels.measured_dbm, self.levels.serving_dbm, self.cells.id
        interference = self.interference
        background = interference.links, interference.coupling, interference.carriers
        return measurements.measure(*levels, self.serving[ue_id], ue_id, neighbours, *background)

    def _take_levels(self) -> None:
        self.levels = self.cell_states.levels()
        rsrp_dbm = self.levels.rsrp_dbm
        self._monitor.take_load(self.ues, self.interference)
        self.interference.update(rsrp_dbm)
        self._monitor.take_levels(self.ues, rsrp_dbm, self.interference, self.now_ms)
        if self.user_plane:
            self.user_plane.start_tick(self.ues, rsrp_dbm, self.scheduler, self.now_ms, self.next_tick_ms)

    def _couple_load(self, span_ms: int) -> None:
        """Each cell interferes during the coming tick by the share of its PRBs that it used in the last."""
        busy_ms = self.cell_counters["busy_ms"].copy()
        self.interference.load[:] = (busy_ms - self._busy_before_ms) / span_ms
        self._busy_before_ms = busy_ms

    def _run(self, until_ms: int) -> None:
        while (transition_ms := self._next_transition_ms()) <= until_ms:
            if transition_ms > self.now_ms:
                self._serve(transition_ms)
            self._make_transitions()
        if until_ms > self.now_ms:
            self._serve(until_ms)

    def _next_transition_ms(self) -> int:
        return min(procedures.next_transition_ms(self.ues), self._monitor.span_limit_ms(self.now_ms))

    def _serve(self, until_ms: int) -> None:
        """Serve the UEs for a span in which no level and no connection changes."""
        span_ms = until_ms - self.now_ms
        if self.user_plane:
            self.user_plane.serve(self.ues, self.cell_counters, self.scheduler, self.now_ms, until_ms)
        else:
            self.scheduler.allocate(self.ues, self.cell_counters, span_ms)
        account(self.ues, self.counters, self.cell_counters, span_ms)
        if not self.cell_states.is_normal:
            self.cell_counters["asleep_ms"] += span_ms * self.cell_states.saving
        self._monitor.follow(self.ues, self.counters, self.now_ms, until_ms)
        self.now_ms = until_ms

    def _make_transitions(self) -> None:
        tables = self.ues, self.conditional.candidates, self.counters, self.cell_counters, self.cells.gnb
        levels = *self._monitor.levels_at(self.ues, self.interference, self.now_ms), self.interference.links
        buffers = self._event_buffer, self._occupancy_buffer
        count = procedures.make_transitions(*tables, *levels, self.rules, self.now_ms, *buffers)
        if count:
            self.events.append(self._event_buffer[:, :count].copy())
            self.radio.follow(self.events[-1])

    def _make_rules(self) -> state.Records:
        handover = self.scenario.handover
        rules = np.zeros(1, state.RULES)
        for name in "preparation_ms", "interruption_ms", "t310_ms", "reestablishment_ms":
            rules[name] = getattr(handover, name)
        rules["recovery_ms"] = self.scenario.conditional_handover.recovery_ms
        rules["max_ues"] = self.max_ues_per_cell or state.NEVER
        rules["qout"] = 10 ** (handover.qout_db / 10)
        rules["qin"] = 10 ** (handover.qin_db / 10)
        return rules
