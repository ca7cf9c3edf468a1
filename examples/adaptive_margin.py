"""An rApp that steers an xApp over A1: it raises the handover margin while UEs ping-pong, and lowers it otherwise.

riclab run --app examples/adaptive_margin.py
riclab up --app examples/adaptive_margin.py
"""

from ric.sdk import O1Data, Policy, RApp, UeMeasurements, XApp

POLICY_TYPE = "HandoverMargin_1.0.0"
SCHEMA = {
    "type": "object",
    "properties": {"margin_db": {"type": "number", "minimum": 0, "maximum": 10}},
    "required": ["margin_db"],
}


class Tuner(RApp):
    """Raises the margin quickly while over 5% of handovers are ping-pongs, and lowers it slowly otherwise."""

    period_s = 2

    async def on_start(self) -> None:
        self.margin_db = 0.0
        await self.a1.put_type(POLICY_TYPE, SCHEMA)

    async def on_period(self, data: O1Data) -> None:
        restless = data.feedback.ping_pongs.sum() > 0.05 * data.feedback.handovers.sum()
        self.margin_db = min(max(self.margin_db + (1.0 if restless else -0.25), 0), 10)
        await self.a1.put_policy(POLICY_TYPE, "network", {"margin_db": self.margin_db})


class AdaptiveMargin(XApp):
    """Hands over by the margin that its rApp sets."""

    companions = (Tuner,)

    async def on_start(self) -> None:
        self.margin_db = 0.0
        self.a1.subscribe_policies(self.take, POLICY_TYPE)
        await self.rc.subscribe_measurements(self.decide)

    def take(self, policy: Policy) -> None:
        self.margin_db = 0.0 if policy.deleted else policy.body["margin_db"]
        self.logger.info("the margin is now %s dB", self.margin_db)

    def decide(self, report: UeMeasurements) -> None:
        better = report.neighbour_rsrp_dbm[:, 0] > report.serving_rsrp_dbm + self.margin_db
        self.rc.handover(report.ue_id[better], report.neighbour_cell[better, 0])
