"""One gNB's E2 agent: Setup, subscriptions, controls and Reset, on top of the RAN."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from e2sim.handovers import carry_out
from e2sim.kpm import KpmReporter, measurements_of
from e2sim.own_mobility import OwnMobility
from e2sim.quotas import set_quotas
from e2sim.ran.network import Network
from e2sim.reporters import EventReporter, MeasurementReporter, Reporter
from ric.transport.clock import Clock
from ric_schemas import e2ap, kpm, rc
from ric_schemas import message_types as mt
from ric_schemas.errors import unknown
from ric_schemas.identifiers import Cause
from ric_schemas.message import Message, Refused

log = logging.getLogger(__name__)

SETUP_RETRY_MS = 1000
MAX_SUBSCRIPTIONS = 4096

KPM_FUNCTION = e2ap.RanFunction(
    id=2,
    short_name=kpm.SHORT_NAME,
    oid=kpm.OID,
    styles=tuple(
        e2ap.Style(service="report", style=style, name=name, measurements=tuple(measurements_of(style)))
        for style, name in kpm.STYLE_NAMES.items()
    ),
)
FUNCTIONS = {function.id: function for function in (KPM_FUNCTION, e2ap.RC_FUNCTION)}

# Within a tick, an app hears what happened, then the load, and last the levels that it will act on.
_REPORT_ORDER = (EventReporter, KpmReporter, MeasurementReporter)


@dataclass
class _Action:
    subscription_id: int
    request: e2ap.Action
    reporter: Reporter | None
    """None for a policy or an insert."""
    order: tuple[int, str]
    """A report's depends on the request alone, so that what one app subscribes to never reorders another's reports."""
    sent: int = 0


class E2Node:
    def __init__(self, network: Network, gnb: int, clock: Clock, send: Callable[[Message], None]) -> None:
        self.name = network.scenario.layout.node_name(gnb)
        self._network = network
        self._gnb = gnb
        self._clock = clock
        self._send = send
        self._actions: list[_Action] = []
        self._mobility = OwnMobility(network, gnb, clock)
        self._resets = 0

    def set_up(self) -> None:
        self._forget()
        network, cells = self._network, self._network.cells
        own = np.flatnonzero(cells.gnb == self._gnb)
        setup = e2ap.SetupRequest(
            plmn=network.scenario.layout.plmn,
            gnb_id=self._gnb,
            ran_functions=tuple(FUNCTIONS.values()),
            cells=tuple(e2ap.Cell(id=cells.id[i], pci=cells.pci[i], max_ues=network.max_ues_per_cell) for i in own),
        )
        self._send(Message(mt.RIC_E2_SETUP_REQ, setup, self.name))

    def report(self) -> None:
        for action in self._actions:
            if action.reporter and (content := action.reporter.report()) is not None:
                self._indicate(action, content)

    def move_ues(self) -> None:
        if (request := self._mobility.tick()) is not None:
            self._indicate(next(action for action in self._actions if action.request.type == "insert"), request)

    def receive(self, message: Message) -> None:
        """Raises Refused for a request that cannot be met."""
        match message.type:
            case mt.RIC_CONTROL_REQ:
                self._accept_control(message)
            case mt.RIC_SUB_REQ:
                self._subscribe(message)
            case mt.RIC_SUB_DEL_REQ:
                self._unsubscribe(message)
            case mt.RIC_E2_RESET_REQ:
                self._forget()
                self._send(message.reply(mt.RIC_E2_RESET_RESP))
            case mt.RIC_E2_SETUP_FAILURE:
                log.warning("the RIC refused %s: %s", self.name, message.read(e2ap.Failure).detail)
                resets = self._resets
                self._clock.call_later(SETUP_RETRY_MS, lambda: self.set_up() if resets == self._resets else None)
            case mt.RIC_E2_SETUP_RESP | mt.RAN_E2_RESET_RESP:
                pass
            case _:
                raise Refused(Cause.SEMANTIC_ERROR, f"a node does not take message type {message.type}")

    def _indicate(self, action: _Action, content: e2ap.IndicationMessage) -> None:
        indication = e2ap.Indication(
            action_id=action.request.id,
            sequence_number=action.sent % 2**16,
            type="report" if action.reporter else "insert",
            message=content,
        )
        self._send(Message(mt.RIC_INDICATION, indication, self.name, action.subscription_id))
        action.sent += 1

    def _forget(self) -> None:
        self._set_actions([])
        self._resets += 1

    def _set_actions(self, actions: list[_Action]) -> None:
        self._actions = sorted(actions, key=lambda action: action.order)
        definitions = [action.request.definition for action in self._actions]
        rules = [rule for each in definitions if isinstance(each, rc.MobilityPolicy) for rule in each.rules]
        self._mobility.configure(rules, next((d for d in definitions if isinstance(d, rc.InsertDefinition)), None))

    def _subscribe(self, message: Message) -> None:
        request = message.read(e2ap.SubscriptionRequest)
        function = _function(request.ran_function_id)
        if len({action.id for action in request.actions}) < len(request.actions):
            raise Refused(Cause.DUPLICATE_ACTION, "two actions have the same id")
        others = [action for action in self._actions if action.subscription_id != message.subscription_id]
        if len(others) >= MAX_SUBSCRIPTIONS:
            raise Refused(Cause.FUNCTION_RESOURCE_LIMIT, f"a node runs at most {MAX_SUBSCRIPTIONS} actions")

        admitted: list[_Action] = []
        refused = []
        for action in request.actions:
            try:
                reporter = self._reporter(function, action, request.reporting_period_ms, others + admitted)
            except Refused as refusal:
                refused.append(e2ap.ActionNotAdmitted(id=action.id, cause=refusal.cause, detail=refusal.detail))
            else:
                order = (_REPORT_ORDER.index(type(reporter)), request.model_dump_json()) if reporter else (-1, "")
                admitted.append(_Action(message.subscription_id, action, reporter, order))
        if not admitted:
            raise Refused(refused[0].cause, refused[0].detail)
        self._set_actions(others + admitted)
        ids = tuple(action.request.id for action in admitted)
        response = e2ap.SubscriptionResponse(actions_admitted=ids, actions_not_admitted=tuple(refused))
        self._send(message.reply(mt.RIC_SUB_RESP, response))

    def _reporter(
        self, function: e2ap.RanFunction, action: e2ap.Action, period_ms: int | None, standing: list[_Action]
    ) -> Reporter | None:
        """Raises Refused for an action that cannot be admitted."""
        match action.type, function.short_name, action.definition:
            case "report", kpm.SHORT_NAME, kpm.KpmDefinition() as definition:
                return KpmReporter(self._network, self._gnb, period_ms, definition)
            case "report", rc.SHORT_NAME, rc.MeasurementDefinition(neighbours=neighbours):
                return MeasurementReporter(self._network, self._gnb, period_ms, neighbours)
            case "report", rc.SHORT_NAME, rc.EventDefinition():
                return EventReporter(self._network, self._gnb, period_ms)
            case "policy", rc.SHORT_NAME, rc.MobilityPolicy(rules=rules):
                self._mobility.check(rules)
                return None
            case "insert", rc.SHORT_NAME, rc.InsertDefinition():
                if any(other.request.type == "insert" for other in standing):
                    raise Refused(Cause.DUPLICATE_EVENT_TRIGGER, "another subscription already approves handovers")
                return None
        detail = f"{function.short_name} has no {action.type} action {action.definition.kind}"
        raise Refused(Cause.ACTION_NOT_SUPPORTED, detail)

    def _unsubscribe(self, message: Message) -> None:
        known = {action.subscription_id for action in self._actions}
        if message.subscription_id not in known:
            raise Refused(Cause.REQUEST_ID_UNKNOWN, unknown("subscription", message.subscription_id, sorted(known)))
        self._set_actions([action for action in self._actions if action.subscription_id != message.subscription_id])
        self._send(message.reply(mt.RIC_SUB_DEL_RESP))

    def _accept_control(self, message: Message) -> None:
        request = message.read(e2ap.ControlRequest)
        resets = self._resets

        def when_due() -> None:
            if resets == self._resets:
                try:
                    self._send(message.reply(*self._carry_out(request)))
                except Refused as refusal:
                    self._send(message.refuse(refusal.cause, refusal.detail))

        self._clock.call_later(self._network.scenario.control_delay_ms, when_due)

    def _carry_out(self, request: e2ap.ControlRequest) -> tuple[int, e2ap.ControlAcknowledge | e2ap.ControlFailure]:
        control = request.message
        if _function(request.ran_function_id).short_name != rc.SHORT_NAME:
            raise Refused(Cause.ACTION_NOT_SUPPORTED, f"RAN function {request.ran_function_id} takes no controls")
        if isinstance(control, e2ap.OpaqueControl):
            raise Refused(Cause.CONTROL_MESSAGE_INVALID, "the control is opaque")
        if self._network.ended:
            raise Refused(Cause.SYSTEM_NOT_READY, "the run has ended")
        if isinstance(control, rc.PrbQuotaControl):
            self._network.advance(self._clock.now_ms)
            return set_quotas(self._network, self._gnb, control)
        handovers = self._mobility.decided(control) if isinstance(control, rc.HandoverDecision) else control
        self._network.advance(self._clock.now_ms)
        return carry_out(self._network, self._gnb, handovers)


def _function(ran_function_id: int) -> e2ap.RanFunction:
    if ran_function_id not in FUNCTIONS:
        raise Refused(Cause.RAN_FUNCTION_ID_INVALID, unknown("RAN function", ran_function_id, FUNCTIONS))
    return FUNCTIONS[ran_function_id]
