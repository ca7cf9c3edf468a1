"""`self.rc`: radio measurements, mobility events and handover control."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ric.sdk.promises import Promise
from ric.sdk.reports import UeEvents, UeMeasurements
from ric.sdk.session import Session
from ric.sdk.subscriptions import Interest, Subscription, Subscriptions
from ric_schemas import message_types as mt
from ric_schemas import rc
from ric_schemas.columns import BoolArray, Int64Array
from ric_schemas.e2ap import Action, ControlAcknowledge, ControlFailure, ControlRequest, Refusal
from ric_schemas.identifiers import Cause
from ric_schemas.message import Message, ProtocolError

# A well-behaved app meets these too, so they are counted and not logged.
_ROUTINE_CAUSES = {Cause.FUNCTION_RESOURCE_LIMIT, Cause.WRONG_STATE, Cause.SYSTEM_NOT_READY}
_USUAL_FUNCTION_ID = 3


@dataclass(slots=True, eq=False)
class Outcome:
    """How a control was answered. Admitted means that the handover starts; its end is a later event."""

    ue_id: Int64Array
    refusals: list[Refusal]
    """One for each row that was not admitted, with its cause and the reason in words."""

    @property
    def admitted(self) -> BoolArray:
        admitted = np.ones(len(self.ue_id), bool)
        admitted[[refusal.row for refusal in self.refusals]] = False
        return admitted

    @property
    def ok(self) -> bool:
        return not self.refusals

    def __bool__(self) -> bool:
        return self.ok


class RanControl:
    def __init__(self, session: Session, subscriptions: Subscriptions) -> None:
        self.requested = 0
        """Rows of all controls so far."""
        self.refused: Counter[str] = Counter()
        """Refused rows, by cause."""
        self._session = session
        self._subscriptions = subscriptions

    def subscribe_measurements(
        self,
        handler: Callable[[UeMeasurements], object],
        period_ms: int | None = None,
        *,
        neighbours: int = 8,
        node: str | None = None,
    ) -> Subscription:
        """Call `handler` with each node's report. Without a period, at every measurement that the RAN makes."""
        action = Action(definition=rc.MeasurementDefinition(neighbours=neighbours))
        interest = Interest(rc.SHORT_NAME, rc.UE_INFORMATION_STYLE, action, period_ms, node)
        return self._subscriptions.add(interest, handler)

    def subscribe_events(self, handler: Callable[[UeEvents], object], *, node: str | None = None) -> Subscription:
        """Call `handler` when handovers have ended or links have failed, just before the next measurements."""
        action = Action(definition=rc.EventDefinition())
        interest = Interest(rc.SHORT_NAME, rc.CALL_PROCESS_OUTCOME_STYLE, action, None, node)
        return self._subscriptions.add(interest, handler)

    def handover(self, ue_id: ArrayLike, target_cell: ArrayLike, *, node: str | None = None) -> Promise[Outcome]:
        """Ask for the handover of one UE or many, to one cell or one each. No UEs is no control.

        Each row goes to the node that last reported its UE, unless `node` is given.
        """
        ues, cells = _ids(ue_id, "ue_id"), _ids(target_cell, "target_cell")
        if len(cells) != len(ues):
            if np.ndim(target_cell):
                raise ValueError(f"got {len(ues)} UEs and {len(cells)} target cells")
            cells = cells.repeat(len(ues))
        return self._control(ues, lambda rows: rc.HandoverControl(ue_id=ues[rows], target_cell=cells[rows]), node)

    def _control(
        self, ues: Int64Array, content: Callable[[Int64Array | slice], rc.HandoverControl], node: str | None
    ) -> Promise[Outcome]:
        promise: Promise[Outcome] = Promise()
        outcome = Outcome(ues, [])
        if not len(ues):
            promise.resolve(outcome)
            return promise
        self.requested += len(ues)
        unanswered = self._rows_by_node(ues) if node is None else {node: slice(None)}

        def answered(answer: Message) -> None:
            outcome.refusals += self._refusals(answer, ues, unanswered.pop(answer.node))
            if not unanswered:
                outcome.refusals.sort(key=lambda refusal: refusal.row)
                promise.resolve(outcome)

        for name, rows in unanswered.items():
            known = self._session.nodes.get(name)
            function = known and known.functions.get(rc.SHORT_NAME)
            request = ControlRequest(
                ran_function_id=function.id if function else _USUAL_FUNCTION_ID, message=content(rows)
            )
            self._session.requests.send(Message(mt.RIC_CONTROL_REQ, request, name), answered)
        return promise

    def _rows_by_node(self, ues: Int64Array) -> dict[str, Int64Array | slice]:
        """A UE that no report has shown goes to the first node, whose answer says which UEs it has."""
        nodes = self._session.nodes
        first = next(iter(nodes), "")
        if len(nodes) <= 1:
            return {first: slice(None)}
        missing = set(ues.tolist())
        owner: dict[int, str] = {}
        for (name, _), seen in reversed(self._subscriptions.sightings.items()):
            found = missing.intersection(seen.tolist())
            if len(found) == len(missing) and not owner:
                return {name: slice(None)}
            owner |= dict.fromkeys(found, name)
            missing -= found
        owners = np.array([owner.get(ue, first) for ue in ues.tolist()])
        return {name: np.flatnonzero(owners == name) for name in nodes if name in owners}

    def _refusals(self, answer: Message, ues: Int64Array, rows: Int64Array | slice) -> list[Refusal]:
        """The answer's refusals, renumbered to the rows of the whole control."""
        result: ControlAcknowledge | ControlFailure
        try:
            acknowledged = answer.type == mt.RIC_CONTROL_ACK
            result = answer.read(ControlAcknowledge) if acknowledged else answer.read(ControlFailure)
        except ProtocolError as error:
            result = ControlFailure(cause=error.cause, detail=f"the node's answer is unreadable: {error.detail}")
        whole = result if isinstance(result, ControlFailure) else None
        if whole is None and not result.refusals:
            return []

        listed = {refusal.row: refusal for refusal in result.refusals}
        refusals = []
        for own_row, row in enumerate(np.arange(len(ues))[rows].tolist()):
            if why := listed.get(own_row, whole):
                refusals.append(Refusal(row=row, ue_id=ues[row], cause=why.cause, detail=why.detail))
                self.refused[why.cause] += 1
                if why.cause not in _ROUTINE_CAUSES:
                    self._session.warn_once(f"a control was refused: {why.detail} [{why.cause}]", key=why.cause)
        return refusals


def _ids(values: ArrayLike, name: str) -> Int64Array:
    """A copy, so that the app may reuse its array."""
    array = np.array(values, ndmin=1)
    if array.ndim > 1 or (array.dtype.kind not in "iu" and array.size):
        raise TypeError(
            f"{name} must be an integer or a flat array of integers, got {array.dtype} of shape {array.shape}"
        )
    return array.astype(np.int64, copy=False)
