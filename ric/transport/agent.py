"""An E2 node's side of E2AP: Setup, Subscription, Indication, Control and Reset.

The simulator, the test harness and replays each extend `E2Agent` with what their node admits, reports and carries out.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ric.transport.clock import Clock
from ric_schemas import e2ap
from ric_schemas import message_types as mt
from ric_schemas.errors import unknown
from ric_schemas.identifiers import Cause
from ric_schemas.message import Message, Refused
from ric_schemas.model import unchecked

log = logging.getLogger(__name__)

SETUP_RETRY_MS = 1000
MAX_ACTIONS = 4096


@dataclass(eq=False)
class SubscribedAction:
    """One action of a subscription."""

    subscription_id: int
    request: e2ap.SubscriptionRequest
    action: e2ap.Action
    indications: int = 0


class E2Agent(ABC):
    def __init__(self, name: str, setup: e2ap.SetupRequest, clock: Clock, send: Callable[[Message], None]) -> None:
        self.name = name
        self.setup = setup
        self.clock = clock
        self.send = send
        self.actions: list[SubscribedAction] = []
        self.resets = 0
        """Counts Setups and Resets, each of which voids the requests before it."""

    @abstractmethod
    def take_control(self, message: Message, request: e2ap.ControlRequest) -> None:
        """Carry a control out, now or later, and call `answer_control`. Raise Refused to fail all of it at once."""

    def admit(self, subscribed: SubscribedAction, standing: list[SubscribedAction]) -> None:  # noqa: B027
        """Raise Refused if the node cannot run this action beside those that are `standing`."""

    def actions_changed(self) -> None:  # noqa: B027
        """Called whenever `actions` has changed."""

    def set_up(self) -> None:
        """Send the E2 Setup Request."""
        self._forget()
        self.send(Message(mt.RIC_E2_SETUP_REQ, self.setup, self.name))

    def receive(self, message: Message) -> None:
        """Take a message from the RIC. A request that cannot be met is answered with its failure."""
        try:
            match message.type:
                case mt.RIC_CONTROL_REQ:
                    self.take_control(message, message.read(e2ap.ControlRequest))
                case mt.RIC_SUB_REQ:
                    self._subscribe(message)
                case mt.RIC_SUB_DEL_REQ:
                    self._unsubscribe(message)
                case mt.RIC_E2_RESET_REQ:
                    self._forget()
                    self.send(message.reply(mt.RIC_E2_RESET_RESP))
                case mt.RIC_E2_SETUP_FAILURE:
                    self._set_up_later(message.read(e2ap.Failure))
                case mt.RIC_E2_SETUP_RESP | mt.RAN_E2_RESET_RESP | mt.RIC_ERROR_INDICATION:
                    pass
                case _:
                    raise Refused(Cause.SEMANTIC_ERROR, f"a node does not take message type {message.type}")
        except Refused as refusal:
            self.send(message.refuse(refusal.cause, refusal.detail))

    def indicate(self, subscribed: SubscribedAction, content: e2ap.IndicationMessage) -> None:
        """Send the next indication of an action."""
        indication = unchecked(
            e2ap.Indication,
            action_id=subscribed.action.id,
            sequence_number=subscribed.indications % 2**16,
            type="insert" if subscribed.action.type == "insert" else "report",
            message=content,
        )
        self.send(Message(mt.RIC_INDICATION, indication, self.name, subscribed.subscription_id))
        subscribed.indications += 1

    def answer_control(self, message: Message, control: e2ap.ControlMessage, refusals: Sequence[e2ap.Refusal]) -> None:
        """Acknowledge a control, or fail it if every row was refused."""
        self.send(message.reply(*e2ap.control_outcome(control.row_count, tuple(refusals))))

    def function(self, ran_function_id: int) -> e2ap.RanFunction:
        """One of the node's RAN functions. Raises Refused if it has none with this id."""
        for function in self.setup.ran_functions:
            if function.id == ran_function_id:
                return function
        known = [function.id for function in self.setup.ran_functions]
        raise Refused(Cause.RAN_FUNCTION_ID_INVALID, unknown("RAN function", ran_function_id, known))

    def _subscribe(self, message: Message) -> None:
        request = message.read(e2ap.SubscriptionRequest)
        self.function(request.ran_function_id)
        if len({action.id for action in request.actions}) < len(request.actions):
            raise Refused(Cause.DUPLICATE_ACTION, "two actions have the same id")
        others = self._actions_but(message.subscription_id)
        if len(others) >= MAX_ACTIONS:
            raise Refused(Cause.FUNCTION_RESOURCE_LIMIT, f"a node runs at most {MAX_ACTIONS} actions")

        admitted: list[SubscribedAction] = []
        refused = []
        for action in request.actions:
            subscribed = SubscribedAction(message.subscription_id, request, action)
            try:
                self.admit(subscribed, others + admitted)
            except Refused as refusal:
                refused.append(e2ap.ActionNotAdmitted(id=action.id, cause=refusal.cause, detail=refusal.detail))
            else:
                admitted.append(subscribed)
        if not admitted:
            raise Refused(refused[0].cause, refused[0].detail)
        self._set_actions(others + admitted)
        ids = tuple(subscribed.action.id for subscribed in admitted)
        response = e2ap.SubscriptionResponse(actions_admitted=ids, actions_not_admitted=tuple(refused))
        self.send(message.reply(mt.RIC_SUB_RESP, response))

    def _unsubscribe(self, message: Message) -> None:
        known = sorted({subscribed.subscription_id for subscribed in self.actions})
        if message.subscription_id not in known:
            raise Refused(Cause.REQUEST_ID_UNKNOWN, unknown("subscription", message.subscription_id, known))
        self._set_actions(self._actions_but(message.subscription_id))
        self.send(message.reply(mt.RIC_SUB_DEL_RESP))

    def _set_up_later(self, failure: e2ap.Failure) -> None:
        log.warning("the RIC refused %s: %s", self.name, failure.detail)
        resets = self.resets
        self.clock.call_later(SETUP_RETRY_MS, lambda: self.set_up() if resets == self.resets else None)

    def _forget(self) -> None:
        self._set_actions([])
        self.resets += 1

    def _actions_but(self, subscription_id: int) -> list[SubscribedAction]:
        return [subscribed for subscribed in self.actions if subscribed.subscription_id != subscription_id]

    def _set_actions(self, actions: list[SubscribedAction]) -> None:
        self.actions = actions
        self.actions_changed()
