import pytest

from ric_schemas.kpis import Kpis
from riclab.results import AppUsage, Comparison, EntryResult, RunResult

USUAL = {"throughput_mbps": 5.0, "handovers": 10, "reestablishments": 0, "outage_pct": 1.0, "utility": 100.0}


@pytest.fixture
def row():
    """A row from KPIs by seed. A utility of None is a run that failed."""

    def run(seed, values):
        usage = AppUsage(name="app", compute_s=0.01, controls=0, refused={})
        result = RunResult(kpis=Kpis(**USUAL | values), scenario="town", seed=seed, simulated_s=10, apps=[usage])
        return None if result.kpis.utility is None else result

    def row(name, point=None, **kpis):
        by_seed = [dict(zip(kpis, values, strict=True)) for values in zip(*kpis.values(), strict=True)]
        return EntryResult.of(name, [run(seed, values) for seed, values in enumerate(by_seed)], None, point)

    return row


@pytest.fixture
def comparison():
    def comparison(*rows, **more):
        seeds = range(len(rows[0].kpis["handovers"].values))
        return Comparison(scenario="town", seeds=seeds, simulated_s=10, apps=rows, **more)

    return comparison
