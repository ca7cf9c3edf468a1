from pathlib import Path

import numpy as np

from ric.sdk import ModelKind, Site, UeMeasurements, XApp

MARGINS_DB = [1, 3, 5]


class FittedMargin(XApp):
    """Hands over at the margin that gave the highest utility on this site."""

    class Controls(XApp.Controls):
        margin_db: float | None = None
        model: Path | None = None

    model_kind = ModelKind("fitted-margin")

    @classmethod
    def prepare(cls, site: Site, controls: Controls) -> dict[str, np.ndarray]:
        trials = site.evaluate([{"margin_db": margin_db} for margin_db in MARGINS_DB], runs=4)
        utility = [np.mean([kpis.utility for kpis in runs]) for runs in trials]
        return {"margin_db": np.array(MARGINS_DB[np.argmax(utility)])}

    async def on_start(self) -> None:
        self.margin_db = self.controls.margin_db
        if self.margin_db is None:
            self.margin_db = self.model_kind.read(self.controls.model)["margin_db"]
        await self.rc.subscribe_measurements(self.decide)

    def decide(self, report: UeMeasurements) -> None:
        better = report.neighbour_rsrp_dbm[:, 0] > report.serving_rsrp_dbm + self.margin_db
        self.rc.handover(report.ue_id[better], report.neighbour_cell[better, 0])
