"""One simulated gNB as an E2 node: the reports that it sends, and the controls that it carries out."""

from collections.abc import Callable
from functools import partial

import numpy as np

from e2sim.controls import EXECUTORS, Executor
from e2sim.kpm import KpmReporter, measurements_of
from e2sim.kpm_cell_pairs import CellPairReporter
from e2sim.own_mobility import Approval
from e2sim.reporters import CellStateReporter, EventReporter, MeasurementReporter, Reporter
from e2sim.stepper import Ran
from ric.transport.agent import E2Agent, SubscribedAction
from ric_schemas import e2ap, kpm, rc
from ric_schemas.identifiers import Cause
from ric_schemas.message import Message, Refused
from ric_schemas.service_models import CCC_FUNCTION, RC_FUNCTION, kpm_function

FUNCTIONS = (kpm_function(measurements_of), RC_FUNCTION)

REPORTERS: dict[str, Callable[..., Reporter]] = {
    "ccc-cells": CellStateReporter,
    "rc-events": EventReporter,
    "kpm": KpmReporter,
    "rc-measurements": MeasurementReporter,
}
"""By the kind of action. In this order, an app hears what happened, the load, and last the levels that it acts on."""


class SimulatedNode(E2Agent):
    def __init__(self, ran: Ran, gnb: int, send: Callable[[Message], None]) -> None:
        network = ran.network
        cells = tuple(
            e2ap.Cell(
                id=network.cells.id[index],
                pci=network.cells.pci[index],
                max_ues=network.max_ues_per_cell,
                carrier_ghz=None if network.cells.carrier_ghz is None else network.cells.carrier_ghz[index],
                bandwidth_mhz=None if network.cells.bandwidth_mhz is None else network.cells.bandwidth_mhz[index],
            )
            for index in np.flatnonzero(network.cells.gnb == gnb)
        )
        layout = network.scenario.layout
        # A recording cannot tell what would have happened without a cell.
        functions = (*FUNCTIONS, CCC_FUNCTION) if network.radio.has_sinr else FUNCTIONS
        setup = e2ap.SetupRequest(
            plmn=layout.plmn, gnb_id=gnb, ran_functions=functions, cells=cells, slices=tuple(network.slices)
        )
        super().__init__(layout.node_name(gnb), setup, ran.clock, send)
        self._ran = ran
        self._gnb = gnb
        self._mobility = ran.own_mobility[gnb]
        self._reporters: dict[SubscribedAction, Reporter] = {}

    def report(self) -> None:
        """Send the reports that are due at this tick."""
        for subscribed, reporter in self._reporters.items():
            content = reporter.report()
            if content is not None:
                self.indicate(subscribed, content)

    def admit(self, subscribed: SubscribedAction, standing: list[SubscribedAction]) -> None:
        request = subscribed.request
        action = subscribed.action
        definition = action.definition
        function = self.function(request.ran_function_id).short_name
        if isinstance(definition, e2ap.Opaque) or (function, action.type) != (definition.function, definition.service):
            raise Refused(Cause.ACTION_NOT_SUPPORTED, f"{function} has no {action.type} action {definition.kind}")
        if isinstance(definition, rc.MobilityPolicy):
            self._mobility.check(definition.rules)
        elif isinstance(definition, rc.InsertDefinition):
            if any(other.action.type == "insert" for other in standing):
                raise Refused(Cause.DUPLICATE_EVENT_TRIGGER, "another subscription already approves handovers")
        else:
            make_reporter = REPORTERS[definition.kind]
            if isinstance(definition, kpm.KpmDefinition) and definition.by_neighbour:
                make_reporter = CellPairReporter
            period_ms = request.reporting_period_ms
            self._reporters[subscribed] = make_reporter(self._ran.network, self._gnb, period_ms, definition)

    def actions_changed(self) -> None:
        reports = sorted((each for each in self.actions if each in self._reporters), key=_report_order)
        self._reporters = {subscribed: self._reporters[subscribed] for subscribed in reports}

        rules: list[rc.MobilityRule] = []
        approval = None
        for subscribed in self.actions:
            definition = subscribed.action.definition
            if isinstance(definition, rc.MobilityPolicy):
                rules += definition.rules
            elif isinstance(definition, rc.InsertDefinition):
                approval = Approval(definition, partial(self.indicate, subscribed))
        self._mobility.configure(rules, approval)

    def take_control(self, message: Message, request: e2ap.ControlRequest) -> None:
        resets = self.resets

        def carry_out() -> None:
            if resets != self.resets:
                return
            try:
                refusals = self._executor(request)(self._ran, self._gnb, request.message)
            except Refused as refusal:
                self.send(message.refuse(refusal.cause, refusal.detail))
            else:
                self.answer_control(message, request.message, refusals)

        self._ran.after_control_delay(carry_out)

    def _executor(self, request: e2ap.ControlRequest) -> Executor:
        control = request.message
        function = self.function(request.ran_function_id)
        if not any(style.service == "control" for style in function.styles):
            raise Refused(Cause.ACTION_NOT_SUPPORTED, f"RAN function {function.id} takes no controls")
        if control.kind not in EXECUTORS or control.function != function.short_name:
            raise Refused(Cause.CONTROL_MESSAGE_INVALID, f"{function.short_name} has no {control.kind} control here")
        if self._ran.network.ended:
            raise Refused(e2ap.RUN_ENDED.cause, e2ap.RUN_ENDED.detail)
        return EXECUTORS[control.kind]


def _report_order(subscribed: SubscribedAction) -> tuple[int, str]:
    """Return a sort key from the request alone, so that one app's subscriptions never reorder another's reports."""
    return list(REPORTERS).index(subscribed.action.definition.kind), subscribed.request.model_dump_json()
