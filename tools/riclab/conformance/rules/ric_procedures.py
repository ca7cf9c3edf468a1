"""The rules for how a near-RT RIC handles subscriptions, controls and their conflicts."""

import time

from ric_schemas import e2ap, rc
from ric_schemas import message_types as mt
from ric_schemas.identifiers import Cause
from ric_schemas.message import NO_SUBSCRIPTION
from ric_schemas.session import UeClaim
from riclab.conformance.benches.ric import (
    FULL,
    Ric,
    admit,
    control,
    indicate,
    join,
    reach,
    subscribe,
    subscription,
)
from riclab.conformance.checks import Suite, expect, expect_equal
from riclab.conformance.wire import PROTOCOL, Link, describe, ints

suite = Suite("ric", reach)


@suite.check(PROTOCOL + "subscription")
def subscription_forwarded(ric: Ric) -> None:
    """The node gets an app's request, and the app gets the node's failure."""
    node, app = ric.pair()
    request, forwarded = app.request(mt.RIC_SUB_REQ, subscription()), node.take(mt.RIC_SUB_REQ, node=node.name)
    expect_equal("request", forwarded.read(e2ap.SubscriptionRequest), subscription())
    node.reply(forwarded, mt.RIC_SUB_FAILURE, FULL)
    app.refused(request, FULL.cause)


@suite.check(PROTOCOL + "subscription")
def subscription_indications(ric: Ric) -> None:
    """An indication reaches its subscriber unchanged, and no other app."""
    node, app = ric.pair()
    bystander, sent = ric.app(), indicate(node, subscribe(app, node))
    got = app.take(mt.RIC_INDICATION, subscription_id=sent.subscription_id, node=node.name)
    expect((got.payload, got.time_ms) == (sent.payload_bytes(), sent.time_ms), "its payload and time", describe(got))
    bystander.got_no(mt.RIC_INDICATION)


@suite.check(PROTOCOL + "subscription")
def subscription_merged(ric: Ric) -> None:
    """Equal report requests share one subscription at the node, and each app gets its indications."""
    node, first = ric.pair()
    second, shared = ric.app(node), subscribe(first, node)
    expect_equal("subscription id", join(second), shared)
    indicate(node, shared)
    for app in first, second:
        app.take(mt.RIC_INDICATION, subscription_id=shared)


@suite.check(PROTOCOL + "subscription")
def subscription_unmerged(ric: Ric) -> None:
    """Requests that differ are not merged, and neither are equal policies."""
    node, first = ric.pair()
    second = ric.app(node)
    policy = subscription(actions=[{"type": "policy", "definition": rc.MobilityPolicy(rules=())}])
    requests = (first, subscription(100)), (second, subscription(200)), (first, policy), (second, policy)
    ids = [subscribe(app, node, request) for app, request in requests]
    expect(len(set(ids)) == 4, "four subscription ids", ids)


@suite.check(PROTOCOL + "subscription")
def subscription_deleted(ric: Ric) -> None:
    """The node gets a delete when the last subscriber has left, and not before."""
    node, first = ric.pair()
    second, shared = ric.app(node), subscribe(first, node)
    join(second)
    first.granted(first.request(mt.RIC_SUB_DEL_REQ, subscription_id=shared))
    node.got_no(mt.RIC_SUB_DEL_REQ)
    second.granted(second.request(mt.RIC_SUB_DEL_REQ, subscription_id=shared))
    node.take(mt.RIC_SUB_DEL_REQ, subscription_id=shared)


@suite.check(PROTOCOL + "subscription")
def subscription_of_another_app(ric: Ric) -> None:
    """An app cannot delete another app's subscription."""
    node, owner = ric.pair()
    other = ric.app(node)
    other.refused(other.request(mt.RIC_SUB_DEL_REQ, subscription_id=subscribe(owner, node)), Cause.REQUEST_ID_UNKNOWN)


@suite.check(PROTOCOL + "errors")
def request_time_outs(ric: Ric) -> None:
    """A subscription or control that the node leaves unanswered fails, each with its cause."""
    _, app = ric.pair()
    subscribing, controlling = app.request(mt.RIC_SUB_REQ, subscription()), control(app, ric.ue)
    app.refused(subscribing, Cause.TRANSPORT_UNAVAILABLE)
    app.refused(controlling, Cause.CONTROL_TIMER_EXPIRED)


@suite.check(PROTOCOL + "control")
def control_forwarded(ric: Ric) -> None:
    """The node gets an app's control, and the app gets its acknowledgement."""
    node, app = ric.pair()
    request = control(app, ric.ue, ric.ue + 1)
    expect_equal("UEs", admit(node), [ric.ue, ric.ue + 1])
    expect_equal("refusals", app.granted(request).read(e2ap.ControlAcknowledge).refusals, ())


@suite.check(PROTOCOL + "registration")
def control_of_lost_app(ric: Ric) -> None:
    """The answer to a lost app's control is discarded, and the RIC carries on."""
    node, app = ric.pair()
    watcher = ric.app(routes=[(mt.RICLAB_APP_LOST, NO_SUBSCRIPTION)])
    control(app, ric.ue)
    forwarded = node.take(mt.RIC_CONTROL_REQ)
    app.close()
    watcher.take(mt.RICLAB_APP_LOST, app=app.name)
    node.reply(forwarded, mt.RIC_CONTROL_ACK, e2ap.ALL_ADMITTED)
    for link in node, watcher:
        link.got_no(mt.RIC_ERROR_INDICATION)


def _claimed(ric: Ric, rival_priority: int = -2) -> tuple[Link, Link]:
    """A node where one app has just controlled `ric.ue`, and a rival of that app."""
    node, holder = ric.pair()
    rival = ric.app(node, rival_priority)
    control(holder, ric.ue)
    admit(node)
    return node, rival


@suite.check(PROTOCOL + "conflicts")
def conflict_refused(ric: Ric) -> None:
    """A row for a UE that another app has claimed is refused by its own number, and the node gets the rest."""
    node, rival = _claimed(ric)
    request = control(rival, ric.ue + 1, ric.ue)
    expect_equal("UEs at the node", admit(node), [ric.ue + 1])
    causes = {each.row: each.cause.value for each in rival.granted(request).read(e2ap.ControlAcknowledge).refusals}
    expect_equal("refused rows", causes, {1: Cause.CONTROL_FAILED_TO_EXECUTE.value})


@suite.check(PROTOCOL + "conflicts")
def conflict_with_claim(ric: Ric) -> None:
    """An app can claim a UE without moving it."""
    node, holder = ric.pair()
    rival = ric.app(node)
    holder.send(mt.RICLAB_CLAIM, UeClaim(ue_id=ints(ric.ue)))
    holder.sync()
    control(rival, ric.ue, ric.ue + 1)
    expect_equal("UEs at the node", admit(node), [ric.ue + 1])


@suite.check(PROTOCOL + "conflicts")
def conflict_priority(ric: Ric) -> None:
    """An app of higher priority may control a claimed UE."""
    node, rival = _claimed(ric, rival_priority=-1)
    control(rival, ric.ue, ric.ue + 1)
    expect_equal("UEs at the node", admit(node), [ric.ue, ric.ue + 1])


@suite.check(PROTOCOL + "conflicts")
def conflict_lapses(ric: Ric) -> None:
    """A claim ends after the guard time."""
    node, rival = _claimed(ric)

    def gets_through() -> bool | None:
        time.sleep(0.01)  # Well within the RIC's limit on an app's rate of controls.
        control(rival, ric.ue, ric.ue + 1)
        return ric.ue in admit(node) or None

    node.until("a control of the UE reaches the node", gets_through)


@suite.check(PROTOCOL + "conflicts")
def conflict_after_refusal(ric: Ric) -> None:
    """A control that the node refuses fails with the node's cause, and claims nothing."""
    node, first = ric.pair()
    second, request = ric.app(node), control(first, ric.ue)
    node.reply(node.take(mt.RIC_CONTROL_REQ), mt.RIC_CONTROL_FAILURE, e2ap.ControlFailure(cause=FULL.cause))
    first.refused(request, FULL.cause)
    control(second, ric.ue, ric.ue + 1)
    expect_equal("UEs at the node", admit(node), [ric.ue, ric.ue + 1])
