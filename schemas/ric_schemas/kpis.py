"""The KPIs by which runs are judged. docs/kpis.md defines each."""

from pydantic import Field

from ric_schemas.model import Model


class Kpis(Model):
    """None is a rate of nothing, or a KPI that the radio source cannot support."""

    throughput_mbps: float | None = None
    throughput_p5_mbps: float | None = None
    handovers: int = 0
    handovers_per_ue_min: float | None = None
    ping_pong_pct: float | None = None
    handover_failure_pct: float | None = None
    radio_link_failures: int | None = None
    reestablishments: int | None = None
    outage_pct: float | None = None
    interruption_pct: float | None = None
    too_late: int | None = None
    too_early: int | None = None
    wrong_cell: int | None = None
    utility: float | None = None
    rsrp_dbm: float | None = None
    unmeasured_pct: float | None = None


class Score(Model):
    kpis: Kpis
    by_mode: dict[str, Kpis] = Field(default_factory=dict)
