"""One run without the RIC: an observer gets the reports that an app would, and its handovers take the same delay."""

from collections.abc import Iterable

import numpy as np

from e2sim.kpm import KpmReporter
from e2sim.o1 import O1Collector, feedback
from e2sim.own_mobility import OwnMobility
from e2sim.ran.network import Network
from e2sim.ran.procedures import snapshot
from e2sim.ran.radio import ModelRadio
from e2sim.reporters import EventReporter, MeasurementReporter, Period, Reporter
from e2sim.scenario import Scenario
from ric.sdk.observation import Enricher, Handovers, Observation, Observer
from ric.sdk.reports import REPORTS, KpmReport, UeEvents, UeMeasurements
from ric.transport.clock import Clock
from ric_schemas.columns import BoolArray, Int64Array
from ric_schemas.kpm import KpmDefinition, Measurement
from ric_schemas.o1 import O1Feedback
from ric_schemas.rc import MobilityRule


def own_mobility(network: Network, ue_ids: Iterable[int] = ()) -> list[OwnMobility]:
    """The A3 of each gNB, turned on for these UEs."""
    rules = [MobilityRule(ue_ids=ids)] if (ids := tuple(ue_ids)) else []
    gnbs = [OwnMobility(network, gnb, Clock()) for gnb in np.unique(network.cells.gnb).tolist()]
    for gnb in gnbs:
        gnb.configure(rules, None)
    return gnbs


def ask_for_handovers(controls: Clock, network: Network, gnb: int, ue_id: Int64Array, target_cell: Int64Array) -> None:
    """The gNB gets the control after the scenario's delay."""
    if len(ue_id):
        due_ms = network.now_ms + network.scenario.control_delay_ms
        controls.call_at(due_ms, lambda: network.ended or network.hand_over(gnb, ue_id, target_cell))


def tick_after(controls: Clock, network: Network) -> None:
    """Go to the next measurement, carrying out each control on the way at its time."""
    while (due_ms := controls.next_due_ms()) <= network.next_tick_ms:
        network.advance(due_ms)
        controls.now_ms = due_ms
        controls.fire_due()
    network.tick()


class Episode:
    """The observer moves the first `controlled` UEs, and the RAN's own A3 the others. It starts at a decision."""

    def __init__(
        self, scenario: Scenario, seed: int, observer: Observer, controlled: int, enrichment: Enricher | None = None
    ) -> None:
        self.network = network = Network(scenario, ModelRadio(scenario, seed))
        self.observer, self.controlled = observer, controlled
        self.observations: list[tuple[int, Observation]] = []
        """Of the decision that is due, by gNB. There are none at the end."""
        self._reporters = {gnb: self._subscribe(gnb) for gnb in np.unique(network.cells.gnb).tolist()}
        self._own_mobility = own_mobility(network, range(controlled, scenario.ues.count))
        self._o1 = O1Collector(network, seed) if enrichment or observer.wants("on_o1") else None
        self._enrichment = enrichment
        self._decisions = Period(observer.period_ms, 0)
        self._controls = Clock()
        self._run_to_decision()

    def step(self, action: Int64Array) -> O1Feedback:
        """Take an action for each controlled UE. Returns what all UEs got until the next decision."""
        before = snapshot(self.network.counters)
        everyone = np.zeros(len(before), np.int64)
        everyone[: self.controlled] = action
        for gnb, observation in self.observations:
            self._control(gnb, self.observer.act(observation, everyone[observation.ue_id]))
        self._run_to_decision()
        return feedback(self.network, before)

    def controlled_among(self, ue_id: Int64Array) -> BoolArray | slice:
        return slice(None) if self.controlled == len(self.network.ues) else ue_id < self.controlled

    def _subscribe(self, gnb: int) -> list[Reporter]:
        network, observer = self.network, self.observer
        reporters: list[Reporter] = [EventReporter(network, gnb, None)] if observer.wants("on_events") else []
        if observer.wants("on_load"):
            load = KpmDefinition(style=1, measurements=tuple(Measurement(name=n) for n in observer.cell_measurements))
            reporters.append(KpmReporter(network, gnb, observer.load_period_ms, load))
        return [*reporters, MeasurementReporter(network, gnb, observer.report_ms, observer.neighbours)]

    def _run_to_decision(self) -> None:
        network = self.network
        self.observations = []
        while not (self.observations or network.ended):
            tick_after(self._controls, network)
            if not network.ended:
                self._report()

    def _report(self) -> None:
        """In the simulator's order: reports are made, the RAN moves its own UEs, and O1 data is collected."""
        network, observer = self.network, self.observer
        messages = [(gnb, each.report()) for gnb, reporters in self._reporters.items() for each in reporters]
        for mobility in self._own_mobility:
            mobility.tick()
        network.events.clear()
        if self._o1 and (data := self._o1.collect()):
            observer.on_o1(data)
            for information in self._enrichment(data) if self._enrichment else ():
                observer.on_enrichment(information)

        due = None
        for gnb, message in messages:
            if message is None:
                continue
            kind, *columns = vars(message).values()
            match REPORTS[kind](network.scenario.layout.node_name(gnb), network.now_ms, *columns):
                case UeEvents() as events:
                    observer.on_events(events)
                case KpmReport() as load:
                    observer.on_load(load)
                case UeMeasurements() as report:
                    due = self._decisions.ended(network.now_ms) if due is None else due
                    if due:
                        self.observations.append((gnb, observer.observe(report)))
                    else:
                        self._control(gnb, observer.between(report))

    def _control(self, gnb: int, handovers: Handovers) -> None:
        ue_id, target_cell = handovers
        ours = self.controlled_among(ue_id)
        ask_for_handovers(self._controls, self.network, gnb, ue_id[ours], target_cell[ours])
