"""`self.rc`: radio measurements, mobility events, and control over handovers and PRBs."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ric.sdk.controls import NOTHING_ASKED, ControlSender, Outcome, integer_column, one_each
from ric.sdk.promises import Promise
from ric.sdk.reports import HandoverRequests, UeEvents, UeMeasurements
from ric.sdk.session import Session
from ric.sdk.subscriptions import Subscription, Subscriptions
from ric_schemas import message_types as mt
from ric_schemas import rc
from ric_schemas.columns import Int64Array
from ric_schemas.errors import unknown
from ric_schemas.identifiers import NO_CELL
from ric_schemas.message import Message
from ric_schemas.session import UeClaim


class RanControl:
    """An xApp's `self.rc`: the RAN Control service model, E2SM-RC.

    Example:
        await self.rc.subscribe_measurements(self.decide)
    """

    def __init__(self, session: Session, subscriptions: Subscriptions, controls: ControlSender) -> None:
        self._session = session
        self._subscriptions = subscriptions
        self._controls = controls
        self._policy: Subscription | None = None

    def subscribe_measurements(
        self,
        handler: Callable[[UeMeasurements], object],
        period_ms: int | None = None,
        *,
        neighbours: int = 8,
        node: str | None = None,
    ) -> Subscription:
        """Subscribe to the radio measurements of all connected UEs.

        Args:
            handler: Called with each node's `UeMeasurements`, once a period.
            period_ms: The time between reports. By default, every measurement that the RAN makes is reported.
            neighbours: How many of each UE's strongest neighbours to report, from 1 to 64.
            node: The name of the one node to subscribe at. By default, every node that offers the service.

        Returns:
            The subscription, which starts at once. Await it to wait for the nodes' answers.

        Example:
            await self.rc.subscribe_measurements(self.decide, period_ms=200, neighbours=4)
        """
        return self._subscriptions.add(rc.MeasurementDefinition(neighbours=neighbours), handler, period_ms, node)

    def subscribe_events(self, handler: Callable[[UeEvents], object], *, node: str | None = None) -> Subscription:
        """Subscribe to the ends of handovers, to radio link failures and to re-establishments.

        Args:
            handler: Called with a node's `UeEvents`, just before its next measurements.
            node: The name of the one node to subscribe at. By default, every node that offers the service.

        Returns:
            The subscription, which starts at once. Await it to wait for the nodes' answers.

        Example:
            await self.rc.subscribe_events(lambda events: self.logger.info("%d events", len(events)))
        """
        return self._subscriptions.add(rc.EventDefinition(), handler, node=node)

    def handover(self, ue_id: ArrayLike, target_cell: ArrayLike, *, node: str | None = None) -> Promise[Outcome]:
        """Ask for the handover of one UE or many. With no UEs, nothing is sent.

        Args:
            ue_id: One UE's id, or an array of them.
            target_cell: One cell for all the UEs, or one for each.
            node: The name of the node to send to. By default, the node that last reported each UE.

        Returns:
            A promise of the `Outcome`. The control is sent whether or not it is awaited.

        Raises:
            TypeError: An id is not an integer.
            ValueError: The arrays differ in length.

        Example:
            outcome = await self.rc.handover([7, 8], 16385)
        """
        ues = integer_column(ue_id, "ue_id")
        cells = one_each(ues, target_cell, "target_cell")
        if not len(ues):
            return NOTHING_ASKED
        return self._controls.send(rc.HandoverControl(ue_id=ues, target_cell=cells), node)

    def conditional_handover(
        self,
        ue_id: ArrayLike,
        candidate_cells: ArrayLike | Sequence[ArrayLike],
        *,
        offset_db: ArrayLike | None = None,
        ttt_ms: ArrayLike | None = None,
        node: str | None = None,
    ) -> Promise[Outcome]:
        """Prepare cells to which a UE then moves by itself, as soon as one of them leads its serving cell.

        The cells replace the UE's earlier candidates, so an empty list cancels them. Each holds a place for the UE
        until it changes cell or loses its link. If one of them is full, the UE's row is refused and nothing changes.

        Args:
            ue_id: One UE's id, or an array of them.
            candidate_cells: Up to eight cells: one list for all the UEs, or a list for each. `NO_CELL` is ignored.
            offset_db: The lead that a candidate needs, from -15 to 15: one value, or one for each UE. By default,
                the scenario's.
            ttt_ms: How long the lead must last, from 0 to 5,120: one value, or one for each UE. By default, the
                scenario's.
            node: The name of the node to send to. By default, the node that last reported each UE.

        Returns:
            A promise of the `Outcome`, with a row for each UE. The control is sent whether or not it is awaited.

        Raises:
            TypeError: An id is not an integer.
            ValueError: The arrays differ in length, a UE has over eight candidates, or the condition is out of range.

        Example:
            outcome = await self.rc.conditional_handover(7, [16385, 16386])
        """
        ues = integer_column(ue_id, "ue_id")
        if not len(ues):
            return NOTHING_ASKED
        control = rc.ConditionalHandoverControl(
            ue_id=ues,
            candidate_cell=_candidate_matrix(len(ues), candidate_cells),
            offset_db=None if offset_db is None else np.full(len(ues), offset_db, np.float64),
            ttt_ms=None if ttt_ms is None else one_each(ues, ttt_ms, "ttt_ms"),
        )
        return self._controls.send(control, node)

    def set_prb_quota(
        self, ue_id: ArrayLike, min_pct: ArrayLike = 0, max_pct: ArrayLike = 100, *, node: str | None = None
    ) -> Promise[Outcome]:
        """Bound the share of its cell's physical resource blocks (PRBs) that each of some UEs gets.

        A quota follows its UE from cell to cell until it is replaced. The default bounds lift it.

        Args:
            ue_id: One UE's id, or an array of them.
            min_pct: The guaranteed share in whole percent: one value, or one for each UE.
            max_pct: The largest share in whole percent: one value, or one for each UE.
            node: The name of the node to send to. By default, the node that last reported each UE.

        Returns:
            A promise of the `Outcome`. The control is sent whether or not it is awaited.

        Example:
            await self.rc.set_prb_quota(7, min_pct=20, max_pct=50)
        """
        ues = integer_column(ue_id, "ue_id")
        least = one_each(ues, min_pct, "min_pct")
        most = one_each(ues, max_pct, "max_pct")
        if not len(ues):
            return NOTHING_ASKED
        return self._controls.send(rc.PrbQuotaControl(ue_id=ues, min_pct=least, max_pct=most), node)

    def set_slice_quota(
        self,
        cell: ArrayLike,
        slice: ArrayLike,
        min_pct: ArrayLike = 0,
        max_pct: ArrayLike = 100,
        dedicated_pct: ArrayLike = 0,
    ) -> Promise[Outcome]:
        """Set the shares of a cell's physical resource blocks (PRBs) that a slice gets, until they are replaced.

        Each argument is one value, or an array with a value for each row. The node refuses a cell's rows if the minima
        of its slices would add up to more than 100.

        Args:
            cell: The cell.
            slice: The slice's name, or its `id`.
            min_pct: The share that it is guaranteed while it has data, in whole percent.
            max_pct: The largest share that it gets.
            dedicated_pct: The part of the minimum that is never lent to other slices.

        Returns:
            A promise of the `Outcome`. The control is sent whether or not it is awaited.

        Raises:
            ValueError: No node has a slice of that name, or the arrays differ in length.

        Example:
            await self.rc.set_slice_quota(16385, ["video", "sensors"], min_pct=[40, 5])
        """
        slice_ids = self._slice_ids(slice)
        given = {"cell": cell, "slice_id": slice_ids, "min_pct": min_pct, "max_pct": max_pct}
        given["dedicated_pct"] = dedicated_pct
        rows = np.zeros(next((np.size(each) for each in given.values() if np.ndim(each)), 1), np.int64)
        columns: dict[str, Any] = {name: one_each(rows, values, name) for name, values in given.items()}
        if not len(rows):
            return NOTHING_ASKED
        return self._controls.send(rc.SliceQuotaControl(**columns), None)

    def _slice_ids(self, slices: ArrayLike) -> ArrayLike:
        names = np.asarray(slices)
        if names.dtype.kind != "U":
            return slices
        known = {name: each.id for node in self._session.nodes.values() for name, each in node.slices.items()}
        for name in sorted(set(names.ravel().tolist()) - known.keys()):
            raise ValueError(unknown("slice", name, known))
        return np.array([known[name] for name in names.ravel().tolist()], np.int64).reshape(names.shape)

    def claim(self, ue_id: ArrayLike) -> None:
        """Keep other apps from handing UEs over for the guard time, which is 1 s by default, without moving the UEs.

        It has no effect on a UE that an app of the same or higher priority holds.

        Args:
            ue_id: One UE's id, or an array of them.

        Example:
            self.rc.claim(report.ue_id)
        """
        ues = integer_column(ue_id, "ue_id")
        if len(ues) and self._session.registered:
            self._session.send(Message(mt.RICLAB_CLAIM, UeClaim(ue_id=ues)))

    def set_mobility_policy(self, *rules: rc.MobilityRule) -> Subscription:
        """Turn on the RAN's own A3 handovers for some UEs. This replaces the app's earlier rules.

        Args:
            *rules: The UEs to cover, and their settings. A UE follows the last rule that covers it.

        Returns:
            A subscription. The rules hold until it is cancelled or the app is gone.

        Example:
            await self.rc.set_mobility_policy(MobilityRule(ttt_ms=320), MobilityRule(ue_ids=[3], ttt_ms=40))
        """
        earlier = self._policy
        self._policy = self._subscriptions.add(rc.MobilityPolicy(rules=rules), lambda _: None)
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
        """Turn on the RAN's own A3 handovers, and have it wait for `approve` before each. One app at a time may do so.

        Args:
            handler: Called with a node's `HandoverRequests`.
            timeout_ms: How long the RAN waits for the answer, from 1 to 60,000.
            on_timeout: Whether an unanswered handover is made ("continue") or not ("halt").
            node: The name of the one node to subscribe at. By default, every node that offers the service.

        Returns:
            The subscription, which starts at once. Await it to wait for the nodes' answers.

        Example:
            await self.rc.subscribe_handover_requests(self.review, on_timeout="halt")
        """
        insert = rc.InsertDefinition(timeout_ms=timeout_ms, on_timeout=on_timeout)
        return self._subscriptions.add(insert, handler, node=node)

    def approve(self, requests: HandoverRequests, accept: ArrayLike = True) -> Promise[Outcome]:
        """Accept or reject the handovers that the RAN has asked about.

        Args:
            requests: What the handler of `subscribe_handover_requests` was given.
            accept: One truth value for all rows, or one for each.

        Returns:
            A promise of the `Outcome` of the accepted rows.

        Example:
            self.rc.approve(requests, requests.target_rsrp_dbm > -110)
        """
        accepted = requests.ue_id[np.broadcast_to(np.asarray(accept, bool), len(requests))]
        decision = rc.HandoverDecision(call_process_id=requests.call_process_id, ue_id=accepted)
        return self._controls.send(decision, requests.node)


def _candidate_matrix(ue_count: int, candidate_cells: Any) -> Int64Array:
    """Turn one list of cells, or a list for each UE, into a padded row for each UE."""
    lists = list(candidate_cells) if isinstance(candidate_cells, Iterable) else [candidate_cells]
    if not any(isinstance(each, Iterable) for each in lists):
        lists = ue_count * [lists]
    if len(lists) != ue_count:
        raise ValueError(f"candidate_cells needs one list of cells or {ue_count}, got {len(lists)}")
    rows = []
    for listed in lists:
        cells = [cell for cell in integer_column(listed, "candidate_cells").tolist() if cell != NO_CELL]
        if len(cells) > rc.MAX_CANDIDATES:
            raise ValueError(f"a UE can have at most {rc.MAX_CANDIDATES} candidate cells, got {len(cells)}")
        rows.append(cells + [NO_CELL] * (rc.MAX_CANDIDATES - len(cells)))
    return np.array(rows, np.int64)
