"""Sends an app's controls of any kind, each row to the node that has its target, and gathers the answers."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ric.requests import refusals_in
from ric.sdk.promises import Promise
from ric.sdk.session import Session
from ric.sdk.subscriptions import Subscriptions
from ric_schemas import message_types as mt
from ric_schemas.columns import BoolArray, Int64Array
from ric_schemas.e2ap import ControlMessage, ControlRequest, OpaqueAcknowledge, Refusal, is_after_the_end
from ric_schemas.errors import unknown
from ric_schemas.identifiers import Cause
from ric_schemas.message import Message
from ric_schemas.service_models import CCC_FUNCTION, USUAL_FUNCTIONS

# A well-behaved app meets these too, so they are counted and not logged.
_ROUTINE_CAUSES = {Cause.FUNCTION_RESOURCE_LIMIT, Cause.WRONG_STATE, Cause.SYSTEM_NOT_READY}
MAX_REASONS = 100
"""Refusals for further reasons are counted under their E2AP cause."""
_HINT = re.compile(r"; did you mean .*| \(known: .*")
_NUMBER = re.compile(r"(?<![\w.#-])-?\d+(\.\d+)?\b")
_USUAL_IDS = {function.short_name: function.id for function in (*USUAL_FUNCTIONS, CCC_FUNCTION)}


@dataclass(slots=True, eq=False)
class Outcome:
    """The answer to a control, which has one row for each UE or other target. It is true if every row was admitted.

    An admitted handover has only started. How it ends is a later `UeEvent`.

    Example:
        outcome = await self.rc.handover([7, 8], 16385)
        for refusal in outcome.refusals:
            self.logger.info("UE %d: %s", refusal.ue_id, refusal.detail)
    """

    row_count: int
    ue_id: Int64Array | None
    """The UE of each row, if the control acts on UEs."""
    refusals: list[Refusal]
    """One for each row that was not admitted, with its cause and the reason in words."""
    data: bytes = b""
    """Of a control that was sent as bytes: the encoded outcome in the node's acknowledgement, if it has one."""

    @property
    def admitted(self) -> BoolArray:
        """A mask of shape (rows,): whether the node admitted each row.

        Example:
            moving = outcome.ue_id[outcome.admitted]
        """
        admitted = np.ones(self.row_count, bool)
        admitted[[refusal.row for refusal in self.refusals]] = False
        return admitted

    @property
    def ok(self) -> bool:
        """Whether every row was admitted.

        Example:
            if not outcome.ok:
                self.logger.info("%d were refused", len(outcome.refusals))
        """
        return not self.refusals

    def __bool__(self) -> bool:
        return self.ok


NOTHING_ASKED: Promise[Outcome] = Promise()
"""The result of a call that names no target."""
NOTHING_ASKED.resolve(Outcome(0, np.empty(0, np.int64), []))


class ControlSender:
    def __init__(self, session: Session, subscriptions: Subscriptions) -> None:
        self.requested = 0
        """Rows of all controls so far."""
        self.refused: Counter[str] = Counter()
        """Refused rows, by cause."""
        self.refusal_reasons: Counter[str] = Counter()
        """The same rows, by `reason_of` each."""
        self.watchers: list[Callable[[ControlMessage, Outcome, Promise[Outcome]], None]] = []
        """Called with each control as it is sent, its outcome so far, and the promise of the whole outcome."""
        self._session = session
        self._subscriptions = subscriptions
        self._open: set[Promise[Outcome]] = set()

    @property
    def is_awaited(self) -> bool:
        """Whether a task is waiting for the outcome of a control."""
        return any(promise.awaited for promise in self._open)

    def send(self, control: ControlMessage, node: str | None, function: int | str | None = None) -> Promise[Outcome]:
        """Send all rows to `node`, or without one each row to the node that has its target.

        `function` is the RAN function's id or short name, for a control that does not declare one.
        """
        promise: Promise[Outcome] = Promise()
        self._open.add(promise)
        outcome = Outcome(control.row_count, control.ues, [])
        self.requested += outcome.row_count
        for watch in self.watchers:
            watch(control, outcome, promise)
        if node is None and len(self._session.nodes) <= 1:
            node = next(iter(self._session.nodes), "")
        unanswered = self._rows_by_node(control) if node is None else {node: range(outcome.row_count)}

        def take_answer(answer: Message) -> None:
            for refusal in refusals_in(answer, outcome.ue_id, unanswered.pop(answer.node)):
                self._count(refusal)
                outcome.refusals.append(refusal)
            if function is not None and outcome.ok:
                outcome.data = answer.read(OpaqueAcknowledge).outcome
            if not unanswered:
                outcome.refusals.sort(key=lambda refusal: refusal.row)
                self._open.remove(promise)
                promise.resolve(outcome)

        wanted = control.function if function is None else function
        for name, rows in list(unanswered.items()):
            function_id = self._function_id(name, wanted)
            if function_id is None:
                take_answer(self._lacks(name, wanted))
                continue
            part = control if len(rows) == outcome.row_count else control.take(rows)
            request = ControlRequest(ran_function_id=function_id, message=part)
            message = Message(mt.RIC_CONTROL_REQ, request, name)
            self._session.requests.send(message, take_answer)
            if not self._session.lockstep:
                # This process's clock means nothing to others. This time tells them which report the app acted on.
                message.time_ms = self._session.report_ms
        return promise

    def _function_id(self, node_name: str, function: int | str) -> int | None:
        """None if the node lacks the function. For an unknown node any id does, since the RIC refuses the control."""
        if not isinstance(function, str):
            return function
        node = self._session.nodes.get(node_name)
        if node is None:
            return _USUAL_IDS.get(function, 0)
        return node.functions[function].id if function in node.functions else None

    def _lacks(self, node_name: str, function: int | str) -> Message:
        detail = f"{node_name}: {unknown('RAN function', function, self._session.nodes[node_name].functions)}"
        return Message(mt.RIC_CONTROL_REQ, node=node_name).refuse(Cause.RAN_FUNCTION_ID_INVALID, detail)

    def _unit_for(self, name: str, control: ControlMessage) -> str:
        """The part of a node's gNB that takes a control. In a split gNB, the DU may report a UE that the CU moves."""
        node = self._session.nodes[name]
        if node.offers(control.function, "control", control.style):
            return name
        units = (each for each in self._session.nodes.values() if (each.plmn, each.gnb_id) == (node.plmn, node.gnb_id))
        return next((unit.name for unit in units if unit.offers(control.function, "control", control.style)), name)

    def _rows_by_node(self, control: ControlMessage) -> dict[str, Sequence[int]]:
        """Group a control's rows by the node that has their target. Unknown targets go to the first node."""
        nodes = self._session.nodes
        if control.scope == "ue":
            if control.ues is not None and (name := self._subscriptions.newest_node_of_all(control.ues)):
                return {self._unit_for(name, control): range(control.row_count)}
            keys = control.targets()
            owners = self._subscriptions.nodes_of(keys)
        else:
            keys = control.columns()["cell"].tolist()
            owners = {cell: node.name for node in nodes.values() for cell in node.cells}
        first = next(iter(nodes))
        rows: dict[str, list[int]] = {}
        for row, key in enumerate(keys):
            rows.setdefault(owners.get(key, first), []).append(row)
        by_unit: dict[str, Sequence[int]] = {}
        for name, own in rows.items():
            unit = self._unit_for(name, control)
            by_unit[unit] = sorted([*by_unit[unit], *own]) if unit in by_unit else own
        return by_unit

    def _count(self, refusal: Refusal) -> None:
        if is_after_the_end(refusal):
            return
        self.refused[refusal.cause] += 1
        reason = reason_of(refusal)
        if reason not in self.refusal_reasons and len(self.refusal_reasons) >= MAX_REASONS:
            reason = refusal.cause.value
        self.refusal_reasons[reason] += 1
        if refusal.cause not in _ROUTINE_CAUSES:
            self._session.warn_once(f"a control was refused: {refusal.detail} [{refusal.cause}]", key=reason)


def reason_of(refusal: Refusal) -> str:
    """A refusal's detail without what differs from one target to the next, such as "cell N already serves UE N"."""
    return _NUMBER.sub("N", _HINT.sub("", refusal.detail[:300])) or refusal.cause.value


def integer_column(values: ArrayLike, name: str) -> Int64Array:
    """Copy an app's argument into a flat integer array, so that the app may reuse its own."""
    array = np.array(values, ndmin=1)
    if array.ndim > 1 or (array.dtype.kind not in "iu" and array.size):
        raise TypeError(
            f"{name} must be an integer or a flat array of integers, got {array.dtype} of shape {array.shape}"
        )
    return array.astype(np.int64, copy=False)


def one_each(targets: Int64Array, values: ArrayLike, name: str) -> Int64Array:
    """Turn an app's argument into an array as long as `targets`, repeating a single value."""
    column = integer_column(values, name)
    if len(column) == len(targets):
        return column
    if np.ndim(values):
        raise ValueError(f"{name} needs one value or {len(targets)}, got {len(column)}")
    return column.repeat(len(targets))
