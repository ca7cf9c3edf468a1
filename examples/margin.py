"""The smallest useful xApp.

riclab compare --app a3 --app examples/margin.py:margin_db=4
"""

from ric.sdk import UeMeasurements, XApp


class Margin(XApp):
    """Hands a UE over when its best neighbour is clearly stronger."""

    class Controls(XApp.Controls):
        margin_db: float = 3.0

    async def on_start(self) -> None:
        await self.rc.subscribe_measurements(self.decide, period_ms=100)

    def decide(self, report: UeMeasurements) -> None:
        better = report.neighbour_rsrp_dbm[:, 0] > report.serving_rsrp_dbm + self.controls.margin_db
        self.rc.handover(report.ue_id[better], report.neighbour_cell[better, 0])
