"""An app's subscriptions: each is kept standing at every node that fits it, through restarts of either side."""

import logging
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ric.sdk.nodes import Node
from ric.sdk.promises import Promise
from ric.sdk.reports import REPORTS
from ric.sdk.session import Session
from ric_schemas import message_types as mt
from ric_schemas.columns import Int64Array
from ric_schemas.e2ap import Action, Failure, Indication, SubscriptionRequest
from ric_schemas.errors import unknown
from ric_schemas.identifiers import Cause
from ric_schemas.message import Message, Refused

RETRY_MS = 1000
_SHOWING_UES = {"rc-measurements", "kpm"}
_PASSING_CAUSES = {Cause.TRANSPORT_UNAVAILABLE, Cause.NODE_UNKNOWN, Cause.SYSTEM_NOT_READY}


class SubscriptionError(Refused):
    """A subscription was refused. `cause` is the E2AP cause."""


@dataclass(frozen=True)
class Interest:
    """What an app wants to hear, from which kind of node."""

    function: str
    style: int
    action: Action
    period_ms: int | None
    node: str | None = None
    cell: int | None = None

    def fits(self, node: Node) -> bool:
        return (
            self.node in (None, node.name)
            and (self.cell is None or self.cell in node.cells)
            and node.offers(self.function, self.action.type, self.style)
        )


@dataclass(eq=False)
class Subscription:
    """Await it to learn that the nodes now connected have admitted it; that raises SubscriptionError if not."""

    interest: Interest
    handler: Callable[[Any], object]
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
        self._table.cancel(self)


class Sighting:
    """The UEs of one report."""

    def __init__(self, ue_id: Int64Array) -> None:
        self._ue_id = ue_id

    @cached_property
    def ues(self) -> set[int]:
        return set(self._ue_id.tolist())


class Subscriptions:
    def __init__(self, session: Session) -> None:
        self.by_id: dict[int, tuple[Subscription, ...]] = {}
        self.sightings: dict[tuple[str, int], Sighting] = {}
        """The UEs in the latest report of each node and subscription, newest last."""
        self._session = session
        self._all: list[Subscription] = []

    def add(self, interest: Interest, handler: Callable[[Any], object]) -> Subscription:
        if not callable(handler):
            raise TypeError(f"the handler must be a function, got {handler!r}")
        subscription = Subscription(interest, handler, self)
        self._all.append(subscription)
        nodes = [node for node in self._session.nodes.values() if interest.fits(node)]
        for node in nodes:
            self._request(subscription, node)
        if not nodes:
            self._wait_for_a_node(subscription)
        return subscription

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
            if subscription.interest.fits(node):
                self._request(subscription, node)

    def node_down(self, name: str) -> None:
        for subscription in self._all:
            if name in subscription.ids:
                self._unbind(subscription, name)

    def deliver(self, message: Message) -> None:
        subscriptions = self.by_id.get(message.subscription_id)
        if not subscriptions:
            return
        kind, *columns = vars(message.read(Indication).message).values()
        if kind == "opaque":
            return
        for subscription in subscriptions:
            report = REPORTS[kind](message.node, message.time_ms, *columns)
            if report.ue_id is not None and kind in _SHOWING_UES:
                key = message.node, message.subscription_id
                self.sightings.pop(key, None)
                self.sightings[key] = Sighting(report.ue_id)
            self._session.handlers.call(subscription.handler, report)

    def _request(self, subscription: Subscription, node: Node) -> None:
        interest = subscription.interest
        request = SubscriptionRequest(
            ran_function_id=node.functions[interest.function].id,
            reporting_period_ms=interest.period_ms,
            actions=(interest.action,),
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

        if failure.cause in _PASSING_CAUSES and not session.lockstep:
            session.logger.warning("subscribing at %s will be tried again: %s", node.name, failure.detail)
            session.clock.call_later(session.real_ms(RETRY_MS), retry)
        elif subscription in self._all:
            self._refuse(subscription, SubscriptionError(failure.cause, f"{node.name}: {failure.detail}"))

    def _wait_for_a_node(self, subscription: Subscription) -> None:
        """On the wall clock one may yet come. In lockstep every node is there from the start."""
        interest, nodes = subscription.interest, self._session.nodes
        cells = sorted(cell for node in nodes.values() for cell in node.cells)
        if interest.node is not None and interest.node not in nodes:
            error = SubscriptionError(Cause.NODE_UNKNOWN, unknown("node", interest.node, nodes))
        elif interest.cell is not None and interest.cell not in cells:
            error = SubscriptionError(Cause.INFORMATION_UNAVAILABLE, unknown("cell", interest.cell, cells))
        else:
            detail = f"no node offers {interest.function} {interest.action.type} style {interest.style}"
            error = SubscriptionError(Cause.ACTION_NOT_SUPPORTED, detail)
        if self._session.lockstep:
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
        self.sightings.pop((node, subscription_id), None)
        if others := tuple(other for other in self.by_id.pop(subscription_id) if other is not subscription):
            self.by_id[subscription_id] = others

    def _delete(self, node: str, subscription_id: int) -> None:
        self._session.requests.send(Message(mt.RIC_SUB_DEL_REQ, b"", node, subscription_id), lambda answer: None)
