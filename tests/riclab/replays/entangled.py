"""Apps whose controls depend on all that a replay has to restore."""

import numpy as np

from ric.sdk import RApp, XApp

TYPE = {"type": "object", "properties": {"margin_db": {"type": "number"}}}
HINT = 31000


class Tuner(RApp):
    async def on_start(self):
        await self.a1.put_type("margin", TYPE, id=777)

    async def on_period(self, data):
        margin_db = float(abs(data.history.position_m).sum() % 3 + self.rng.random())
        await self.a1.put_policy(777, "all", {"margin_db": margin_db})


class Neighbour(XApp):
    """Writes to the SDL, sends hints, and takes UEs away by conflicts."""

    priority = 5

    async def on_start(self):
        self.every(70, lambda: self.sdl.set_and_publish("t", "news", "bias", "bias", self.rng.random()))
        await self.rc.subscribe_measurements(self.decide)

    async def decide(self, report):
        self.sdl.set("t", "skip", int(self.rng.integers(3)))
        self.rmr_send(bytes([int(self.rng.integers(2))]), HINT)
        better = (report.neighbour_rsrp_dbm[:, 0] > report.serving_rsrp_dbm + 1) & (report.ue_id % 2 == 0)
        outcome = await self.rc.handover(report.ue_id[better], report.neighbour_cell[better, 0])
        self.sdl.set("t", "admitted", int(outcome.admitted.sum()))


class LateNeighbour(Neighbour):
    priority = -5


class Entangled(XApp):
    companions = (Tuner,)

    async def on_start(self):
        self.margin_db, self.mood, self.latest = 1.0, 0, None
        self.a1.subscribe_policies(lambda policy: setattr(self, "margin_db", policy.body["margin_db"]), 777)
        self.register_callback(lambda app, summary, message: self.stir(message.payload[0]), HINT)
        self.sdl.subscribe_channel("t", lambda channel, events: self.stir(self.now_ms), "news")
        self.sdl.start_event_listener()
        self.every(130, self.on_timer)
        await self.rc.subscribe_events(lambda events: self.stir(len(events)))
        await self.rc.subscribe_measurements(self.decide)

    def stir(self, value):
        """Depends on the order of all that the app has seen."""
        self.mood = (self.mood * 31 + int(value)) % 1009

    def on_timer(self):
        self.stir(1000 * (self.sdl.get("t", "bias") or 0))
        if self.latest:
            row = self.mood % len(self.latest)
            self.rc.handover(self.latest.ue_id[row], self.latest.neighbour_cell[row, 0])

    async def decide(self, report):
        self.latest = report
        self.stir(self.sdl.get("t", "skip") or 0)
        margin_db = self.margin_db - self.mood / 500 + self.rng.normal(size=len(report))
        better = report.neighbour_rsrp_dbm[:, 0] > report.serving_rsrp_dbm + margin_db
        outcome = await self.rc.handover(report.ue_id[better], report.neighbour_cell[better, 0])
        self.stir(self.now_ms + np.dot(outcome.admitted, outcome.ue_id) + (self.sdl.get("t", "admitted") or 0))
        self.stir(sum(len(refusal.detail) for refusal in outcome.refusals))

    def on_stop(self):
        self.rc.handover(self.mood, 1)
