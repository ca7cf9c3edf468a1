import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

import riclab
from e2sim.scenario_files import load_scenario
from ric_apps.ahc import cell_ranker, trajectory_prediction
from ric_apps.ahc.controls import AhcControls
from ric_apps.ahc.measurements import filter_lag_ms, fit_interference, levels_of
from ric_apps.ahc.mode_classification import Kinematics, Tracker
from ric_apps.ahc.rapp import WRONG_MAP_DB, RankingPipeline
from ric_apps.ahc.rsrp_prediction import RadioMap
from ric_apps.ahc.site_model import kinematics_of, load_site, positions_after
from ric_apps.ahc.utility import Weights, gain_per_s, rate_mbps
from ric_schemas.o1 import O1History
from riclab.learning.site import SimulatedSite


@pytest.fixture(scope="module")
def unseen(village):
    return SimulatedSite(village).survey(range(99, 100), duration_s=20, ues=70)[0]


def test_undoing_the_filter_recovers_a_step():
    # The filter keeps half at each sample, and cell 1 steps from -90 to -82 dBm.
    history = O1History(
        sample_ms=np.array([0, 100, 200]),
        position_m=np.zeros((3, 1, 3)),
        velocity_m_s=np.zeros((3, 1, 3)),
        serving_cell=np.zeros((3, 1), int),
        serving_rsrp_dbm=np.full((3, 1), -80, np.float32),
        neighbour_cell=np.ones((3, 1, 1), int),
        neighbour_rsrp_dbm=np.array([-90, -86, -84], np.float32).reshape(3, 1, 1),
    )
    share_db, total_dbm = levels_of(history, np.array([0, 1]), np.array([0, 0]), 100 / np.log(2))
    assert (share_db + total_dbm)[:, 0, 1] == pytest.approx([-90, -82, -82], abs=1e-3)


@pytest.mark.parametrize("filter_k", [0, 4, 8])
def test_the_survey_shows_the_filters_time_constant(village, filter_k):
    site = SimulatedSite(load_scenario(village, {"measurement.filter_k": filter_k}))
    # TS 38.331 clause 5.5.3.2: a new sample weighs 2^(-k/4), for samples 200 ms apart.
    expected_ms = -200 / np.log(1 - 2 ** (-filter_k / 4)) if filter_k else 0
    assert filter_lag_ms(site.survey(ues=300, duration_s=20)[0].data.history) == pytest.approx(expected_ms, rel=0.35)


@pytest.mark.parametrize("load", [0.2, 0.9])
def test_reports_show_the_interfering_load_and_the_noise(village, load):
    scenario = load_scenario(village, {"radio.interfering_load": load})
    fitted_load, noise_dbm = fit_interference(SimulatedSite(scenario))
    assert fitted_load == pytest.approx(load, abs=0.01)
    assert noise_dbm == pytest.approx(-174 + scenario.radio.noise_figure_db + 10 * np.log10(15e3), abs=0.5)


@pytest.mark.parametrize("files_per_s", [0.4, 1])
def test_with_file_traffic_the_fitted_load_is_near_the_share_of_prbs_in_use(files_per_s):
    files = {"traffic.model": "ftp", "traffic.file_mb": 0.5, "traffic.files_per_s": files_per_s, "duration_s": 10}
    fitted_load, _ = fit_interference(SimulatedSite(load_scenario("hex-macro", files)))
    in_use = riclab.run("hex-macro", "a3", settings=files).kpis.prb_utilisation_pct / 100
    assert fitted_load == pytest.approx(in_use, rel=0.3)


def test_a_ue_on_a_circle_shows_its_speed_and_bearing_rate(unseen):
    tracker = Tracker()
    for data in unseen.periods[:4]:
        bearing = 0.2 * data.history.sample_ms / 1000
        velocity_m_s = 10 * np.column_stack([np.cos(bearing), np.sin(bearing), 0 * bearing])[:, None].repeat(70, axis=1)
        history = data.history.model_copy(update={"velocity_m_s": velocity_m_s})
        motion = tracker.update(data.model_copy(update={"history": history}))
    assert [motion.speed_m_s[0], motion.acceleration_m_s2[0], motion.bearing_rate[0]] == pytest.approx(
        [10, 0, 0.2], abs=0.01
    )
    # The sixth feature is three times the mean acceleration, here speed times bearing rate.
    assert np.expm1(motion.descriptors[0, 5]) == pytest.approx(3 * 10 * 0.2, rel=0.01)


def test_full_regard_for_others_is_the_change_in_a_cells_throughput():
    weights = Weights(throughput=1, handover=0, ping_pong=0, outage=0, others=1)
    assert gain_per_s(12, 2, 30 + 6, weights) == pytest.approx((30 + 6 + 12) / 3 - (30 + 6) / 2)
    assert gain_per_s(12, 0, 0, weights) == 12


def test_rates_follow_the_bandwidth():
    # At 20 MHz there are 106 PRBs of 180 kHz, and a linear SINR of 3 gives 0.6 * 2 bit/s per Hz.
    assert rate_mbps(3, np.array([20, 40])) == pytest.approx(np.array([106, 212]) * 0.18 * 1.2)


def test_the_plan_prefers_a_cell_that_lasts_to_a_better_one_that_does_not():
    reward = np.array([[[6], [5]]], np.float32).repeat(len(cell_ranker.TIMES_S), axis=2)
    leaving = np.zeros_like(reward)
    assert cell_ranker.plan(reward, leaving, 20).argmax() == 0
    leaving[0, 0, cell_ranker.TIMES_S > 2] = 1
    assert cell_ranker.plan(reward, leaving, 20).argmax() == 1


def test_the_stored_forest_predicts_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    eastward = np.tile([5.0, 0, 0], (400, 1))
    motion = Kinematics(rng.normal(size=(400, 3)), eastward, *rng.normal(size=(3, 400)), None)
    mode = np.zeros((400, 7))
    inputs, outputs = (
        trajectory_prediction.features(motion, mode),
        rng.normal(size=(400, 3 * len(trajectory_prediction.HORIZONS_S))),
    )
    settings = {"max_depth": 14, "min_samples_leaf": 8, "max_features": 0.4, "max_samples": 400, "random_state": 0}
    expected = RandomForestRegressor(10, **settings).fit(inputs, outputs).predict(inputs)

    forest = trajectory_prediction.TrajectoryForest(trajectory_prediction.fit_forest(inputs, outputs))
    assert trajectory_prediction.targets(
        motion, forest.predict(motion, mode, trajectory_prediction.HORIZONS_S)
    ) == pytest.approx(expected, abs=1e-5)


@pytest.fixture
def four_pixels():
    """A map of one cell, whose shares are 0, -2, -4 and -10 dB."""
    shares = np.array([0, 24, 48, 120], np.uint8).reshape(1, 2, 2, 1)
    grid = {"map_origin_m": np.zeros(2), "map_pixel_m": np.array(8.0), "map_heights_m": np.zeros(1)}
    return grid | {"map_shares": shares, "map_total_dbm": np.zeros(4)}


def test_the_map_interpolates_and_knows_the_lowest_pixel_around(four_pixels):
    mean_db, dip_db = RadioMap(four_pixels).along(np.array([[[4, 4, 1.5], [-99, 999, 500]]]), np.array([[0]]))
    assert mean_db.ravel() == pytest.approx([(0 - 2 - 4 - 10) / 4, -2])
    assert (mean_db + dip_db).ravel() == pytest.approx([-10, -2])


def test_a_live_sample_counts_as_much_as_the_survey_and_mends_one_map_alone(four_pixels):
    mended = RadioMap(four_pixels)
    corner_m = np.array([[0, 0, 1.5]])
    mended.mend(corner_m, np.array([[-6]], np.float32))
    assert mended.at(corner_m).share_db.item() == pytest.approx(-3)
    assert RadioMap(four_pixels).at(corner_m).share_db.item() == 0


def test_modes_of_unseen_ues_are_told_apart(village_model, unseen):
    estimates = load_site(village_model).classifier.follow(
        np.array([each.descriptors for each in kinematics_of(unseen)])
    )
    assert np.mean(estimates[10:].argmax(axis=2) == unseen.mode) > 0.8


def test_the_forest_beats_constant_velocity_four_seconds_ahead(village_model, unseen):
    forest, times_s, errors = load_site(village_model).trajectories, np.array([4.0]), []
    for period, motion in enumerate(kinematics_of(unseen)[:-4]):
        forecasts = (
            forest.predict(motion, np.eye(7)[unseen.mode], times_s),
            trajectory_prediction.constant_velocity(motion, times_s),
        )
        errors.append([np.mean((each - positions_after(unseen, period, times_s)) ** 2) for each in forecasts])
    ours, constant = np.mean(errors, axis=0)
    assert ours < 0.8 * constant


def rank(model, periods, **controls):
    pipeline = RankingPipeline(load_site(model), AhcControls(**controls), None)
    return pipeline, [pipeline.rank(period) for period in periods]


def test_a_map_of_another_site_is_noticed(village, village_model, unseen):
    at_home, _ = rank(village_model, unseen.periods)
    (survey,) = SimulatedSite(load_scenario(village, {"site_seed": 78})).survey(duration_s=10)
    elsewhere, _ = rank(village_model, survey.periods, refresh=False)
    assert at_home.map_error_db < WRONG_MAP_DB < elsewhere.map_error_db


def test_live_reports_mend_the_map_and_feedback_is_added_up(village_model, unseen):
    data = unseen.periods[0]
    data = data.model_copy(update={"feedback": data.feedback.model_copy(update={"outage_ms": np.ones(70)})})
    refreshed, _ = rank(village_model, [data] * 8)
    untouched, _ = rank(village_model, [data] * 8, refresh=False)
    assert refreshed.monitoring()["outage_ms"] == 8 * 70
    assert refreshed.map_error_db < 0.8 * untouched.map_error_db


def test_ues_without_a_position_are_left_to_the_fallback(village_model, unseen):
    data = unseen.periods[0]
    position_m = data.history.position_m.copy()
    position_m[:, 5:] = np.nan
    _, (ranking,) = rank(
        village_model, [data.model_copy(update={"history": data.history.model_copy(update={"position_m": position_m})})]
    )
    assert ranking.ue_id.tolist() == [0, 1, 2, 3, 4]
    assert np.isfinite(ranking.score).all()
