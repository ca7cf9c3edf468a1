import numpy as np
import pytest
from pytest import approx

from e2sim.ran.radio import channel_map
from e2sim.scenario_files import load_scenario
from ric_apps.uav_ddqn.flight_plans import expected_course, leg_of
from ric_apps.uav_ddqn.lookahead import TIMES_S, Carrier, Lookahead, handovers_owed, others_on_cell
from ric_apps.uav_ddqn.radio_map import Levels
from ric_apps.uav_ddqn.state import measured_sinr_db
from ric_apps.uav_ddqn.survey import survey_map
from ric_schemas.flights import FiledPlan, Flight, Waypoint
from riclab.learning.site import SimulatedSite

CORNER = tuple(Waypoint(x_m=x, y_m=y, z_m=100, speed_m_s=20) for x, y in [(0, 0), (400, 0), (400, 400)])


@pytest.mark.parametrize(
    ("position_m", "leg"),
    [((100, 59, 100), 0), ((100, 0, 161), None), ((-61, 0, 100), None), ((350, 200, 100), 1), ((200, 200, 100), None)],
)
def test_a_uav_is_on_its_plan_within_the_corridor(position_m, leg):
    assert leg_of(FiledPlan(ue_id=0, waypoints=CORNER), position_m, 60) == leg


def course_m(times_s, acceleration_m_s2):
    plan = FiledPlan(ue_id=0, waypoints=CORNER, acceleration_m_s2=acceleration_m_s2)
    flight = Flight(ue_id=0, plan=plan, position_m=(200, 0, 100), velocity_m_s=(20, 0, 0))
    return expected_course(flight, 0, np.array(times_s, float))[:, :2]


def test_the_course_follows_the_waypoints_and_stays_at_the_last():
    assert course_m([-0.5, 5, 15, 99], None) == approx(np.array([[190, 0], [300, 0], [400, 100], [400, 400]]), abs=1e-4)


def test_the_course_swings_wide_of_a_corner():
    # The velocity changes by 20 √2 m/s, which takes 4 s, at a mean of 10 m/s along each axis.
    assert course_m([14], 5 * 2**0.5)[0] == approx([440, 40])


def test_a_cell_owes_a_handover_only_if_another_lasts_longer():
    risk = np.zeros((5, 1, 3), np.float32)
    risk[2, 0, 0], risk[3, 0, 1] = 50, 0.25
    assert handovers_owed(risk)[:, 0].tolist() == [[1, 0.25, 0], [1, 0.25, 0], [0, 0.25, 0], [0, 0, 0], [0, 0, 0]]


def test_the_outlook_shows_a_dip_that_is_coming_and_forgets_one_that_is_past():
    rsrp_dbm = np.full((len(TIMES_S), 1, 2), -70, np.float32)
    for time_s, dip_db in (0, 20), (5, 3), (10, 9):
        rsrp_dbm[np.isclose(TIMES_S, time_s), 0, 0] -= dip_db
    lookahead = Lookahead.of(np.arange(2), {}, throughput_weight=0)
    outlook = lookahead.outlook(Levels(rsrp_dbm, np.ones_like(rsrp_dbm)), 0, serving=np.array([[True, False]]))

    (after_1_s,) = np.flatnonzero(np.isclose(TIMES_S, 1))
    dips_db = [each[after_1_s, 0, 0] for each in (outlook.near_dip_db, outlook.middle_dip_db, outlook.far_dip_db)]
    assert dips_db == approx([0, -3, -9], abs=0.01)
    assert outlook.lasts_s[after_1_s, 0] == approx([9, 55])


def test_a_neighbours_sinr_has_the_serving_cell_as_interference():
    # Cells of 4, 2 and 2 mW at half load give 4 / 2 and 2 / 3.
    def db(*values):
        return 10 * np.log10(np.array(values, np.float32))

    sinr_db = measured_sinr_db(db([4, 2, np.nan]), serving_sinr_db=db(2), load_db=db(0.5)[0])
    assert sinr_db[0] == approx(db(2, 2 / 3, np.nan), abs=1e-4, nan_ok=True)


def test_only_cells_on_one_carrier_interfere():
    lookahead = Lookahead.of(np.arange(3), {0: Carrier(2.1), 1: Carrier(2.1), 2: Carrier(3.5)}, 0)
    sinr = lookahead.sinr(np.array([[[-60, -70, -60]]], np.float32), load_db=0)
    assert sinr[0, 0] == approx([10, 0.1, 1e6], rel=1e-3)


def test_a_cell_of_half_the_bandwidth_loses_half_the_throughput():
    lookahead = Lookahead.of(np.arange(2), {0: Carrier(2.1, 20), 1: Carrier(3.5, 10)}, throughput_weight=0.2)
    assert lookahead.throughput_cost(np.ones((1, 1, 2)), others=0.0)[0, 0] == approx([0, 0.1])


def test_a_uav_shares_its_cell_until_that_first_fails_it():
    sinr_db = np.zeros((3, 2, 2), np.float32)
    sinr_db[1, 0, 0] = -9
    others = others_on_cell(sinr_db, serving=np.array([[True, False], [False, True]]))
    assert others[:, 1].tolist() == [[1, 0], [0, 0], [0, 0]]


def test_the_map_predicts_levels_that_it_never_saw_better_than_the_shadowing():
    scenario = load_scenario("uav-city", {"layout.sites": 3, "ues.uav.height_m": [105, 130], "site_seed": 5})
    radio_map, channel = survey_map(SimulatedSite(scenario), 200), channel_map(scenario)
    place_m = np.random.default_rng(0).uniform([-300, -300, 108], [300, 300, 127], (2000, 3)).astype(np.float32)

    true_dbm = channel.rsrp_dbm(place_m.T)[channel.deployment.cells.id.argsort()].T
    # TR 36.777 gives shadowing of 4.64 exp(-0.0066 h) = 2.1 dB.
    assert np.std(radio_map.predict(place_m).rsrp_dbm - true_dbm) < 1.5
    assert radio_map.covers(place_m).all()
    assert not radio_map.covers(np.array([[0, 0, 200], [5000, 0, 120]], np.float32)).any()
