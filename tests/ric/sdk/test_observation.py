import math

import numpy as np
import pytest

from ric.sdk import Agent, RadioObserver, Utility
from ric.sdk.testing import Harness, Ue
from ric_schemas.errors import AppError
from ric_schemas.o1 import O1Feedback


def agent(action=0, observer=RadioObserver):
    class Fixed(Agent):
        def make_observer(self):
            self.seen = []
            return observer()

        def choose(self, features, action_mask):
            self.seen.append((features, action_mask))
            return [action] * len(features)

    return Harness(Fixed)


def test_features_are_levels_trends_and_load():
    with agent() as ric:
        ric.cell_kpm({0: {"RRC.ConnMean": math.e - 1}, 2: {"RRC.ConnMean": math.e**2 - 1}})
        ric.measure(Ue(9, 1, {1: -50}), Ue(7, 0, {0: -80, 1: -81, 2: -84}, sinr_db=5))
        ric.measure(Ue(7, 0, {0: -80, 1: -82, 2: -81}, sinr_db=5))
        (features,), (mask,) = ric.app.seen[-1]
    serving, leads, trends, loads = [0.5, 0.5, 1, 0.1], [-0.2, -0.4, -4], [3, -1, 0], [2, 0, 0]
    assert features == pytest.approx(serving + leads + trends + loads)
    assert mask.tolist() == [True, True, True, False]


def test_a_new_serving_cell_restarts_trends_and_the_time_on_it():
    with agent() as ric:
        ric.measure(Ue(7, 0, {0: -80, 1: -81, 2: -84}))
        ric.measure(Ue(7, 1, {0: -80, 1: -70, 2: -75}))
        (features,), _ = ric.app.seen[-1]
    assert features[[3, 7, 8, 9]].tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize(("action", "expected"), [(0, []), (1, [(7, 1)]), (2, [(7, 2)]), (3, [])])
def test_an_action_names_a_neighbour_and_a_masked_one_stays(action, expected):
    with agent(action) as ric:
        assert ric.measure(Ue(7, 0, {0: -80, 1: -81, 2: -84})) == expected


@pytest.mark.parametrize("action", [-1, 4, 0.5])
def test_an_action_outside_the_space_fails_the_app(action):
    with agent(action) as ric, pytest.raises(AppError, match="whole number from 0 to 3"):
        ric.measure(Ue(7, 0, {0: -80, 1: -81}))


def test_decisions_come_once_a_period():
    with agent(1, lambda: RadioObserver(period_ms=300)) as ric:
        moved = [bool(ric.measure(Ue(7, 0, {0: -80, 1: -81}))) for _ in range(6)]
    assert moved == [False, False, True] * 2


def test_an_observer_of_o1_data_is_refused_in_an_xapp():
    class NonRealTime(RadioObserver):
        def on_o1(self, data):
            pass

    with pytest.raises(AppError, match="only rApps"):
        agent(observer=NonRealTime)


def test_the_default_reward_charges_for_every_change_of_cell():
    totals = {"volume_mbit": 30, "handovers": 2, "ping_pongs": 1, "reestablishments": 1, "outage_ms": 250}
    step = O1Feedback(**{name: np.array([totals.get(name, 0)], float) for name in O1Feedback.model_fields})
    assert Utility()(step) == [30 - 10 - 10 - 5]
    assert Utility(per_outage_s=-8)(step) == [3]
