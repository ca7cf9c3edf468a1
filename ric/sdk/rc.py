"""`self.rc`: radio measurements, mobility events, and control over handovers and PRBs."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ric.outcomes import refusals_in
from ric.sdk.promises import Promise
from ric.sdk.reports import HandoverRequests, UeEvents, UeMeasurements
from ric.sdk.session import Session
from ric.sdk.subscriptions import Interest, Subscription, Subscriptions
from ric_schemas import message_types as mt
from ric_schemas import rc
from ric_schemas.columns import BoolArray, Int64Array
from ric_schemas.e2ap import RC_FUNCTION, Action, ControlMessage, ControlRequest, Refusal
from ric_schemas.identifiers import Cause
from ric_schemas.message import Message
from ric_schemas.session import UeClaim

# A well-behaved app meets these too, so they are counted and not logged.
_ROUTINE_CAUSES = {Cause.FUNCTION_RESOURCE_LIMIT, Cause.WRONG_STATE, Cause.SYSTEM_NOT_READY}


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
        self._policy: Subscription | None = None
        self._open: set[Promise[Outcome]] = set()

    @property
    def is_awaited(self) -> bool:
        """Whether a task is waiting for the outcome of a control."""
        return any(promise.awaited for promise in self._open)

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
        ues = _ids(ue_id, "ue_id")
        cells = _one_each(ues, target_cell, "target_cell", "target cells")
        if not len(ues):
            return _NOTHING_ASKED
        return self._control(rc.HandoverControl(ue_id=ues, target_cell=cells), node)

    def set_prb_quota(
        self, ue_id: ArrayLike, min_pct: ArrayLike = 0, max_pct: ArrayLike = 100, *, node: str | None = None
    ) -> Promise[Outcome]:
        """Guarantee UEs a share of their cell's PRBs, and limit them to one, in whole percent: one value or one each.

        A quota follows its UE from cell to cell until it is replaced. The defaults lift it.
        """
        ues = _ids(ue_id, "ue_id")
        least, most = _one_each(ues, min_pct, "min_pct", "minima"), _one_each(ues, max_pct, "max_pct", "maxima")
        if not len(ues):
            return _NOTHING_ASKED
        return self._control(rc.PrbQuotaControl(ue_id=ues, min_pct=least, max_pct=most), node)

    def claim(self, ue_id: ArrayLike) -> None:
        """Keep other apps from handing these UEs over for the guard time, as a handover would, without moving them.

        It has no effect on a UE that an app of the same or higher priority holds.
        """
        if len(ues := _ids(ue_id, "ue_id")) and self._session.registered:
            self._session.send(Message(mt.RICLAB_CLAIM, UeClaim(ue_id=ues)))

    def set_mobility_policy(self, *rules: rc.MobilityRule) -> Subscription:
        """Turn the RAN's own A3 mobility on for the UEs that `rules` cover, with their settings.

        This replaces the app's earlier rules, and holds until it is cancelled or the app is gone.
        """
        action = Action(type="policy", definition=rc.MobilityPolicy(rules=rules))
        earlier = self._policy
        self._policy = self._subscriptions.add(Interest(rc.SHORT_NAME, rc.MOBILITY_STYLE, action, None), lambda _: None)
        if earlier:
            earlier.cancel()
        return self._policy

    def subscribe_handover_requests(
        self,
        handler: Callable[[HandoverRequests], object],
        timeout_ms: int = 100,
        *,
        on_timeout: Literal["continue", "halt"] = "continue",
        node: str | None = None,
    ) -> Subscription:
        """Turn the RAN's own A3 mobility on, and have it wait for `approve` before each handover. One app may do so."""
        action = Action(type="insert", definition=rc.InsertDefinition(timeout_ms=timeout_ms, on_timeout=on_timeout))
        return self._subscriptions.add(Interest(rc.SHORT_NAME, rc.MOBILITY_STYLE, action, None, node), handler)

    def approve(self, requests: HandoverRequests, accept: ArrayLike = True) -> Promise[Outcome]:
        """Answer with one truth value for all rows, or one for each. The outcome is that of the accepted rows."""
        accepted = requests.ue_id[np.broadcast_to(np.asarray(accept, bool), len(requests))]
        return self._control(
            rc.HandoverDecision(call_process_id=requests.call_process_id, ue_id=accepted), requests.node
        )

    def _control(self, control: ControlMessage, node: str | None) -> Promise[Outcome]:
        promise: Promise[Outcome] = Promise()
        self._open.add(promise)
        ues = control.ue_id
        outcome = Outcome(ues, [])
        self.requested += len(ues)
        unanswered = self._rows_by_node(ues) if node is None else {node: range(len(ues))}

        def answered(answer: Message) -> None:
            for refusal in refusals_in(answer, ues, unanswered.pop(answer.node)):
                self._note(refusal)
                outcome.refusals.append(refusal)
            if not unanswered:
                outcome.refusals.sort(key=lambda refusal: refusal.row)
                self._open.remove(promise)
                promise.resolve(outcome)

        for name, rows in unanswered.items():
            known = self._session.nodes.get(name)
            function = (known and known.functions.get(rc.SHORT_NAME)) or RC_FUNCTION
            part = control if len(rows) == len(ues) else control.take(rows)
            request = ControlRequest(ran_function_id=function.id, message=part)
            self._session.requests.send(Message(mt.RIC_CONTROL_REQ, request, name), answered)
        return promise

    def _rows_by_node(self, ues: Int64Array) -> dict[str, Sequence[int]]:
        """A UE that no report has shown goes to the first node, whose answer says which UEs it has."""
        nodes = self._session.nodes
        first = next(iter(nodes), "")
        if len(nodes) <= 1:
            return {first: range(len(ues))}
        wanted = ues.tolist()
        missing = set(wanted)
        owner: dict[int, str] = {}
        for (name, _), seen in reversed(self._subscriptions.sightings.items()):
            found = missing & seen.ues
            owner |= dict.fromkeys(found, name)
            if not (missing := missing - found):
                break
        rows: dict[str, list[int]] = {}
        for row, ue in enumerate(wanted):
            rows.setdefault(owner.get(ue, first), []).append(row)
        return dict(rows)

    def _note(self, refusal: Refusal) -> None:
        self.refused[refusal.cause] += 1
        if refusal.cause not in _ROUTINE_CAUSES:
            self._session.warn_once(f"a control was refused: {refusal.detail} [{refusal.cause}]", key=refusal.cause)


_NOTHING_ASKED: Promise[Outcome] = Promise()
_NOTHING_ASKED.resolve(Outcome(np.empty(0, np.int64), []))


def _one_each(ues: Int64Array, values: ArrayLike, name: str, plural: str) -> Int64Array:
    column = _ids(values, name)
    if len(column) == len(ues):
        return column
    if np.ndim(values):
        raise ValueError(f"got {len(ues)} UEs and {len(column)} {plural}")
    return column.repeat(len(ues))


def _ids(values: ArrayLike, name: str) -> Int64Array:
    """A copy, so that the app may reuse its array."""
    array = np.array(values, ndmin=1)
    if array.ndim > 1 or (array.dtype.kind not in "iu" and array.size):
        raise TypeError(
            f"{name} must be an integer or a flat array of integers, got {array.dtype} of shape {array.shape}"
        )
    return array.astype(np.int64, copy=False)
