"""The simulator as one endpoint: it keeps the RAN's time, and carries the E2 agents of all its gNBs."""

import logging
from collections.abc import Callable, Iterable

import numpy as np

from e2sim.node import E2Node
from e2sim.o1 import O1Collector
from e2sim.ran.kpis import score
from e2sim.ran.network import Network
from ric.transport.endpoint import Endpoint, Slack
from ric_schemas import message_types as mt
from ric_schemas.e2ap import Failure
from ric_schemas.errors import unknown
from ric_schemas.identifiers import Cause
from ric_schemas.kpis import Score
from ric_schemas.message import Message, Refused

log = logging.getLogger(__name__)


class Simulator(Endpoint):
    def __init__(self, network: Network, o1: O1Collector | None = None) -> None:
        super().__init__("e2sim")
        self.network = network
        self.o1_bus: Callable[[Message], None] | None = None
        """Takes O1 data on the wall clock. In lockstep that goes over the link."""
        self.on_tick: Callable[[Network], None] | None = None
        """Looks at the network after each tick, while `events` holds those since the last. It changes nothing."""
        self._o1 = o1
        nodes = (E2Node(network, gnb, self.clock, self.send) for gnb in np.unique(network.cells.gnb).tolist())
        self.nodes = {node.name: node for node in nodes}
        network.compile()
        self._schedule_tick()

    def score(self) -> Score:
        return score(self.network)

    def slack(self) -> Slack:
        return Slack(mt.RIC_CONTROL_REQ, self.network.scenario.control_delay_ms)

    def step(self, now_ms: int, messages: Iterable[Message]) -> None:
        """On the wall clock the simulation may fall behind, but it skips nothing."""
        super().step(min(now_ms, self.clock.next_due_ms()), messages)

    def receive(self, message: Message) -> None:
        try:
            if message.type == mt.RICLAB_WELCOME:
                for node in self.nodes.values():
                    node.set_up()
            elif message.type == mt.RIC_ERROR_INDICATION:
                log.info("the RIC reports: %s", message.read(Failure).detail)
            elif message.node in self.nodes:
                self.nodes[message.node].receive(message)
            elif message.type != mt.RICLAB_STOP:
                raise Refused(Cause.NODE_UNKNOWN, unknown("node", message.node, self.nodes))
        except Refused as refusal:
            if message.type != mt.RIC_ERROR_INDICATION:
                self.send(message.refuse(refusal.cause, refusal.detail))

    def _schedule_tick(self) -> None:
        # Setting the timer only when its time has come puts it behind every control that is due then.
        self.clock.call_at(self.network.next_tick_ms, lambda: self.clock.call_later(0, self._tick))

    def _tick(self) -> None:
        self.network.tick()
        for node in self.nodes.values():
            node.report()
            self.flush()
        for node in self.nodes.values():
            node.move_ues()
        if self.on_tick:
            self.on_tick(self.network)
        self.network.events.clear()
        if self.network.ended:
            return
        if self._o1 and self.o1_bus:
            # It is bulky and not urgent, so it waits until the controls that answer this tick have come.
            self.clock.call_later((self.network.next_tick_ms - self.clock.now_ms) // 3, self._publish_o1)
        else:
            self._publish_o1()
        self._schedule_tick()

    def _publish_o1(self) -> None:
        if self._o1 and (data := self._o1.collect()):
            (self.o1_bus or self.send)(Message(mt.RICLAB_O1_DATA, data, next(iter(self.nodes)), time_ms=data.end_ms))
