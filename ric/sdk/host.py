"""The endpoint that one app lives in: its life cycle, its time and its reports. It is the same in every mode."""

import asyncio
import hashlib
from abc import abstractmethod
from collections.abc import Iterable

import numpy as np

from ric.sdk.backlog import Backlog
from ric.sdk.loading import ConfiguredApp
from ric.sdk.session import Session
from ric.sdl import Sdl
from ric_schemas import message_types as mt
from ric_schemas.message import Message
from ric_schemas.session import Registration

STOP_TIMEOUT_S = 2.0
SDL_EVENT_PERIOD_MS = 10


class AppHost(Session):
    def __init__(self, configured: ConfiguredApp, seed: int, sdl: Sdl) -> None:
        super().__init__(configured.name, configured.version, configured.priority)
        controls_json = configured.controls.model_dump_json(fallback=str)
        self._registration = Registration.from_user(
            self._registration.model_dump() | {"controls_json": controls_json}, f"app {self.name}"
        )
        self.started = self.stopped = False
        self.readers[mt.RICLAB_STOP] = lambda _: self.stop()
        self._backlog = Backlog(self, self.deliver, self.dropped)
        self._offset_ms = 0

        self.app = app = configured.cls.__new__(configured.cls)
        app._host, app.name, app.controls, app.logger = self, self.name, configured.controls, self.logger
        # Hashed, so that the generator does not give the run's seed away.
        app.rng = np.random.default_rng(list(hashlib.sha256(f"{seed} {self.name}".encode()).digest()))
        app.sdl = sdl
        sdl.on_listen = self._poll_sdl

    @abstractmethod
    def deliver(self, message: Message) -> None:
        """Hand a report from the backlog to the app."""

    def dropped(self, subscription_id: int, count: int) -> None:
        self.warn_once("the app is too slow for its reports, and is losing the oldest")

    def begun(self) -> None:
        """`on_start` has run up to its first await."""

    @property
    def now_ms(self) -> int:
        return self.clock.now_ms + self._offset_ms

    def queue(self, report: Message) -> None:
        # In lockstep the two times are the same. On the wall clock this keeps the app on the RAN's time.
        self._offset_ms = report.time_ms - self.clock.now_ms
        self._backlog.add(report)

    def step(self, now_ms: int, messages: Iterable[Message]) -> None:
        self.clock.now_ms = now_ms
        for message in messages:
            self.receive(message)
        self._backlog.work()
        self.clock.fire_due()

    def joined(self) -> None:
        if not self.started:
            self.started = True
            self.handlers.call(self._start, fatal=True)

    def stop(self) -> None:
        if self.started and not self.stopped:
            self.stopped = True
            self.handlers.cancel_all()
            self.handlers.call(self.app.on_stop)

    async def close(self) -> None:
        self.stop()
        if self.handlers.running:
            await asyncio.wait(self.handlers.running, timeout=STOP_TIMEOUT_S)

    def _poll_sdl(self) -> None:
        self.app.every(SDL_EVENT_PERIOD_MS, self.app.sdl.handle_events)

    async def _start(self) -> None:
        type(self.app).__init__(self.app)
        asyncio.get_running_loop().call_soon(self.begun)
        if asyncio.iscoroutine(starting := self.app.on_start()):
            await starting
