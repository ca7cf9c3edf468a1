"""Controls on their way to the nodes, in a fixed order, and their outcomes on the way back."""

from typing import NamedTuple

from ric.apps import App
from ric.nodes import Node
from ric_schemas import message_types as mt
from ric_schemas.e2ap import ControlRequest
from ric_schemas.identifiers import Cause
from ric_schemas.message import Message, Refused

MAX_OPEN_CONTROLS = 20_000
"""Per app. One control can carry any number of UEs."""


class _Held(NamedTuple):
    app: App
    node: Node
    message: Message
    request: ControlRequest


class Controls:
    def __init__(self) -> None:
        self._held: list[_Held] = []

    def hold(self, app: App, node: Node, message: Message) -> None:
        request = message.read(ControlRequest)
        node.require_function(request.ran_function_id)
        if app.open_controls >= MAX_OPEN_CONTROLS:
            raise Refused(Cause.OVERLOAD, f"app {app.name} already has {MAX_OPEN_CONTROLS} unanswered controls")
        app.open_controls += 1
        self._held.append(_Held(app, node, message, request))

    def release(self) -> bool:
        """Send what is held: highest priority first, then by app name, then as each app sent them."""
        held, self._held = self._held, []
        if len(held) > 1:
            held.sort(key=lambda control: (-control.app.registration.priority, control.app.name))
        for control in held:
            self._forward(control)
        return bool(held)

    def _forward(self, control: _Held) -> None:
        def return_outcome(answer: Message) -> None:
            control.app.open_controls -= 1
            outcome = mt.RIC_CONTROL_ACK if answer.type == mt.RIC_CONTROL_ACK else mt.RIC_CONTROL_FAILURE
            control.app.peer.send(control.message.reply(outcome, answer.payload))

        request = Message(
            mt.RIC_CONTROL_REQ, control.message.payload, control.node.name, time_ms=control.message.time_ms
        )
        control.node.requests.send(request, return_outcome)
