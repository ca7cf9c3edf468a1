"""The bad requests that a node and a RIC have to refuse, each with its cause."""

from collections.abc import Callable

import msgpack

from ric_schemas import message_types as mt
from ric_schemas.identifiers import Cause
from ric_schemas.message import Message
from ric_schemas.rc import EventDefinition, InsertDefinition
from riclab.conformance.benches import e2_node, ric
from riclab.conformance.benches.e2_node import NO_SUCH_CELL, NO_SUCH_FUNCTION, Node
from riclab.conformance.benches.ric import SETUP, Ric, register, subscription
from riclab.conformance.checks import Suite
from riclab.conformance.wire import NO_SUCH_SUBSCRIPTION, PROTOCOL, Link

of_a_node, of_a_ric = Suite("e2-node", e2_node.reach), Suite("ric", ric.reach)


def _facts(name: str, what: str, cause: Cause) -> tuple[str, str, str]:
    return f"refuses-{name}", f"{what} is refused with {cause.partition('/')[2]}.", PROTOCOL + "errors"


def _node(name: str, what: str, cause: Cause, ask: Callable[[Node], Message]) -> None:
    of_a_node.add(*_facts(name, what, cause), lambda node: node.refused(ask(node), cause))


def _ric(name: str, what: str, cause: Cause, asker: Callable[[Ric], Link], ask: Callable[[Ric, Link], Message]) -> None:
    def check(ric: Ric) -> None:
        peer = asker(ric)
        peer.refused(ask(ric, peer), cause)

    of_a_ric.add(*_facts(name, what, cause), check)


def _second_insert(node: Node) -> Message:
    node.subscribe(InsertDefinition(on_timeout="halt"))
    return node.ask_for(InsertDefinition(on_timeout="halt"))


def _app(ric: Ric) -> Link:
    return ric.app(ric.node())


# fmt: off
_node("unknown-function", "A subscription to a function that was not advertised", Cause.RAN_FUNCTION_ID_INVALID,
      lambda node: node.ask_for(node.any_report(), ran_function_id=NO_SUCH_FUNCTION))
_node("foreign-action", "An action of another service model", Cause.ACTION_NOT_SUPPORTED,
      lambda node: node.ask_for(node.kpm(1), actions=[{"definition": EventDefinition()}]))
_node("duplicate-action", "A subscription with an action id twice", Cause.DUPLICATE_ACTION,
      lambda node: node.ask_for(node.any_report(), actions=2 * [{"definition": node.any_report()}]))
_node("unknown-measurement", "A measurement that was not advertised", Cause.INFORMATION_UNAVAILABLE,
      lambda node: node.ask_for(node.kpm(1, measurements=[{"name": "No.SuchMeasurement"}])))
_node("uneven-granularity", "A granularity that does not divide the period", Cause.EVENT_TRIGGER_NOT_SUPPORTED,
      lambda node: node.ask_for(node.kpm(1, granularity_period_ms=300), period_ms=1000))
_node("second-insert", "A second insert", Cause.DUPLICATE_EVENT_TRIGGER, _second_insert)
_node("unknown-delete", "A delete of an unknown subscription", Cause.REQUEST_ID_UNKNOWN,
      lambda node: node.request(mt.RIC_SUB_DEL_REQ, subscription_id=NO_SUCH_SUBSCRIPTION))
_node("control-function", "A control for a function that was not advertised", Cause.RAN_FUNCTION_ID_INVALID,
      lambda node: node.control(*node.steady_ues(1), function=NO_SUCH_FUNCTION))
_node("unknown-cell", "A handover to an unknown cell", Cause.CONTROL_MESSAGE_INVALID,
      lambda node: node.control((node.steady_ues(1)[0][0], NO_SUCH_CELL)))
_node("serving-cell", "A handover to the serving cell", Cause.CONTROL_MESSAGE_INVALID,
      lambda node: node.control(*node.steady_ues(1)))
_node("other-node", "A request for another node", Cause.NODE_UNKNOWN,
      lambda node: node.request(mt.RIC_SUB_DEL_REQ, node="no such node", subscription_id=1))
_node("other-type", "A message type that nodes do not take", Cause.SEMANTIC_ERROR,
      lambda node: node.request(mt.TS_UE_LIST))
_node("bad-payload", "A payload that breaks its schema", Cause.TRANSFER_SYNTAX_ERROR,
      lambda node: node.request(mt.RIC_SUB_REQ, msgpack.packb({"actions": 1}), subscription_id=1))

_ric("early-message", "A message before Setup or registration", Cause.WRONG_STATE,
     Ric.connect, lambda ric, peer: peer.request(mt.RIC_SUB_REQ, subscription()))
_ric("node-name-in-use", "Setup under a connected node's name", Cause.WRONG_STATE,
     Ric.connect, lambda ric, peer: peer.request(mt.RIC_E2_SETUP_REQ, SETUP, node=ric.node().name))
_ric("app-name-in-use", "Registration under a connected app's name", Cause.WRONG_STATE,
     Ric.connect, lambda ric, peer: register(peer, ric.app().name))
_ric("node-as-app", "A node's registration as an app", Cause.SEMANTIC_ERROR,
     Ric.node, lambda ric, node: register(node, node.name))
_ric("stray-indication", "An indication of an unknown subscription", Cause.REQUEST_ID_UNKNOWN,
     Ric.node, lambda ric, node: node.request(mt.RIC_INDICATION, subscription_id=NO_SUCH_SUBSCRIPTION))
_ric("unknown-node", "A request for an unknown node", Cause.NODE_UNKNOWN,
     _app, lambda ric, app: app.request(mt.RIC_SUB_REQ, subscription(), node="no such node"))
_ric("unknown-function", "A request for a function that was not advertised", Cause.RAN_FUNCTION_ID_INVALID,
     _app, lambda ric, app: app.request(mt.RIC_SUB_REQ, subscription(ran_function_id=NO_SUCH_FUNCTION)))
_ric("platform-type", "An indication from an app", Cause.SEMANTIC_ERROR,
     _app, lambda ric, app: app.request(mt.RIC_INDICATION))
_ric("unrouted-type", "A message that no app receives", Cause.TRANSPORT_UNAVAILABLE,
     _app, lambda ric, app: app.request(ric.message_type))
_ric("bad-payload", "A payload that breaks its schema", Cause.TRANSFER_SYNTAX_ERROR,
     _app, lambda ric, app: app.request(mt.RIC_CONTROL_REQ, msgpack.packb({"message": 1})))
# fmt: on
