import numpy as np
import pytest
from pytest import approx

from e2sim.ran.layout import deploy
from e2sim.ran.mobility import Mobility
from e2sim.ran.routes import GivenRoute, Leg
from e2sim.scenario import MODES
from e2sim.scenario_files import load_scenario

SPEED_M_S = dict(zip(MODES, [(0.8, 2), (3, 7), (8, 20), (6, 14), (20, 35), (2, 15), (15, 30)], strict=True))
HEIGHT_M = dict.fromkeys(MODES, (1.5, 1.5)) | {"drone": (30, 60), "uav": (60, 150)}
OVERSHOOT_M = {"pedestrian": 4, "cyclist": 35, "car": 10, "bus": 1, "train": 0, "drone": 1, "uav": 80}
"""A UE that turns at the edge needs its braking distance, speed^2 / (2 x acceleration), and a little more."""


class Journeys:
    """Five minutes of movement. Arrays are (samples, ues) or (samples, 3, ues), at most ten samples a second."""

    def __init__(self, name, settings, tick_ms=100, seed=0):
        scenario = load_scenario(name, {"ues.count": 70} | settings)
        self.area = deploy(scenario).area
        mobility = Mobility(scenario, self.area, seed)
        samples, self.sample_s = [], max(tick_ms, 100) / 1000
        for now_ms in range(0, 300_000, tick_ms):
            if now_ms % 100 == 0:
                samples.append((mobility.position_m.copy(), mobility.velocity_m_s.copy()))
            mobility.advance(tick_ms / 1000)
        self.position_m, self.velocity_m_s = np.swapaxes(samples, 0, 1)
        self.speed_m_s = np.linalg.norm(self.velocity_m_s, axis=1)
        self.radius_m = np.linalg.norm(self.position_m[:, :2], axis=1)
        self.ues = {mode: mobility.mode == index for index, mode in enumerate(MODES)}

    def assert_in_bounds(self, mode):
        radius_m, height_m = self.radius_m[:, self.ues[mode]], self.position_m[:, 2, self.ues[mode]]
        assert self.area.inner_m - OVERSHOOT_M[mode] <= radius_m.min(), mode
        assert radius_m.max() <= self.area.outer_m + OVERSHOOT_M[mode], mode
        assert HEIGHT_M[mode][0] <= height_m.min() and height_m.max() <= HEIGHT_M[mode][1], mode


@pytest.fixture(scope="module", params=[10, 100, 1000], ids="{} ms".format)
def ring(request):
    return Journeys("urban-ring", {}, request.param)


@pytest.mark.parametrize("mode", MODES)
def test_ues_cruise_at_the_speeds_of_their_mode(ring, mode):
    slowest, fastest = SPEED_M_S[mode]
    speed_m_s = ring.speed_m_s[:, ring.ues[mode]]
    assert (slowest + fastest) / 2 < speed_m_s.max() <= fastest + 1e-6
    assert np.percentile(speed_m_s, 75, axis=0).min() >= slowest


@pytest.mark.parametrize("mode", MODES)
def test_ues_keep_to_their_heights_and_the_area(ring, mode):
    ring.assert_in_bounds(mode)


@pytest.mark.parametrize("mode", MODES)
def test_only_pedestrians_cars_buses_and_drones_stop(ring, mode):
    standing = np.mean(ring.speed_m_s[:, ring.ues[mode]] < 0.01)
    assert 0.02 < standing < 0.4 if mode in ("pedestrian", "car", "bus", "drone") else standing < 0.001


def test_nobody_jumps_and_velocity_is_the_change_of_position(ring):
    moved_m_s = np.diff(ring.position_m, axis=0) / ring.sample_s
    mean_m_s = (ring.velocity_m_s[1:] + ring.velocity_m_s[:-1]) / 2
    assert np.linalg.norm(moved_m_s, axis=1).max() <= 35
    assert np.linalg.norm(moved_m_s - mean_m_s, axis=1).mean() < 0.1


@pytest.mark.parametrize(("mode", "spacing_m", "swing_m"), [("car", 150, 17), ("bus", 300, 1)])
def test_cars_and_buses_follow_the_streets_and_stop_at_junctions(ring, mode, spacing_m, swing_m):
    """A car sheds its 4 m/s of corner speed over the 8 s that it takes to reach 20 m/s, so it swings 16 m wide."""
    xy_m = ring.position_m[:, :2, ring.ues[mode]]
    off_street_m = np.abs(xy_m - spacing_m * np.round(xy_m / spacing_m))
    assert off_street_m.min(axis=1).max() < swing_m
    assert np.median(off_street_m.min(axis=1)) < swing_m / 4
    assert off_street_m.max(axis=1)[ring.speed_m_s[:, ring.ues[mode]] < 0.01].max() < 6


def test_trains_share_one_line_in_both_directions(ring):
    trains = ring.ues["train"]
    assert np.ptp(ring.radius_m[:, trains]) < 15
    (x, y, _), (dx, dy, _) = ring.position_m[-1][:, trains], ring.velocity_m_s[-1][:, trains]
    assert set(np.sign(x * dy - y * dx)) == {-1, 1}


@pytest.mark.parametrize("mode", ["drone", "uav"])
def test_aircraft_use_their_band_of_heights(ring, mode):
    assert np.ptp(ring.position_m[:, 2, ring.ues[mode]], axis=0).min() > np.ptp(HEIGHT_M[mode]) / 2


@pytest.mark.parametrize("tick_ms", [100, 1000])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("hex-macro", {"layout.sites": 1}),
        ("hex-macro", {"layout.sites": 1, "ues.margin_m": 20}),
        ("urban-ring", {"ues.margin_m": 20}),
        ("urban-ring", {"ues.margin_m": 20, "layout.radius_m": 21}),
        ("hex-macro", {f"ues.{mode}.speed_m_s": [60, 60] for mode in MODES}),
    ],
    ids=["one site", "tiny disc", "thin ring", "tiny hole", "all fast"],
)
def test_ues_keep_moving_and_in_bounds_in_odd_areas(name, settings, tick_ms):
    journeys = Journeys(name, settings, tick_ms)
    for mode in MODES:
        journeys.assert_in_bounds(mode)
    assert journeys.speed_m_s[-round(60 / journeys.sample_s) :].max(axis=0).min() > 0.5


def test_a_fast_train_runs_at_the_speed_that_was_set():
    journeys = Journeys("hex-macro", {"ues.modes": ["train"], "ues.train.speed_m_s": [83, 83]})
    assert journeys.speed_m_s.mean() == approx(83, rel=0.02)


def test_ues_without_speed_stay_where_they_are():
    journeys = Journeys("hex-macro", {f"ues.{mode}.speed_m_s": [0, 0] for mode in MODES}, 1000)
    assert (journeys.position_m == journeys.position_m[0]).all()


def test_modes_are_dealt_by_share_and_shuffled():
    scenario = load_scenario("urban-ring", {"ues.modes": ["car", "uav"], "ues.car.share": 3})
    first, second = (Mobility(scenario, deploy(scenario).area, seed).mode for seed in (0, 1))
    assert np.bincount(first).tolist() == np.bincount(second).tolist() == [0, 0, 75, 0, 0, 0, 25]
    assert first.tolist() != second.tolist()


def test_given_route_is_followed_to_its_end_and_moves_nobody_else():
    scenario = load_scenario("hex-macro", {"ues.count": 7})
    area = deploy(scenario).area
    route = GivenRoute([Leg(0, 0, 200, 0, 0, pause_s=2), Leg(100, 0, 200, 10, 10), Leg(100, 50, 250, 10, 10)], "uav")
    plain, given = Mobility(scenario, area, 0), Mobility(scenario, area, 0, {3: route})
    places = []
    for seconds in 1.9, 5.1, 60:
        plain.advance(seconds)
        given.advance(seconds)
        places.append(given.position_m[:, 3].copy())

    # Reaching 10 m/s at 8 m/s² loses 6.25 m.
    assert np.array(places) == approx(np.array([[0, 0, 200], [43.75, 0, 200], [100, 50, 250]]), abs=1.5)
    assert MODES[given.mode[3]] == "uav"
    assert np.array_equal(np.delete(given.position_m, 3, axis=1), np.delete(plain.position_m, 3, axis=1))
