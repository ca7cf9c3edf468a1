"""The rules for a near-RT RIC: who joins and leaves, and how messages are routed. `suite` holds all its rules."""

import msgpack

from ric_schemas import e2ap
from ric_schemas import message_types as mt
from ric_schemas.identifiers import Cause
from ric_schemas.message import NO_SUBSCRIPTION, WIRE_VERSION
from ric_schemas.session import Registered
from riclab.conformance.benches.ric import (
    FULL,
    FUNCTION,
    SETUP,
    Ric,
    control,
    reach,
    register,
    subscribe,
    subscription,
)
from riclab.conformance.checks import Suite, expect_equal
from riclab.conformance.rules import refusals, ric_procedures
from riclab.conformance.wire import NOT_MSGPACK, PROTOCOL, Link

suite = Suite("ric", reach)


@suite.check(PROTOCOL + "connection")
def connection_keep_alive(ric: Ric) -> None:
    """A peer gets a welcome, and then keep-alives."""
    peer = ric.connect()
    peer.answers_keep_alives = False
    peer.take(mt.E2_TERM_KEEP_ALIVE_REQ)


@suite.check(PROTOCOL + "connection")
def connection_silent_node(ric: Ric) -> None:
    """A node that falls silent is lost, and an app that does is not."""
    node, app = ric.pair()
    node.answers_keep_alives = app.answers_keep_alives = False
    app.take(mt.RIC_SCTP_CONNECTION_FAILURE, node=node.name)
    app.refused(control(app, ric.ue), Cause.NODE_UNKNOWN)


@suite.check(PROTOCOL + "setup")
def setup_announced(ric: Ric) -> None:
    """Setup is accepted, and apps get "node up" with its payload."""
    app, node = ric.app(), ric.connect("node")
    response = node.granted(node.request(mt.RIC_E2_SETUP_REQ, SETUP, node=node.name)).read(e2ap.SetupResponse)
    expect_equal("functions accepted", response.ran_functions_accepted, (FUNCTION,))
    expect_equal("payload", app.take(mt.RAN_CONNECTED, node=node.name).read(e2ap.SetupRequest), SETUP)


@suite.check(PROTOCOL + "setup")
def setup_node_lost(ric: Ric) -> None:
    """When a node's connection closes, apps get "node down" and their open requests fail."""
    node, app = ric.pair()
    request = app.request(mt.RIC_SUB_REQ, subscription())
    node.take(mt.RIC_SUB_REQ)
    node.close()
    app.refused(request, Cause.TRANSPORT_UNAVAILABLE)
    app.take(mt.RIC_SCTP_CONNECTION_FAILURE, node=node.name)


@suite.check(PROTOCOL + "registration")
def registration_lists_nodes(ric: Ric) -> None:
    """The answer to a registration has the nodes that are up."""
    node, app = ric.node(), ric.connect("app")
    nodes = app.granted(register(app, app.name)).read(Registered).nodes
    expect_equal(f"the Setup of {node.name}", nodes.get(node.name), SETUP)


@suite.check(PROTOCOL + "registration")
def registration_app_lost(ric: Ric) -> None:
    """When an app is lost, its subscriptions are deleted and its name is free."""
    node, app = ric.pair()
    subscription_id = subscribe(app, node)
    app.close()
    node.take(mt.RIC_SUB_DEL_REQ, subscription_id=subscription_id)
    successor = ric.connect("app")
    successor.granted(register(successor, app.name))


suite.checks += ric_procedures.suite.checks


def _starts_afresh(node: Link, app: Link, subscription_id: int) -> None:
    for notice in mt.RIC_SCTP_CONNECTION_FAILURE, mt.RAN_CONNECTED:
        app.take(notice, node=node.name)
    app.refused(app.request(mt.RIC_SUB_DEL_REQ, subscription_id=subscription_id), Cause.REQUEST_ID_UNKNOWN)


@suite.check(PROTOCOL + "reset")
def reset_by_app(ric: Ric) -> None:
    """An app's Reset goes to the node and ends its subscriptions. Apps get "node down" and "node up"."""
    node, app = ric.pair()
    subscription_id, request = subscribe(app, node), app.request(mt.RIC_E2_RESET_REQ, FULL)
    node.reply(node.take(mt.RIC_E2_RESET_REQ), mt.RIC_E2_RESET_RESP)
    app.granted(request)
    _starts_afresh(node, app, subscription_id)


@suite.check(PROTOCOL + "reset")
def reset_by_node(ric: Ric) -> None:
    """A node's own Reset is answered, and has the same effect."""
    node, app = ric.pair()
    subscription_id = subscribe(app, node)
    node.take(mt.RAN_E2_RESET_RESP, transaction_id=node.request(mt.RAN_E2_RESET_REQ).transaction_id)
    _starts_afresh(node, app, subscription_id)


@suite.check(PROTOCOL + "setup")
def setup_again(ric: Ric) -> None:
    """A second Setup on a connection counts as a loss and a new node."""
    node, app = ric.pair()
    subscription_id = subscribe(app, node)
    node.granted(node.request(mt.RIC_E2_SETUP_REQ, SETUP))
    _starts_afresh(node, app, subscription_id)


@suite.check(PROTOCOL + "registration")
def registration_again(ric: Ric) -> None:
    """Registering again replaces an app's routes."""
    sender, app = ric.app(), ric.app(routes=[(ric.message_type, 1)])
    app.granted(register(app, app.name, routes=[(ric.message_type, 2)]))
    for subscription_id in 1, 2:
        sender.send(ric.message_type, subscription_id=subscription_id)
    expect_equal("subscription id of the first to arrive", app.take(ric.message_type).subscription_id, 2)


@suite.check(PROTOCOL + "messages-between-apps")
def routing_by_type(ric: Ric) -> None:
    """A message goes to each other app whose route has its type, and its subscription id or -1."""
    sender, for_any, for_this, for_other = (ric.app(routes=[(ric.message_type, each)]) for each in (-1, -1, 5, 6))
    sender.send(ric.message_type, NOT_MSGPACK, subscription_id=5)
    for app in for_any, for_this:
        app.take(ric.message_type, app=sender.name, payload=NOT_MSGPACK)
    for app in for_other, sender:
        app.got_no(ric.message_type)


@suite.check(PROTOCOL + "messages-between-apps")
def routing_reply(ric: Ric) -> None:
    """A message that names an app goes to that app alone."""
    sender, addressee, routed = ric.app(), ric.app(), ric.app(routes=[(ric.message_type, NO_SUBSCRIPTION)])
    sender.send(ric.message_type, app=addressee.name)
    addressee.take(ric.message_type, app=sender.name)
    routed.got_no(ric.message_type)


suite.checks += refusals.of_a_ric.checks


@suite.check(PROTOCOL + "errors")
def error_unanswered(ric: Ric) -> None:
    """An Error Indication is never answered."""
    peer = ric.connect()
    peer.send(mt.RIC_ERROR_INDICATION, FULL)
    peer.got_no(mt.RIC_ERROR_INDICATION)


def _unreadable(name: str, what: str, section: str, *parts: bytes) -> None:
    def check(ric: Ric) -> None:
        app = ric.app()
        app.send_bytes(*parts)
        expect_equal("cause", app.take(mt.RIC_ERROR_INDICATION).read(e2ap.Failure).cause, Cause.TRANSFER_SYNTAX_ERROR)
        app.sync()

    suite.add(f"frame-{name}", f"{what} gets an Error Indication, and the connection carries on.", section, check)


_unreadable("not-msgpack", "A frame that is not msgpack", PROTOCOL + "frames", NOT_MSGPACK)
_unreadable(
    "bad-header", "A message without its seven fields", PROTOCOL + "frames", msgpack.packb([WIRE_VERSION, [[1]]])
)
_unreadable("two-parts", "A frame of two parts", PROTOCOL + "frames", *2 * [msgpack.packb([WIRE_VERSION, []])])
_unreadable("newer", "A frame of a newer wire version", PROTOCOL + "versions", msgpack.packb([WIRE_VERSION + 1, []]))
