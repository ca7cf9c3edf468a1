import numpy as np
import pytest

from ric_schemas.rc import MobilityEvent
from riclab.planning import plan, specs_of
from riclab.report.observing import follow, observe
from short_runs import SHORT, short_run


def job(app, **settings):
    return plan("urban-ring", SHORT | settings, None, apps=specs_of(app))


def test_what_is_watched_adds_up_to_the_kpis_of_an_unwatched_run():
    seen, kpis = observe(job("a3")), short_run("a3").kpis
    assert seen.are(MobilityEvent.HANDOVER_COMPLETED).sum() == kpis.handovers > 0
    assert seen.are(MobilityEvent.REESTABLISHED).sum() == kpis.reestablishments > 0
    assert seen.throughput_mbps.mean() == pytest.approx(kpis.throughput_mbps)
    # UEs keep within 500 m of a ring of 1,000 m.
    assert (abs(np.hypot(*seen.place_m) - 1000) <= 501).all()


def test_the_followed_levels_are_those_that_the_ue_met():
    settings = {"ues.count": 1, "ues.modes": ["pedestrian"]}
    alone = job("none", **settings)
    serving_dbm = follow(alone, 0).rsrp_dbm[observe(alone).first_cell[0]]
    assert serving_dbm.mean() == pytest.approx(short_run("none", settings=settings).kpis.rsrp_dbm, abs=1e-3)
