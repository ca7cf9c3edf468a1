"""The apps that put cells to sleep, their oracle, and their Gymnasium environment."""

from itertools import product
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import riclab
import riclab.learning.gym
from ric.sdk import SleepAgent
from ric.sdk.testing import Harness, Ue
from ric_apps.energy.demand import DemandForecast
from ric_apps.energy.forecast import SleepForecast
from ric_apps.energy.network_model import WAITING_UE_W, Cells, Demand, cost_w
from ric_apps.energy.threshold import SleepThreshold
from ric_schemas.a1 import ENERGY_SAVING
from ric_schemas.errors import InputError
from ric_schemas.kpis import Kpis
from ric_schemas.objective import Objective
from riclab.learning.energy_oracle import best_naps

# One site of day-and-night, whose night turns into a busy hour.
NIGHT = {
    "layout.sites": 1,
    "layout.extra_cells": [],
    "ues": {"count": 30, "hotspots": [], "margin_m": 250},
    "traffic": {"hotspots": [], "profile": [0.03, 0.03, 0.03, 1.5, 1.5, 1.5], "profile_s": 180},
    "tick_ms": 1000,
    "duration_s": 150,
}
LOW_BAND = 16384, 16385, 16386


def cell_id(cell):
    return {"plmnId": {"mcc": "001", "mnc": "01"}, "cId": {"ncI": cell}}


def release(*cells):
    return {"scope": {"cellIdList": [cell_id(cell) for cell in cells]}, "esObjectives": {"esPercentage": 100}}


def keep(cell):
    resource = {"operationalCells": [cell_id(cell)], "operationalPreference": "FORBID"}
    return {"scope": {"cellId": cell_id(cell)}, "esResources": [resource]}


def asleep_at(result, time_ms):
    return result.frames.cells.filter(time_ms=time_ms, asleep=True)["cell"].to_list()


@pytest.fixture(scope="module")
def always_on():
    return riclab.run("day-and-night", "none", settings=NIGHT, frames=True)


@pytest.mark.parametrize("app", ["sleep-forecast", "sleep-threshold:sleep_pct=4,wake_pct=45"])
def test_cells_sleep_at_night_and_wake_for_the_busy_hour(app, always_on):
    result = riclab.run("day-and-night", app, settings=NIGHT, frames=True)
    assert len(asleep_at(result, 50_000)) == 3
    assert asleep_at(result, 135_000) == []
    night_w = [each.frames.cells.filter(time_ms=50_000)["power_w"].sum() for each in (result, always_on)]
    assert night_w[0] < night_w[1]
    assert result.kpis.outage_pct == 0


def test_the_oracle_saves_more_than_the_forecast(always_on):
    (row,) = riclab.oracle("day-and-night", settings=NIGHT, seeds=1).apps
    forecast = riclab.run("day-and-night", "sleep-forecast", settings=NIGHT).kpis
    assert row.kpis["energy_kwh"].mean < forecast.energy_kwh < always_on.kpis.energy_kwh


def test_the_forecast_keeps_a_cell_awake_whose_cover_has_failed():
    faults = [{"kind": "outage", "cell": cell} for cell in LOW_BAND]
    result = riclab.run("day-and-night", "sleep-forecast", settings=NIGHT | {"faults": faults}, frames=True)
    assert len(asleep_at(result, 50_000)) < 3
    assert result.kpis.outage_pct < 1


def test_a_cell_sleeps_while_a_policy_releases_it_and_none_keeps_it():
    with Harness(SleepForecast, cells=[0, 1, 2, 3]) as harness:
        harness.cell_states(always_on=[0])
        steps = [("a", release(0, 1, 2), {1, 2}), ("b", keep(2), {1}), ("b", None, {1, 2}), ("a", None, set())]
        for policy_id, body, asleep in steps:
            assert harness.policy(ENERGY_SAVING, body, policy_id) != "ERROR"
            harness.cell_states(always_on=[0])
            assert harness.asleep == asleep


@pytest.mark.parametrize(
    "change",
    [{"esObjectives": {"esPercentage": 20}}, {"esResources": [{"dlPrbUsage": 30}]}, {"scope": {"taIList": [{}]}}],
)
def test_a_policy_that_cannot_be_enforced_is_rejected(change):
    with Harness(SleepForecast, cells=[0, 1]) as harness:
        harness.cell_states()
        assert harness.policy(ENERGY_SAVING, release(1) | change) == "ERROR"
        assert harness.asleep == set()


def test_of_two_quiet_cells_that_cover_each_other_only_one_sleeps():
    with Harness(SleepThreshold, cells=[0, 1], sleep_pct=5, wake_pct=50) as harness:
        harness.cell_states()
        harness.measure(Ue(1, 0, {0: -80, 1: -90}), Ue(2, 1, {0: -90, 1: -80}))
        for load_pct, asleep in (1, {0}), (1, {0}), (100, set()):
            harness.cell_kpm({0: {"RRU.PrbTotDl": 0}, 1: {"RRU.PrbTotDl": load_pct}}, after_ms=20_000)
            harness.cell_states()
            assert harness.asleep == asleep


def test_tuning_climbs_to_the_least_power_that_keeps_the_floor():
    def evaluate(settings, runs, duration_s):
        return [
            [Kpis(power_w=100 - each["sleep_pct"] + abs(each["wake_pct"] - 60) / 99, upt_mbps=100 - each["sleep_pct"])]
            for each in settings
        ]

    site = SimpleNamespace(duration_s=1, evaluate=evaluate, objective=Objective(throughput_floor=0.9, limits=()))
    assert SleepThreshold.prepare(site, SleepThreshold.Controls())["thresholds_pct"].tolist() == [8, 60]


def test_one_threshold_alone_is_refused():
    with pytest.raises(InputError, match="both"):
        riclab.run("day-and-night", "sleep-threshold:sleep_pct=3")


def test_the_model_gives_the_power_and_the_queue_of_a_hand_calculation():
    cells = Cells(*np.array([[1, 2], [20, 100], [150, 150], [260, 260], [448, 448]], float))
    # Both links are at the top rate, 4.4 bit/s/Hz on 96% of the carrier. So the loads are 0.1 and 0.5.
    demand = Demand(np.array([42.24]), np.array([[1e-7, 1e-6]], np.float32))
    both_w, one_w = cost_w(cells, demand, np.array([[True, True], [True, False]]), service_w=0)
    assert both_w == approx(260 + 260 + 18.8 + WAITING_UE_W / 9)
    assert one_w == approx(260 + 150 + 94 + WAITING_UE_W)


def test_the_forecast_follows_a_trend_and_tells_places_apart():
    forecast = DemandForecast()
    for period in range(60):
        forecast.take(np.array([[0, 0], [1000, 0]]), 10 * np.array([1, 3]) * (period + 0.5), period_s=10)
    assert forecast.mbps(ahead_s=20) == approx([62, 186], rel=0.001)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.integers(-5, 5), min_size=1, max_size=7), st.integers(0, 8))
def test_no_schedule_beats_the_best_naps(saving, nap_cost):
    def gain(asleep):
        return np.dot(saving, asleep) - nap_cost * (np.diff([0, *asleep]) == 1).sum()

    assert gain(best_naps(np.array(saving, float), nap_cost)) == max(map(gain, product((0, 1), repeat=len(saving))))


class WhenQuiet(SleepAgent):
    def choose(self, features):
        return (features[:, 0] < 0.05) & (features[:, 2] < 0.4) & (features[:, 5] < 0.6)


def test_an_agent_gets_the_same_kpis_as_an_xapp_as_in_training():
    two_nodes = NIGHT | {"layout.sites": 2, "layout.gnbs": 2}
    env = gymnasium.make_vec("riclab/Energy-v0", num_envs=6, settings=two_nodes)
    features, info = env.reset(options={"run_seed": 4})
    while "kpis" not in info:
        features, rewards, _, _, info = env.step(WhenQuiet().choose(features))
        assert (rewards <= -(150 + 260) / 100).all()
    assert info["kpis"][0].asleep_pct > 5
    assert info["kpis"][0] == riclab.run("day-and-night", WhenQuiet, seed=4, settings=two_nodes).kpis


def test_the_environment_passes_gymnasiums_checks():
    check_env(gymnasium.make("riclab/Energy-v0", settings=NIGHT).unwrapped, skip_render_check=True)
