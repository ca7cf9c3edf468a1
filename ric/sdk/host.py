"""The endpoint that one xApp lives in. It is the same in every mode."""

import asyncio
import hashlib
from collections.abc import Iterable
from types import MappingProxyType

import numpy as np

from ric.sdk import rmr
from ric.sdk.backlog import Backlog
from ric.sdk.kpm import Kpm
from ric.sdk.loading import ConfiguredApp
from ric.sdk.nodes import Node
from ric.sdk.rc import RanControl
from ric.sdk.session import Session
from ric.sdk.subscriptions import Subscriptions
from ric.sdk.xapp import RmrHandler
from ric_schemas import message_types as mt
from ric_schemas.message import Message
from ric_schemas.session import IndicationsDropped

STOP_TIMEOUT_S = 2.0


class XAppHost(Session):
    def __init__(self, configured: ConfiguredApp, seed: int) -> None:
        super().__init__(configured.name, configured.version, configured.priority)
        self.callbacks: dict[int, RmrHandler] = {}
        self.subscriptions = Subscriptions(self)
        self.rc = RanControl(self, self.subscriptions)
        self._backlog = Backlog(self, self._deliver, self._dropped)
        self._started = self._stopped = False
        self._offset_ms = 0
        self.readers |= {
            mt.RIC_INDICATION: self._queue,
            mt.RICLAB_INDICATIONS_DROPPED: lambda m: self._dropped(m.subscription_id, m.read(IndicationsDropped).count),
            mt.RIC_HEALTH_CHECK_REQ: lambda message: self.handlers.call(self._answer_health_check, message),
            mt.RICLAB_STOP: lambda _: self._stop(),
        }
        for message_type in mt.RIC_HEALTH_CHECK_REQ, *configured.receives:
            self.add_route(message_type)

        self.app = app = configured.cls.__new__(configured.cls)
        app._host, app.name, app.controls, app.logger = self, self.name, configured.controls, self.logger
        app.rc, app.kpm, app.nodes = self.rc, Kpm(self.subscriptions), MappingProxyType(self.nodes)
        # Hashed, so that the generator does not give the run's seed away.
        app.rng = np.random.default_rng(list(hashlib.sha256(f"{seed} {self.name}".encode()).digest()))

    @property
    def now_ms(self) -> int:
        return self.clock.now_ms + self._offset_ms

    def step(self, now_ms: int, messages: Iterable[Message]) -> None:
        self.clock.now_ms = now_ms
        for message in messages:
            self.receive(message)
        self._backlog.work()
        self.clock.fire_due()

    def receive(self, message: Message) -> None:
        super().receive(message)
        if message.type in self.callbacks and message.type != mt.RIC_INDICATION:
            self._call_back(message)

    def joined(self) -> None:
        if not self._started:
            self._started = True
            self.handlers.call(self._start, fatal=True)

    def node_up(self, node: Node) -> None:
        self.subscriptions.node_up(node)
        if self._started:
            self.handlers.call(self.app.on_node_up, node)

    def node_down(self, node: Node) -> None:
        self.subscriptions.node_down(node.name)
        self.handlers.call(self.app.on_node_down, node)

    async def close(self) -> None:
        self._stop()
        if self.handlers.running:
            await asyncio.wait(self.handlers.running, timeout=STOP_TIMEOUT_S)

    async def _start(self) -> None:
        app, present = self.app, list(self.nodes.values())
        type(app).__init__(app)
        if asyncio.iscoroutine(starting := app.on_start()):
            # Once `on_start` has run up to its first await.
            asyncio.get_running_loop().call_soon(self._announce, present)
            await starting
        else:
            self._announce(present)

    def _announce(self, nodes: list[Node]) -> None:
        for node in nodes:
            self.handlers.call(self.app.on_node_up, node)

    def _stop(self) -> None:
        if self._started and not self._stopped:
            self._stopped = True
            self.subscriptions.cancel_all()
            self.handlers.cancel_all()
            self.handlers.call(self.app.on_stop)

    def _queue(self, message: Message) -> None:
        # In lockstep the two times are the same. On the wall clock this keeps the app on the RAN's time.
        self._offset_ms = message.time_ms - self.clock.now_ms
        self._backlog.add(message)

    def _deliver(self, message: Message) -> None:
        self.subscriptions.deliver(message)
        if mt.RIC_INDICATION in self.callbacks:
            self._call_back(message)

    def _call_back(self, message: Message) -> None:
        self.handlers.call(self.callbacks[message.type], self.app, rmr.message_summary(message), message)

    def _dropped(self, subscription_id: int, count: int) -> None:
        self.warn_once("the app is too slow for its subscriptions, and is losing its oldest indications")
        for subscription in self.subscriptions.by_id.get(subscription_id, ()):
            subscription.dropped += count
            self.handlers.call(self.app.on_indications_dropped, subscription, count)

    def _answer_health_check(self, message: Message) -> None:
        if mt.RIC_HEALTH_CHECK_REQ not in self.callbacks:
            answer = b"OK\n" if self.app.healthcheck() else b"ERROR [RMR or SDL is unhealthy]\n"
            self.send(message.reply(mt.RIC_HEALTH_CHECK_RESP, answer))
