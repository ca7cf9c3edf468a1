"""An app's subscriptions: each is kept standing at every node that fits it, through restarts of either side."""

import logging
from collections.abc import Callable, Generator, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ric.sdk.nodes import Node
from ric.sdk.promises import Promise
from ric.sdk.reports import report_of
from ric.sdk.session import Session
from ric_schemas import ccc, rc
from ric_schemas import message_types as mt
from ric_schemas.columns import Int64Array
from ric_schemas.e2ap import Action, Failure, Indication, Opaque, SubscriptionRequest
from ric_schemas.errors import unknown
from ric_schemas.identifiers import Cause
from ric_schemas.kpm import KpmDefinition, KpmMessage
from ric_schemas.message import Message, Refused

RETRY_MS = 1000
_TEMPORARY_CAUSES = {Cause.TRANSPORT_UNAVAILABLE, Cause.NODE_UNKNOWN, Cause.SYSTEM_NOT_READY}


@dataclass(frozen=True)
class RawDefinition:
    """What `self.e2.subscribe` asks for: opaque actions of the RAN function with this id or short name."""

    function: int | str
    actions: tuple[Action, ...]


Definition = KpmDefinition | rc.ActionDefinition | ccc.CellStateDefinition | RawDefinition


@dataclass(frozen=True)
class RawIndication:
    """An indication as the node encoded it.

    Attributes:
        node: The name of the node that sent it.
        time_ms: When it arrived.
        action_id: The action of the subscription that it belongs to.
        sequence_number: The node's count, or 0 if it keeps none.
        type: "report" or "insert".
        header: The indication header.
        message: The indication message.
        call_process_id: What the control that answers an insert must repeat.

    Example:
        def on_statistics(self, indication):
            self.logger.info("%s sent %d bytes", indication.node, len(indication.message))
    """

    node: str
    time_ms: int
    action_id: int
    sequence_number: int
    type: str
    header: bytes
    message: bytes
    call_process_id: bytes | None


class SubscriptionError(Refused):
    """A subscription was refused. `cause` is the E2AP cause, and `detail` the reason in words.

    Example:
        try:
            await self.kpm.subscribe_cells(self.on_load, ["RRU.PrbTotDl"])
        except SubscriptionError as error:
            self.logger.warning("no load reports: %s", error.detail)
    """


@dataclass(eq=False)
class Subscription:
    """A standing request for reports, at every node that fits it, now or later. It survives restarts of either side.

    Awaiting it waits for the answers of the nodes that are connected, and raises `SubscriptionError` if one refuses.

    Attributes:
        definition: What was asked for.
        handler: The function that gets the reports.
        period_ms: The time between reports, if one was given.

    Example:
        subscription = await self.rc.subscribe_measurements(self.decide)
    """

    definition: Definition
    handler: Callable[[Any], object]
    period_ms: int | None
    node: str | None
    """The one node that it is for, if not for all."""
    _table: "Subscriptions"
    ids: dict[str, int] = field(default_factory=dict)
    """The RIC's subscription id, by node."""
    dropped: int = 0
    """Indications lost because the app was too slow, which only happens on the wall clock."""
    _admitted: Promise["Subscription"] = field(default_factory=Promise)
    _unanswered: int = 0

    def __await__(self) -> Generator[Any, None, "Subscription"]:
        return self._admitted.__await__()

    def cancel(self) -> None:
        """End the subscription at every node. Cancelling it again does nothing.

        Example:
            self.after(10_000, subscription.cancel)
        """
        self._table.cancel(self)

    @property
    def _cell(self) -> int | None:
        return self.definition.cell if isinstance(self.definition, KpmDefinition) else None

    def _fits(self, node: Node) -> bool:
        return (
            self.node in (None, node.name)
            and (self._cell is None or self._cell in node.cells)
            and _is_offered(self.definition, node)
        )


def _is_offered(definition: Definition, node: Node) -> bool:
    if isinstance(definition, RawDefinition):
        return node.function(definition.function) is not None
    if definition.kind == "rc-measurements" and node.offers(rc.SHORT_NAME, "report", rc.MESSAGE_COPY_STYLE):
        # Real nodes give measurements as copies of their UEs' RRC reports.
        return True
    return node.offers(definition.function, definition.service, definition.style)


class _ReportedUes:
    """The UEs of one report. They become a set only if a control has to be routed."""

    def __init__(self, ue_id: Int64Array) -> None:
        self._ue_id = ue_id

    @cached_property
    def ues(self) -> set[int]:
        return set(self._ue_id.tolist())

    def surely_has(self, ue_id: Int64Array) -> bool:
        """Whether a binary search finds all these UEs. It may miss some if the report is not sorted."""
        if not (len(self._ue_id) and len(ue_id)):
            return False
        return self._ue_id.take(self._ue_id.searchsorted(ue_id), mode="clip").tobytes() == ue_id.tobytes()


class Subscriptions:
    def __init__(self, session: Session) -> None:
        self.by_id: dict[int, tuple[Subscription, ...]] = {}
        self._session = session
        self._all: list[Subscription] = []
        self._reported: dict[tuple[str, int], _ReportedUes] = {}
        """The UEs in the latest report of each node and subscription, newest last."""

    def add(
        self,
        definition: Definition,
        handler: Callable[[Any], object],
        period_ms: int | None = None,
        node: str | None = None,
    ) -> Subscription:
        """Subscribe at every node that fits, now and whenever one connects."""
        if not callable(handler):
            raise TypeError(f"the handler must be a function, got {handler!r}")
        subscription = Subscription(definition, handler, period_ms, node, self)
        self._all.append(subscription)
        fitting = [each for each in self._session.nodes.values() if subscription._fits(each)]
        for each in fitting:
            self._request(subscription, each)
        if not fitting:
            self._wait_for_a_node(subscription)
        return subscription

    def newest_node_of_all(self, ue_id: Int64Array) -> str | None:
        """The node of the newest report, if that is quickly seen to have all these UEs, as it mostly has."""
        for (name, _), reported in reversed(self._reported.items()):
            return name if reported.surely_has(ue_id) else None
        return None

    def nodes_of(self, ues: Iterable[Hashable]) -> dict[Hashable, str]:
        """The node that last reported each of these UEs, as far as one has."""
        missing = set(ues)
        nodes: dict[Hashable, str] = {}
        for (name, _), reported in reversed(self._reported.items()):
            found = missing & reported.ues
            nodes |= dict.fromkeys(found, name)
            missing -= found
            if not missing:
                break
        return nodes

    def cancel(self, subscription: Subscription) -> None:
        if subscription in self._all:
            self._all.remove(subscription)
        for node, subscription_id in list(subscription.ids.items()):
            self._unbind(subscription, node)
            self._delete(node, subscription_id)

    def cancel_all(self) -> None:
        for subscription in list(self._all):
            self.cancel(subscription)

    def node_up(self, node: Node) -> None:
        for subscription in self._all:
            if subscription._fits(node):
                self._request(subscription, node)

    def node_down(self, name: str) -> None:
        for subscription in self._all:
            if name in subscription.ids:
                self._unbind(subscription, name)

    def deliver(self, message: Message) -> None:
        """Call the handlers of an indication's subscription, each with a report of its own."""
        subscriptions = self.by_id.get(message.subscription_id)
        if not subscriptions:
            return
        indication = message.read(Indication)
        content = indication.message
        if isinstance(content, Opaque):
            self._deliver_raw(subscriptions, message, indication, content)
            return
        if isinstance(content, rc.MeasurementMessage | KpmMessage) and content.ue_id is not None:
            key = message.node, message.subscription_id
            self._reported.pop(key, None)
            self._reported[key] = _ReportedUes(content.ue_id)
        node = self._session.nodes.get(message.node)
        slices = node.slices.values() if node else ()
        for subscription in subscriptions:
            self._session.handlers.call(subscription.handler, report_of(content, message.node, message.time_ms, slices))

    def _deliver_raw(
        self, subscriptions: Iterable[Subscription], message: Message, indication: Indication, content: Opaque
    ) -> None:
        raw = RawIndication(
            node=message.node,
            time_ms=message.time_ms,
            action_id=indication.action_id,
            sequence_number=indication.sequence_number,
            type=indication.type,
            header=content.header,
            message=content.data,
            call_process_id=content.call_process,
        )
        for subscription in subscriptions:
            if isinstance(subscription.definition, RawDefinition):
                self._session.handlers.call(subscription.handler, raw)
            else:
                self._session.warn_once(f"{message.node} sends reports that riclab cannot decode; they are left out")

    def _request(self, subscription: Subscription, node: Node) -> None:
        definition = subscription.definition
        function = node.function(definition.function)
        assert function is not None
        if isinstance(definition, RawDefinition):
            actions = definition.actions
        else:
            actions = (Action(type=definition.service, definition=definition),)
        request = SubscriptionRequest(
            ran_function_id=function.id, reporting_period_ms=subscription.period_ms, actions=actions
        )
        subscription._unanswered += 1
        message = Message(mt.RIC_SUB_REQ, request, node.name)
        self._session.requests.send(message, lambda answer: self._answered(subscription, node, answer))

    def _answered(self, subscription: Subscription, node: Node, answer: Message) -> None:
        subscription._unanswered -= 1
        if answer.type != mt.RIC_SUB_RESP:
            self._failed(subscription, node, answer.read(Failure))
        elif subscription not in self._all or node.name in subscription.ids:
            self._delete(node.name, answer.subscription_id)
        else:
            subscription.ids[node.name] = answer.subscription_id
            self.by_id[answer.subscription_id] = (*self.by_id.get(answer.subscription_id, ()), subscription)
        if not (subscription._unanswered or subscription._admitted.done):
            subscription._admitted.resolve(subscription)

    def _failed(self, subscription: Subscription, node: Node, failure: Failure) -> None:
        session = self._session

        def retry() -> None:
            if subscription in self._all and session.nodes.get(node.name) is node:
                self._request(subscription, node)

        if failure.cause in _TEMPORARY_CAUSES and not session.lockstep:
            session.logger.warning("subscribing at %s will be tried again: %s", node.name, failure.detail)
            session.clock.call_later(session.real_ms(RETRY_MS), retry)
        elif subscription in self._all:
            self._refuse(subscription, SubscriptionError(failure.cause, f"{node.name}: {failure.detail}"))

    def _wait_for_a_node(self, subscription: Subscription) -> None:
        """Keep a subscription that no node fits for one that comes later. Raise if none can come.

        That is so in lockstep, and if the node that it names is here.
        """
        nodes = self._session.nodes
        definition = subscription.definition
        cells = sorted(cell for node in nodes.values() for cell in node.cells)
        if subscription.node is not None and subscription.node not in nodes:
            error = SubscriptionError(Cause.NODE_UNKNOWN, unknown("node", subscription.node, nodes))
        elif subscription._cell is not None and subscription._cell not in cells:
            error = SubscriptionError(Cause.INFORMATION_UNAVAILABLE, unknown("cell", subscription._cell, cells))
        elif isinstance(definition, RawDefinition):
            error = SubscriptionError(Cause.RAN_FUNCTION_ID_INVALID, f"no node has RAN function {definition.function}")
        else:
            detail = f"no node offers {definition.function} {definition.service} style {definition.style}"
            error = SubscriptionError(Cause.ACTION_NOT_SUPPORTED, detail)
        if self._session.lockstep or subscription.node in nodes:
            self.cancel(subscription)
            raise error
        self._session.logger.log(
            logging.WARNING if nodes else logging.INFO, "a subscription waits for its node: %s", error.detail
        )
        subscription._admitted.resolve(subscription)

    def _refuse(self, subscription: Subscription, error: SubscriptionError) -> None:
        admitted = subscription._admitted
        if admitted.done or not admitted.awaited:
            self._session.handlers.fail(error)
        if not admitted.done:
            self.cancel(subscription)
            admitted.resolve(error)

    def _unbind(self, subscription: Subscription, node: str) -> None:
        subscription_id = subscription.ids.pop(node)
        self._reported.pop((node, subscription_id), None)
        others = tuple(other for other in self.by_id.pop(subscription_id) if other is not subscription)
        if others:
            self.by_id[subscription_id] = others

    def _delete(self, node: str, subscription_id: int) -> None:
        self._session.requests.send(Message(mt.RIC_SUB_DEL_REQ, b"", node, subscription_id), lambda answer: None)
