from dataclasses import replace

import jsonschema
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ric.sdk import NO_CELL, Cause
from ric.sdk.testing import Harness, Ue
from ric_apps.ahc.controls import AhcControls
from ric_apps.ahc.ranking import CANDIDATES, FORECAST_SHAPE, POLICY_TYPE, SCHEMA, Preferences, Ranking
from ric_apps.ahc.xapp import Ahc, ranked_rules
from ric_schemas.a1 import TRAFFIC_STEERING_PREFERENCE

PREFERENCES = Preferences(1.0, 20.0, 60.0, 500.0, 0.0, 0.5, 0.0)


def policy(scores, /, ues=(1,), expires_ms=5000, mode="car", **extra):
    ranked = {"mode": mode, "cells": list(scores), "scores": list(scores.values()), **extra}
    body = {"issued_ms": 0, "expires_ms": expires_ms, "preferences": PREFERENCES._asdict()}
    body["ues"] = [{"ue_id": ue, **ranked} for ue in ues]
    jsonschema.validate(body, SCHEMA)
    return body


def ue(serving, rsrp_dbm, ue_id=1):
    others_mw = sum(10 ** (level / 10) for cell, level in rsrp_dbm.items() if cell != serving)
    return Ue(ue_id, serving, rsrp_dbm, rsrp_dbm[serving] - 10 * np.log10(0.5 * others_mw))


@pytest.fixture
def harness():
    """Without the timing actor, so that utilities can be worked out by hand."""
    with Harness(Ahc, ttt_ms=0, ppo=False) as started:
        yield started


def test_without_a_ranking_a3_decides(harness):
    assert harness.measure(ue(0, {0: -80, 1: -77.5})) == []
    assert harness.measure(ue(0, {0: -80, 1: -76.5})) == [(1, 1)]


def test_a_ranking_holds_a_ue_until_it_expires(harness):
    assert harness.policy(POLICY_TYPE, policy({0: 0, 1: -20}, expires_ms=200)) == "OK"
    assert harness.measure(ue(0, {0: -80, 1: -76.5})) == []
    assert harness.measure(ue(0, {0: -80, 1: -76.5})) == [(1, 1)]


def test_a_deleted_ranking_gives_way_to_a3(harness):
    harness.policy(POLICY_TYPE, policy({0: 0, 1: -20}))
    harness.policy(POLICY_TYPE, None)
    assert harness.measure(ue(0, {0: -80, 1: -76.5})) == [(1, 1)]


def test_a_ranking_of_nobody_leaves_all_to_a3(harness):
    assert harness.policy(POLICY_TYPE, policy({0: 0}, ues=())) == "OK"
    assert harness.measure(ue(0, {0: -80, 1: -76.5})) == [(1, 1)]


def test_a_ue_that_the_ranking_leaves_out_follows_a3(harness):
    harness.policy(POLICY_TYPE, policy({0: 0, 1: -20}))
    assert harness.measure(*(ue(0, {0: -80, 1: -76.5}, ue_id) for ue_id in (1, 2))) == [(2, 1)]


def test_the_best_ranked_cell_wins_over_the_strongest(harness):
    harness.policy(POLICY_TYPE, policy({2: 0, 1: -30, 0: -30}))
    assert harness.measure(ue(0, {0: -80, 1: -79, 2: -80})) == [(1, 2)]


def test_a_ranked_cell_that_is_too_weak_now_is_not_used(harness):
    harness.policy(POLICY_TYPE, policy({1: 0, 0: -10_000}))
    assert harness.measure(ue(0, {0: -80, 1: -92})) == []


def test_a_failing_link_is_left_against_the_ranking():
    with Harness(Ahc, conditional=False) as harness:
        harness.policy(POLICY_TYPE, policy({0: 0, 1: -30}))
        assert harness.measure(ue(0, {0: -91, 1: -80})) == [(1, 1)]


def test_a_failing_link_is_not_left_for_one_that_is_hardly_safer(harness):
    harness.policy(POLICY_TYPE, policy({0: 0, 1: 0}))
    # The serving cell is at -8.3 dB, and the best of many neighbours at -7.8 dB.
    assert harness.measure(Ue(1, 0, {0: -100, 1: -99.55}, -8.3)) == []


def test_a_weak_link_is_left_sooner_if_the_map_foresees_its_fall():
    def reports_until_left(slope_db):
        forecast_db = np.full((1, *FORECAST_SHAPE), -3.0)
        forecast_db[0, 0] = -8 + slope_db * np.arange(FORECAST_SHAPE[-1])
        ranking = Ranking.from_policy(policy({0: 0, 1: -3}, speed_m_s=20))
        body = replace(ranking, forecast_db=forecast_db, map_error_db=2).to_policy()
        with Harness(Ahc, conditional=False) as harness:
            harness.policy(POLICY_TYPE, body)
            return next(step for step in range(20) if harness.measure(ue(0, {0: -85 - step, 1: -80})))

    assert reports_until_left(slope_db=-2) < reports_until_left(slope_db=1)


@pytest.mark.parametrize(("score", "handovers"), [(60, [(1, 1)]), (-20, [])])
def test_the_timing_actor_does_not_overrule_a_clear_ranking(score, handovers):
    with Harness(Ahc) as harness:
        harness.policy(POLICY_TYPE, policy({0: 0, 1: score}))
        assert harness.measure(ue(0, {0: -80, 1: -77})) == handovers


def test_a_ue_does_not_return_within_a_second(harness):
    harness.policy(POLICY_TYPE, policy({1: 0, 0: -30}))
    assert harness.measure(ue(0, {0: -80, 1: -80})) == [(1, 1)]
    harness.policy(POLICY_TYPE, policy({0: 0, 1: -30}))
    assert harness.measure(ue(1, {0: -80, 1: -80}), after_ms=900) == []
    assert harness.measure(ue(1, {0: -80, 1: -80}), after_ms=300) == [(1, 0)]


def test_no_more_ues_are_sent_than_a_cell_admits(harness):
    harness.policy(POLICY_TYPE, policy({1: 0, 0: -1000}, ues=range(20)))
    report = [ue(int(ue_id < 13), {0: -80, 1: -80}, ue_id) for ue_id in range(20)]
    assert len(harness.measure(*report)) == 16 - 13


def test_only_one_ue_takes_an_empty_cell(harness):
    # At 3 dB the rate is 18 Mbit/s. Alone rather than one of four, a UE gains 8 Mbit in 0.6 s.
    harness.policy(POLICY_TYPE, policy({1: 0, 0: -12}, ues=range(4)))
    assert len(harness.measure(*(ue(0, {0: -80, 1: -80}, ue_id) for ue_id in range(4)))) == 1


@pytest.mark.parametrize(("preference", "cell", "target"), [("FORBID", 1, 2), ("FORBID", 0, 1), ("PREFER", 2, 2)])
def test_operator_policies_outrank_the_ranking(harness, preference, cell, target):
    cells = [{"plmnId": {"mcc": "001", "mnc": "01"}, "cId": {"ncI": cell}}]
    steering = {"scope": {"ueId": f"{1:016x}"}, "tspResources": [{"cellIdList": cells, "preference": preference}]}
    assert harness.policy(TRAFFIC_STEERING_PREFERENCE, steering) == "OK"
    harness.policy(POLICY_TYPE, policy({1: 0, 2: -5, 0: -40}))
    assert harness.measure(ue(0, {0: -80, 1: -79.5, 2: -80})) == [(1, target)]


@pytest.mark.parametrize(
    "body",
    [
        policy({0: 0, 1: -20}, scores=[0]),
        policy({0: 0, 1: -20}, forecast="?" * 128),
        policy({0: 0, 1: -20}, forecast="A" * 127 + "="),
        policy({0: 0, 1: -20}) | {"monitoring": {"map_error_db": "small"}},
    ],
)
def test_a_ranking_that_makes_no_sense_is_not_enforced(harness, body):
    assert harness.policy(POLICY_TYPE, body) == "ERROR"
    assert harness.measure(ue(0, {0: -80, 1: -76.5})) == [(1, 1)]


def test_a_weak_link_has_its_strongest_neighbours_prepared_until_it_recovers(harness):
    harness.policy(POLICY_TYPE, policy({0: 0, 1: -1000}))
    weak = Ue(1, 0, {0: -90, 1: -87, 2: -87.1, 3: -87.2, 4: -87.3}, -6)
    assert harness.measure(weak, after_ms=200) == []
    assert harness.candidates[1] == (1, 2, 3)
    harness.measure(weak, after_ms=200)
    assert len(harness.controls) == 1
    harness.measure(ue(0, {0: -80, 1: -87}), after_ms=200)
    assert not harness.candidates.get(1)


def test_with_a_poor_map_a_ue_may_leave_by_itself_sooner():
    def offset_db(map_error_db):
        with Harness(Ahc, ppo=False) as harness:
            harness.policy(POLICY_TYPE, policy({0: 0, 1: -1000}) | {"monitoring": {"map_error_db": map_error_db}})
            harness.measure(Ue(1, 0, {0: -90, 1: -87}, -6), after_ms=200)
            return harness.controls[0].values["offset_db"]

    # The neighbour leads by 3 dB, and gains 1.15 dB for each that the SINR has yet to fall.
    assert offset_db(2) == pytest.approx(3 + 1.15 * 2, abs=0.06)
    assert offset_db(4) == pytest.approx(3 + 1.15 * 0.5, abs=0.06)


def test_a_ue_leaves_a_failing_link_by_a_condition_and_never_by_a_command_that_would_be_lost(harness):
    harness.policy(POLICY_TYPE, policy({0: 0, 1: -20}, speed_m_s=10))
    assert harness.measure(ue(0, {0: -87, 1: -80, 2: -84}), after_ms=200) == []
    failing = ue(0, {0: -92, 1: -80, 2: -84})
    assert harness.measure(failing) == []
    assert harness.candidates[1] == (1,)
    assert harness.measure(failing) == []


@pytest.mark.parametrize(("cause", "commands"), [(Cause.ACTION_NOT_SUPPORTED, 1), (Cause.WRONG_STATE, 0)])
def test_a_node_without_conditional_handover_gets_a_command_after_all(harness, cause, commands):
    harness.policy(POLICY_TYPE, policy({0: 0, 1: -20}))
    harness.refuse[1] = cause
    harness.measure(ue(0, {0: -92, 1: -80}))
    assert [sent.kind for sent in harness.controls].count("handover") == commands


def test_rules_scale_with_the_mode_and_favour_the_ranked_cell():
    controls = AhcControls(offset_db=3, ttt_ms=160)
    walking, flying = (
        ranked_rules(Ranking.from_policy(policy({5: 0, 6: -20}, mode=mode)), controls, {1: {7: -np.inf}})[0]
        for mode in ("pedestrian", "uav")
    )
    assert (walking.hysteresis_db, walking.ttt_ms) == pytest.approx((3.9, 320))
    assert (flying.hysteresis_db, flying.ttt_ms) == pytest.approx((1.8, 0))
    assert dict(flying.cell_offsets_db) == pytest.approx({5: 0.9, 6: 0, 7: -24})


@given(st.integers(1, 5), st.integers(1, CANDIDATES), st.integers(0, 2**32))
def test_a_ranking_survives_the_policy_best_cell_first(ues, cells, seed):
    rng = np.random.default_rng(seed)
    cell = np.tile(np.where(np.arange(CANDIDATES) < cells, np.arange(CANDIDATES), NO_CELL), (ues, 1))
    score = rng.normal(0, 20, cell.shape)
    about = np.arange(ues), rng.integers(8, size=ues), *rng.uniform(0, 9, (3, ues))
    forecast_db = rng.uniform(-20, 0, (ues, *FORECAST_SHAPE))
    body = Ranking(0, 1, PREFERENCES, *about, cell, score, forecast_db, map_error_db=2.5).to_policy()
    jsonschema.validate(body, SCHEMA)

    back = Ranking.from_policy(body)
    sent = np.arange(ues)[:, None], back.cell[:, :cells]
    assert (np.diff(back.score) <= 0).all()
    assert (back.cell[:, cells:] == NO_CELL).all()
    assert back.score[:, :cells] == pytest.approx(score[sent], abs=0.051)
    assert back.forecast_db[:, :cells] == pytest.approx(forecast_db[sent], abs=1 / 16)
    assert back.map_error_db == 2.5
