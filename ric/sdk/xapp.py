"""The class that an xApp extends."""

import logging
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ric.sdk.kpm import Kpm
from ric.sdk.nodes import Node
from ric.sdk.promises import Promise
from ric.sdk.rc import RanControl
from ric.sdk.subscriptions import Subscription
from ric.transport.clock import Timer
from ric_schemas import message_types as mt
from ric_schemas.e2ap import Failure
from ric_schemas.message import MAX_PAYLOAD_BYTES, NO_SUBSCRIPTION, Message, Refused
from ric_schemas.model import Model

if TYPE_CHECKING:
    from ric.sdk.host import XAppHost

RmrHandler = Callable[[Any, dict[str, Any], Message], object]


class XApp:
    """Override the `on_` methods that you need. Each of them, and every handler, may be plain or async."""

    class Controls(Model):
        """The app's settings. Extend it with typed fields; users set them in the descriptor or on the command line."""

    version: ClassVar[str] = "1.0.0"
    priority: ClassVar[int] = 0
    """Higher goes first when apps control in the same instant. The descriptor's `priority` overrides it."""

    # All of these are set before `__init__` runs.
    name: str
    controls: Any
    rc: RanControl
    kpm: Kpm
    nodes: Mapping[str, Node]
    """The nodes that are connected now, by name."""
    rng: np.random.Generator
    """Seeded from the run's seed and the app's name. Other sources of randomness make a run unrepeatable."""
    logger: logging.Logger
    _host: "XAppHost"

    def on_start(self) -> object:
        """Called once, when the app has joined the RIC. Subscribe here."""

    def on_stop(self) -> object:
        """Called once, at the end, after subscriptions, timers and unfinished handlers have been cancelled."""

    def on_node_up(self, node: Node) -> object:
        """Called for each node that is there at the start, comes later, or comes back."""

    def on_node_down(self, node: Node) -> object:
        """Called when a node is lost, falls silent or is reset. Subscriptions return with it."""

    def on_indications_dropped(self, subscription: Subscription, count: int) -> object:
        """Called on the wall clock when the app was too slow, and lost the oldest indications of a subscription."""

    @property
    def now_ms(self) -> int:
        """The run's time: that of the RAN, whatever the clock."""
        return self._host.now_ms

    def after(self, delay_ms: float, handler: Callable[[], object]) -> Timer:
        return self._host.handlers.schedule(delay_ms, handler)

    def every(self, period_ms: float, handler: Callable[[], object]) -> Timer:
        return self._host.handlers.schedule(period_ms, handler, repeat=True)

    def sleep(self, delay_ms: float) -> Promise[None]:
        """Await this to wait on the run's clock."""
        promise: Promise[None] = Promise()
        self.after(delay_ms, lambda: promise.resolve(None))
        return promise

    def reset_node(self, node: str) -> Promise[None]:
        """E2 Reset: the node forgets every app's subscriptions, and the SDK makes them again."""
        promise: Promise[None] = Promise()

        def answered(answer: Message) -> None:
            failure = None if answer.type == mt.RIC_E2_RESET_RESP else answer.read(Failure)
            promise.resolve(Refused(failure.cause, failure.detail) if failure else None)

        self._host.requests.send(Message(mt.RIC_E2_RESET_REQ, node=node), answered)
        return promise

    # The names of O-RAN SC's ricxappframe.

    def register_callback(self, handler: RmrHandler, message_type: int) -> None:
        """Call `handler(xapp, summary, sbuf)` for each message of this type. The last handler for a type wins."""
        self._host.callbacks[message_type] = handler
        self._host.add_route(message_type)

    def rmr_send(
        self, payload: bytes, mtype: int, retries: int = 100, *, meid: str = "", sub_id: int = NO_SUBSCRIPTION
    ) -> bool:
        """Send to every other app that receives `mtype`, or an E2 request to the node `meid`.

        Nothing is dropped on the way, so `retries` is ignored. If nobody receives it, an Error Indication comes back.
        """
        return self._send(Message(mtype, payload, meid, sub_id))

    def rmr_rts(
        self, sbuf: Message, new_payload: bytes | None = None, new_mtype: int | None = None, retries: int = 100
    ) -> bool:
        """Return a message to its sender."""
        payload = sbuf.payload_bytes() if new_payload is None else new_payload
        return self._send(sbuf.reply(sbuf.type if new_mtype is None else new_mtype, payload))

    def rmr_free(self, sbuf: Message) -> None:
        """Does nothing: messages are ordinary Python objects."""

    def healthcheck(self) -> bool:
        """Decides the answer to a health check message. Override it to add checks of your own."""
        return self._host.registered

    def _send(self, message: Message) -> bool:
        if not isinstance(message.payload, bytes):
            raise TypeError(f"the payload must be bytes, got {type(message.payload).__name__}")
        if len(message.payload) > MAX_PAYLOAD_BYTES:
            raise ValueError(f"a payload has at most {MAX_PAYLOAD_BYTES} bytes")
        message.type, message.subscription_id = int(message.type), int(message.subscription_id)
        self._host.send(message)
        return self._host.registered
