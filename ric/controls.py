"""Controls on their way to the nodes, in a fixed order and clear of conflicts, and their outcomes on the way back."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ric.apps import App, AppRegistry
from ric.conflicts import Claim, Claims
from ric.nodes import Node
from ric.outcomes import refusals_in
from ric.transport.clock import Clock
from ric_schemas import message_types as mt
from ric_schemas.e2ap import ControlRequest, Refusal, control_outcome
from ric_schemas.identifiers import Cause
from ric_schemas.message import Message, Refused
from ric_schemas.rc import PrbQuotaControl
from ric_schemas.session import Welcome

GUARD_MS = 1000
MAX_OPEN_CONTROLS = 20_000
"""Per app. One control can carry any number of UEs."""
MAX_CONTROLS_PER_S = 1000
"""Per app, on the wall clock, where more would keep a node from serving the others."""
RIGHT_OF_WAY_MS = 25
"""On the wall clock, how long a control waits for an app of higher priority to act on the same report."""


class _Held(NamedTuple):
    app: App
    node: Node
    message: Message
    request: ControlRequest
    due_ms: int


class Controls:
    def __init__(self, clock: Clock, apps: AppRegistry, welcome: Welcome, guard_ms: int) -> None:
        self._clock = clock
        self._apps = apps
        self._guard_ms = round(guard_ms / welcome.speed)
        self._right_of_way_ms = 0 if welcome.lockstep else max(round(RIGHT_OF_WAY_MS / welcome.speed), 2)
        # Apart, so that an app that keeps renewing a UE's quota does not keep another from handing it over.
        self._handover_claims, self._quota_claims = Claims(), Claims()
        self._max_per_s = math.inf if welcome.lockstep else MAX_CONTROLS_PER_S * max(welcome.speed, 1)
        self._held: list[_Held] = []

    def hold(self, app: App, node: Node, message: Message) -> None:
        request = message.read(ControlRequest)
        node.require_function(request.ran_function_id)
        if app.open_controls >= MAX_OPEN_CONTROLS:
            raise Refused(Cause.OVERLOAD, f"app {app.name} already has {MAX_OPEN_CONTROLS} unanswered controls")
        self._limit_rate(app)
        app.open_controls += 1
        app.controls += len(request.message.ue_id)
        due_ms = self._clock.now_ms
        if self._right_of_way_ms and app.registration.priority < self._apps.highest_priority:
            due_ms += self._right_of_way_ms
            self._clock.call_at(due_ms, self.release)
        self._held.append(_Held(app, node, message, request, due_ms))

    def claim(self, app: App, ues: list[int]) -> None:
        now_ms = self._clock.now_ms
        claim = Claim(app.name, app.registration.priority, now_ms + self._guard_ms, {})
        self._handover_claims.stake(claim, ues, now_ms)
        self._handover_claims.settle(claim, ())

    def release(self) -> bool:
        """Send what is due: highest priority first, then by app name, then as each app sent them."""
        if not self._held:
            return False
        now_ms, held = self._clock.now_ms, self._held
        self._held = [control for control in held if control.due_ms > now_ms]
        due = [control for control in held if control.due_ms <= now_ms]
        if len(due) > 1:
            due.sort(key=lambda control: (-control.app.registration.priority, control.app.name))
        for control in due:
            self._forward(control)
        return bool(due)

    def _limit_rate(self, app: App) -> None:
        second = self._clock.now_ms // 1000
        sent = app.control_rate[1] if app.control_rate[0] == second else 0
        if sent >= self._max_per_s:
            raise Refused(Cause.OVERLOAD, f"app {app.name} sent over {MAX_CONTROLS_PER_S} control messages in a second")
        app.control_rate = second, sent + 1

    def _forward(self, control: _Held) -> None:
        app, node, message, request, _ = control
        ue_id, now_ms = request.message.ue_id, self._clock.now_ms
        claim = Claim(app.name, app.registration.priority, now_ms + self._guard_ms, {})
        claims = self._quota_claims if isinstance(request.message, PrbQuotaControl) else self._handover_claims
        lost = claims.stake(claim, ue_id.tolist(), now_ms)

        payload = message.payload
        rows: Sequence[int] = range(len(ue_id))
        if lost:
            app.conflicts_lost += len(lost)
            rows = sorted(set(rows) - {refusal.row for refusal in lost})
            payload = ControlRequest(ran_function_id=request.ran_function_id, message=request.message.take(rows))

        def answered(answer: Message) -> None:
            refused = refusals_in(answer, ue_id, rows)
            claims.settle(claim, [refusal.ue_id for refusal in refused])
            self._answer(control, lost + refused)

        if lost and not rows:
            self._answer(control, lost)
        else:
            node.requests.send(Message(mt.RIC_CONTROL_REQ, payload, node.name, time_ms=message.time_ms), answered)

    def _answer(self, control: _Held, refusals: list[Refusal]) -> None:
        control.app.open_controls -= 1
        refusals.sort(key=lambda refusal: refusal.row)
        outcome = control_outcome(len(control.request.message.ue_id), tuple(refusals))
        control.app.peer.send(control.message.reply(*outcome))
