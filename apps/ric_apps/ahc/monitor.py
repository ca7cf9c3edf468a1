"""Watches KPI feedback and the error of the radio map, and refreshes the map where either is bad."""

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
        self._totals = dict.fromkeys(COUNTED, 0.0)
        self._refreshed = 0
        self.error_db = 0.0

    @property
    def map_is_usable(self) -> bool:
        return self.error_db < WRONG_DB

    def review(self, data: O1Data, levels: Levels) -> None:
        """`levels` are those of the period's last sample."""
        position_m = data.history.position_m
        known = np.isfinite(position_m.sum(axis=2) + data.history.serving_rsrp_dbm)
        measured_db, mapped_db = (
            levels.share_db[-1, known[-1]],
            self._site.map.nearest(position_m[-1, known[-1]]).share_db,
        )
        errors_db = (measured_db - mapped_db)[np.maximum(measured_db, mapped_db) > RELEVANT_DB]
        if errors_db.size:
            self.error_db += SMOOTHING * (float(np.sqrt(np.mean(errors_db**2))) - self.error_db)

        feedback = data.feedback
        for name in COUNTED:
            self._totals[name] += float(np.nansum(getattr(feedback, name)))
        troubled = (feedback.outage_ms > 0) | (feedback.handover_failures > 0) | (feedback.ping_pongs > 0)
        chosen = known & (troubled | (self.error_db > DRIFTING_DB))
        if self._refresh and chosen.any():
            share_db = unfiltered(data.history, self._site.cells, self._site.lag_ms).share_db
            self._site.map.correct(position_m[chosen], share_db[chosen], REFRESH_RATE)
            self._refreshed += int(chosen.sum())

    def report(self) -> dict[str, float]:
        """Totals since the rApp started."""
        figures = self._totals | {"map_error_db": self.error_db, "samples_written_to_map": self._refreshed}
        return {name: round(value, 2) for name, value in figures.items()}
