"""The non-RT host: the endpoint that one rApp lives in. It is the same in every mode."""

import numpy as np

from ric.sdk import Sdl
from ric.sdk.host import AppHost
from ric.sdk.loading import ConfiguredApp
from ric.sdk.rapp import A1Client, RApp
from ric_schemas import message_types as mt
from ric_schemas.message import Message
from ric_schemas.o1 import O1Data


class RAppHost(AppHost):
    app: RApp

    def __init__(self, configured: ConfiguredApp, seed: int, sdl: Sdl) -> None:
        super().__init__(configured, seed, sdl)
        self.app.a1 = A1Client(self)
        self.requests.other_side = "the A1 mediator"
        self.readers[mt.RICLAB_O1_DATA] = self.queue
        self.add_route(mt.RICLAB_O1_DATA)
        self._gathered: list[O1Data] = []
        self._begun = False

    def begun(self) -> None:
        self._begun = True

    def deliver(self, message: Message) -> None:
        data = message.read(O1Data)
        if self._gathered and not _follows(data, self._gathered[-1]):
            self._gathered = []
        self._gathered.append(data)
        period_ms = 1000 * self.app.period_s
        if data.end_ms // period_ms > data.start_ms // period_ms:
            gathered, self._gathered = self._gathered, []
            if self._begun and not self.stopped:
                self.handlers.call(self.app.on_period, O1Data.joined(gathered))


def _follows(data: O1Data, last: O1Data) -> bool:
    """On the wall clock, data can be lost and the simulator can restart."""
    return data.start_ms == last.end_ms and np.array_equal(data.ue_id, last.ue_id)
