"""The KPIs by which runs are judged, each described once for tables, reports and the manual.

To add one, give `Kpis` a field with its description, and compute it in `e2sim.ran.kpis`.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from ric_schemas.model import Model

UTILITY_PER_MBIT = 1
UTILITY_PER_HANDOVER = -5
UTILITY_PER_PING_PONG = -10
"""On top of the cost of the handover."""
UTILITY_PER_REESTABLISHMENT = UTILITY_PER_HANDOVER
"""In net utility only. A UE that drops its link changes cell too, and must not do so for free."""


@dataclass(frozen=True, kw_only=True)
class Kpi:
    """The description of one KPI."""

    name: str = ""
    """Its key in results. A field of `Kpis` lends its own name."""
    label: str
    """Its name in a sentence."""
    unit: str
    better: Literal["higher", "lower"]
    decimals: int
    """With which a mean over seeds is shown."""
    meaning: str
    heading: str = ""
    """A short label and unit, for a narrow column."""
    sum_of: tuple[tuple[str, float], ...] = ()
    """If results do not hold this KPI: the names and weights of those that add up to it."""

    @property
    def title(self) -> str:
        """The label with a capital letter, unless it is a name in code."""
        return self.label if "_" in self.label else self.label[:1].upper() + self.label[1:]

    @property
    def sign(self) -> int:
        """1 if higher is better, and -1 if lower is."""
        return 1 if self.better == "higher" else -1

    @property
    def is_percentage(self) -> bool:
        return self.unit.startswith("%")

    @property
    def difference_unit(self) -> str:
        """The unit of the difference between two values."""
        if self.is_percentage:
            return "percentage points"
        return "dB" if self.unit == "dBm" else self.unit


def _count(label: str, meaning: str, decimals: int = 1, heading: str = "") -> Kpi:
    """Describe a count of events, of which fewer is better."""
    return Kpi(label=label, unit="per run", better="lower", decimals=decimals, meaning=meaning, heading=heading)


class Kpis(Model):
    """The KPIs of one run. None is a rate of nothing, or a KPI that the radio source cannot support."""

    # The user's own KPIs are further attributes.
    model_config = ConfigDict(extra="allow")

    throughput_mbps: Annotated[
        float | None,
        Kpi(
            label="mean throughput",
            heading="Mean\nMbit/s",
            unit="Mbit/s",
            better="higher",
            decimals=2,
            meaning="Bits delivered, over UE time",
        ),
    ] = None
    throughput_p5_mbps: Annotated[
        float | None,
        Kpi(
            label="5th pct. throughput",
            heading="5th pct\nMbit/s",
            unit="Mbit/s",
            better="higher",
            decimals=2,
            meaning="The 5th percentile of the UEs' own mean throughputs",
        ),
    ] = None
    handovers: Annotated[int, _count("handovers", "Completed handovers", decimals=0, heading="Handovers")] = 0
    handovers_per_ue_min: Annotated[
        float | None,
        Kpi(
            label="handover rate",
            heading="HOs per\nUE-min",
            unit="per UE-minute",
            better="lower",
            decimals=2,
            meaning="Completed handovers, over UE time",
        ),
    ] = None
    ping_pong_pct: Annotated[
        float | None,
        Kpi(
            label="ping-pong",
            heading="Ping-\npong %",
            unit="% of handovers",
            better="lower",
            decimals=1,
            meaning="Completed handovers that return to the previous cell, at most 1 s from completion to completion. "
            "Null on a recording whose samples are further apart",
        ),
    ] = None
    handover_failure_pct: Annotated[
        float | None,
        Kpi(
            label="handover failures",
            heading="HO\nfail %",
            unit="% of attempts",
            better="lower",
            decimals=1,
            meaning="Failed handovers, over failed plus completed. A refused control is no attempt",
        ),
    ] = None
    radio_link_failures: Annotated[int | None, _count("radio link failures", "Expiries of T310")] = None
    reestablishments: Annotated[
        int | None,
        _count(
            "re-establishments",
            "Dropped links: reconnections after a radio link failure or a failed handover",
            heading="Re-\nestab.",
        ),
    ] = None
    outage_pct: Annotated[
        float | None,
        Kpi(
            label="outage",
            heading="Outage\n%",
            unit="% of UE time",
            better="lower",
            decimals=2,
            meaning="Re-establishing, or served below -8 dB SINR, whatever Qout is set to",
        ),
    ] = None
    interruption_pct: Annotated[
        float | None,
        Kpi(
            label="interruption",
            heading="Interruption\n%",
            unit="% of UE time",
            better="lower",
            decimals=2,
            meaning="Executing a handover. This is not outage",
        ),
    ] = None
    too_late: Annotated[int | None, _count("too-late handovers", "Re-establishments of the class too late")] = None
    too_early: Annotated[int | None, _count("too-early handovers", "Re-establishments of the class too early")] = None
    wrong_cell: Annotated[
        int | None, _count("handovers to a wrong cell", "Re-establishments of the class wrong cell")
    ] = None
    cho_preparations: Annotated[
        int | None,
        _count(
            "conditional preparations",
            "Candidate cells prepared for conditional handovers, used or not. One that a UE keeps counts once",
            decimals=0,
            heading="CHO\nprep.",
        ),
    ] = None
    utility: Annotated[
        float | None,
        Kpi(
            label="utility",
            heading="Utility",
            unit="points",
            better="higher",
            decimals=0,
            meaning=f"Over all UEs: {UTILITY_PER_MBIT} per Mbit, {UTILITY_PER_HANDOVER} per completed handover, "
            f"and {UTILITY_PER_PING_PONG} more per ping-pong",
        ),
    ] = None
    rsrp_dbm: Annotated[
        float | None,
        Kpi(
            label="mean RSRP",
            heading="Mean RSRP\ndBm",
            unit="dBm",
            better="higher",
            decimals=1,
            meaning="The serving cell's RSRP, averaged in dB over the time that it serves. On a recording, over all "
            "time in which the UE hears any cell, with an unlisted serving cell at the weakest level listed since",
        ),
    ] = None
    unmeasured_pct: Annotated[
        float | None,
        Kpi(
            label="unmeasured time",
            heading="Unmeasured\n%",
            unit="% of UE time",
            better="lower",
            decimals=1,
            meaning="Served by a cell for which a recording has no level. It is 0 with the model",
        ),
    ] = None
    offered_mbps: Annotated[
        float | None,
        Kpi(
            label="offered traffic",
            heading="Offered\nMbit/s",
            unit="Mbit/s",
            better="higher",
            decimals=2,
            meaning="Bits that arrived to be sent, over UE time. No app changes it",
        ),
    ] = None
    upt_mbps: Annotated[
        float | None,
        Kpi(
            label="user-perceived throughput",
            heading="UPT\nMbit/s",
            unit="Mbit/s",
            better="higher",
            decimals=1,
            meaning="The mean over files of the size, over the time from arrival to last bit. A dropped file is 0",
        ),
    ] = None
    delay_ms: Annotated[
        float | None,
        Kpi(
            label="mean delay",
            heading="Delay\nms",
            unit="ms",
            better="lower",
            decimals=1,
            meaning="From the arrival of a packet, frame or file to its last bit, over those that were delivered",
        ),
    ] = None
    delay_p99_ms: Annotated[
        float | None,
        Kpi(
            label="99th pct. delay",
            heading="99th pct\ndelay ms",
            unit="ms",
            better="lower",
            decimals=1,
            meaning="The 99th percentile of those delays, within 1%",
        ),
    ] = None
    drop_pct: Annotated[
        float | None,
        Kpi(
            label="dropped traffic",
            heading="Dropped\n%",
            unit="% of offered bits",
            better="lower",
            decimals=2,
            meaning="Bits that found the queue full, or were discarded past the delay budget",
        ),
    ] = None
    prb_utilisation_pct: Annotated[
        float | None,
        Kpi(
            label="PRB utilisation",
            heading="PRBs\n%",
            unit="% of PRBs",
            better="lower",
            decimals=1,
            meaning="Downlink PRBs that carried data, as the mean over cells",
        ),
    ] = None
    sla_violation_pct: Annotated[
        float | None,
        Kpi(
            label="SLA violations",
            heading="SLA\nmissed %",
            unit="% of UE-seconds",
            better="lower",
            decimals=2,
            meaning="Of the seconds in which a UE with an SLA had data, those in which the SLA was missed",
        ),
    ] = None
    throughput_ul_mbps: Annotated[
        float | None,
        Kpi(
            label="uplink throughput",
            heading="Uplink\nMbit/s",
            unit="Mbit/s",
            better="higher",
            decimals=2,
            meaning="Bits that UEs delivered, over UE time",
        ),
    ] = None
    delay_ul_ms: Annotated[
        float | None,
        Kpi(
            label="uplink delay",
            heading="Uplink\ndelay ms",
            unit="ms",
            better="lower",
            decimals=1,
            meaning="As the mean delay, for what UEs send",
        ),
    ] = None
    power_w: Annotated[
        float | None,
        Kpi(
            label="power",
            heading="Power\nW",
            unit="W",
            better="lower",
            decimals=0,
            meaning="What all cells together draw, as the mean over time",
        ),
    ] = None
    energy_kwh: Annotated[
        float | None,
        Kpi(
            label="energy",
            heading="Energy\nkWh",
            unit="kWh",
            better="lower",
            decimals=3,
            meaning="What all cells together use in the scored time",
        ),
    ] = None
    asleep_pct: Annotated[
        float | None,
        Kpi(
            label="time asleep",
            heading="Asleep\n%",
            unit="% of cell time",
            better="higher",
            decimals=1,
            meaning="The time in which cells draw the power of sleep, as the mean over cells",
        ),
    ] = None


KPIS = {name: replace(field.metadata[0], name=name) for name, field in Kpis.model_fields.items()}
"""The description of each field of `Kpis`, by name."""

CELL_CHANGES = Kpi(
    name="cell_changes",
    label="cell changes",
    unit="per run",
    better="lower",
    decimals=1,
    meaning="Completed handovers plus re-establishments",
    sum_of=(("handovers", 1), ("reestablishments", 1)),
)
NET_UTILITY = Kpi(
    name="net_utility",
    label="net utility",
    heading="Net\nutility",
    unit="points",
    better="higher",
    decimals=0,
    meaning=f"{UTILITY_PER_MBIT} point per Mbit delivered, less {-UTILITY_PER_HANDOVER} per cell change "
    f"and {-UTILITY_PER_PING_PONG} more per ping-pong",
    sum_of=(("utility", 1), ("reestablishments", UTILITY_PER_REESTABLISHMENT)),
)
RANKABLE = KPIS | {kpi.name: kpi for kpi in (CELL_CHANGES, NET_UTILITY)}
"""Every built-in KPI that an objective may name."""


class Score(Model):
    """The KPIs of one run, over all UEs and for each mobility mode and slice."""

    kpis: Kpis
    by_mode: dict[str, Kpis] = Field(default_factory=dict)
    by_slice: dict[str, Kpis] = Field(default_factory=dict)
