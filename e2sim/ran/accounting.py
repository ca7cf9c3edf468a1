"""Accounting: sends what the scheduler has granted, and adds the time to the counters."""

import math

from e2sim.ran.interference import OUTAGE_SINR
from e2sim.ran.state import EXECUTING, REESTABLISHING, Records
from ric_schemas.kernels import in_place


@in_place
def account(ues: Records, counters: Records, cell_counters: Records, span_ms: int) -> None:
    """Account for a span of time in which no level and no connection changes."""
    for index in range(len(ues)):
        ue = ues[index]
        count = counters[index]
        if ue.state == EXECUTING:
            count.interruption_ms += span_ms
            continue
        if ue.state == REESTABLISHING:
            count.outage_ms += span_ms
            continue
        cell = cell_counters[ue.serving]
        cell.ue_ms += span_ms
        if math.isnan(ue.rsrp_dbm):
            count.unmeasured_ms += span_ms
            continue
        bits = ue.rate_kbps * ue.granted_ms
        cell.bits += bits
        count.bits += bits
        count.share_ms += ue.granted_ms
        count.outage_ms += (ue.sinr < OUTAGE_SINR) * span_ms
        count.measured_ms += span_ms
        count.rsrp_dbm_ms += ue.rsrp_dbm * span_ms
