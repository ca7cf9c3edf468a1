import numpy as np
import pytest

import riclab
from ric.sdk.loading import AppSpec
from ric_apps.ahc import site_model
from ric_schemas.errors import InputError


def test_ahc_needs_far_fewer_handovers_than_an_a3_with_its_throughput(village, village_model):
    apps = "a3:offset_db=1,ttt_ms=0", f"ahc:model={village_model}"
    a3, ahc = (entry.kpis for entry in riclab.compare(village, apps, seeds=4, first_seed=500, jobs=1).apps)
    assert ahc["handovers"].mean + ahc["reestablishments"].mean < 0.65 * a3["handovers"].mean
    assert ahc["throughput_mbps"].mean > 0.97 * a3["throughput_mbps"].mean
    assert ahc["outage_pct"].mean < 0.1


@pytest.mark.parametrize(
    "entry", ["ahc-paper:ppo=true", "ahc:actuation=policy", "ahc:classifier=false,forecasts=false,ppo=false"]
)
def test_only_the_first_second_is_left_to_the_fallback(village, village_model, entry):
    result = riclab.run(village, f"{entry},model={village_model}", settings={"duration_s": 5})
    assert result.fallback_pct == pytest.approx(10, abs=1.5)
    assert result.kpis.handovers > 0
    assert (sum(app.controls for app in result.apps) == 0) == ("policy" in entry)


def test_both_transports_give_the_same_kpis(village, village_model):
    inproc, zmq = (
        riclab.run(village, f"ahc:model={village_model}", settings={"duration_s": 3}, transport=transport).kpis
        for transport in ("inproc", "zmq")
    )
    assert inproc == zmq


def test_priorities_make_throughput_count_for_more(village, village_model):
    def throughput_mbps(priority):
        priorities = dict.fromkeys(range(35), priority)
        app = AppSpec("ahc", {"model": str(village_model), "priorities": priorities, "fairness_weight": 0})
        return np.mean([riclab.run(village, app, seed=seed).kpis.throughput_mbps for seed in (500, 501)])

    assert throughput_mbps(4) > throughput_mbps(0)


def test_fairness_raises_the_5th_percentile(village, village_model):
    apps = [f"ahc:model={village_model},fairness_weight={weight}" for weight in (0, 0.2)]
    unfair, fair = (entry.kpis for entry in riclab.compare(village, apps, seeds=4, first_seed=500, jobs=1).apps)
    assert fair["throughput_p5_mbps"].mean > 1.05 * unfair["throughput_p5_mbps"].mean


def test_a_site_is_fitted_only_once(village, village_model, monkeypatch, tmp_path):
    """Tuning hands the model to its trials in a temporary file, which must not count as an input of the fit."""
    fits = []
    monkeypatch.setenv("RICLAB_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(site_model, "TRIAL_UES", 1)
    arrays = site_model.SITE_MODEL.read(village_model)
    monkeypatch.setattr("ric_apps.ahc.xapp.fit_site", lambda site: fits.append(site) or arrays)
    assert riclab.prepare("ahc", village) == riclab.prepare("ahc-paper", village)
    assert len(fits) == 1


def test_a_model_of_another_site_is_refused(village, village_model):
    with pytest.raises(InputError, match="site_seed"):
        riclab.run(village, f"ahc:model={village_model}", settings={"site_seed": 78})


def test_on_a_recording_the_fallback_decides_everything(tmp_path):
    rows = [f"0:00:{second:02}.000,60,10,22,{-90 + 4 * second},11,-80" for second in range(6)]
    heads = "Physical cell identity (LTE detected) - 1,RSRP (LTE detected) - 1,Physical cell identity (LTE pcell)"
    (drive := tmp_path / "drive.csv").write_text(
        "\n".join([f"Time,Latitude,Longitude,{heads},RSRP (LTE pcell)", *rows])
    )
    result = riclab.run(apps="ahc:ttt_ms=0", trace=drive)
    assert (result.fallback_pct, result.kpis.handovers) == (100, 1)


@pytest.mark.parametrize(("floor_mbps", "weight"), [(7.0, 0.05), (7.15, 0.15), (7.5, 0.5), (9, 1.6)])
def test_the_weight_of_throughput_is_the_least_that_keeps_the_floor(floor_mbps, weight):
    assert site_model.least_weight(lambda weight: 7 + weight, floor_mbps) == pytest.approx(weight)
