"""Watches KPI feedback and the error of the radio map, and refreshes the map where either is bad."""

import math

import numpy as np

from ric_apps.ahc.levels import Levels, unfiltered
from ric_apps.ahc.site_model import SiteModel
from ric_schemas.o1 import O1Data

RELEVANT_DB = -11
"""Only cells with this share of the power, measured or forecast, count towards the error."""
DRIFTING_DB, WRONG_DB = 3.5, 5.0
"""A map that fits its site is off by 2 to 3 dB, measurement noise included."""
SMOOTHING, REFRESH_RATE = 0.3, 0.5
COUNTED = ("handovers", "ping_pongs", "handover_failures", "reestablishments", "outage_ms", "volume_mbit")


class Monitor:
    def __init__(self, site: SiteModel, refresh: bool) -> None:
        self._site, self._refresh = site, refresh
        self._totals = np.zeros(len(COUNTED))
        self._refreshed = 0
        self.error_db = 0.0

    @property
    def map_is_usable(self) -> bool:
        return self.error_db < WRONG_DB

    def review(self, data: O1Data, levels: Levels) -> None:
        """`levels` are those of the period's last sample."""
        history, feedback = data.history, data.feedback
        known = np.isfinite(history.position_m.sum(axis=2) + history.serving_rsrp_dbm)
        measured_db = levels.share_db[-1, known[-1]]
        mapped_db = self._site.map.nearest(history.position_m[-1, known[-1]]).share_db
        errors_db = (measured_db - mapped_db)[np.maximum(measured_db, mapped_db) > RELEVANT_DB]
        if errors_db.size:
            self.error_db += SMOOTHING * (math.sqrt(errors_db @ errors_db / errors_db.size) - self.error_db)
        self._totals += np.nansum([getattr(feedback, name) for name in COUNTED], axis=1)

        troubled = (feedback.outage_ms > 0) | (feedback.handover_failures > 0) | (feedback.ping_pongs > 0)
        (ues,) = (troubled | (self.error_db > DRIFTING_DB)).nonzero()
        if self._refresh and len(ues):
            share_db = unfiltered(history, self._site.cells, self._site.lag_ms, ues=ues).share_db
            chosen = known[:, ues]
            self._site.map.correct(history.position_m[:, ues][chosen], share_db[chosen], REFRESH_RATE)
            self._refreshed += int(chosen.sum())

    def report(self) -> dict[str, float]:
        """Totals since the rApp started."""
        figures = dict(zip(COUNTED, self._totals.tolist(), strict=True))
        figures |= {"map_error_db": self.error_db, "samples_written_to_map": self._refreshed}
        return {name: round(value, 2) for name, value in figures.items()}
