import pytest

from ric.sdk.testing import Harness, Ue

TSP = "ORAN_TrafficSteeringPreference_2.0.0"
PLMN = {"mcc": "001", "mnc": "01"}


def preference(kind, *cells, scope=None, **more):
    cell_ids = [{"plmnId": PLMN, "cId": {"ncI": cell}} for cell in cells]
    resource = {"cellIdList": cell_ids, "preference": kind, **more}
    return {"scope": scope or {"ueId": f"{26:016x}"}, "tspResources": [resource]}


def targets(app, body, levels, policy_type=TSP):
    """Where UE 26, and UE 1 with the same levels, go from cell 0."""
    with Harness(app, **({} if app == "greedy" else {"ttt_ms": 0})) as ric:
        assert ric.policy(policy_type, body) == "OK"
        moves = dict(ric.measure(Ue(1, 0, levels), Ue(26, 0, levels)))
    return moves.get(26), moves.get(1)


@pytest.mark.parametrize("app", ["greedy", "a3", "load-balance"])
@pytest.mark.parametrize(
    ("body", "levels", "expected"),
    [
        (preference("FORBID", 0), {0: -70, 1: -99, 2: -95}, (2, None)),
        (preference("FORBID", 1), {0: -90, 1: -70, 2: -85}, (2, 1)),
        (preference("FORBID", 0, 1), {0: -90, 1: -70}, (None, 1)),
        (preference("SHALL", 1, 2), {0: -70, 1: -99, 2: -95}, (2, None)),
        (preference("SHALL", 9), {0: -70, 1: -99}, (9, None)),
        (preference("SHALL", 0), {0: -99, 1: -70}, (None, 1)),
        (preference("PREFER", 1), {0: -80, 1: -84}, (1, None)),
        (preference("PREFER", 2, 1), {0: -80, 1: -81, 2: -85}, (2, None)),
        (preference("PREFER", 0), {0: -85, 1: -80}, (None, 1)),
        (preference("PREFER", 1), {0: -80, 1: -90}, (None, None)),
        (preference("PREFER", 0), {0: -90, 1: -80}, (1, 1)),
        (preference("AVOID", 0), {0: -80, 1: -84}, (1, None)),
        (preference("AVOID", 0), {0: -80, 1: -90}, (None, None)),
        (preference("AVOID", 1), {0: -85, 1: -80}, (None, 1)),
        (preference("AVOID", 1), {0: -90, 1: -80}, (1, 1)),
        (preference("FORBID", 0, scope={"sliceId": {"sst": 1, "plmnId": PLMN}}), {0: -70, 1: -99}, (1, 1)),
    ],
)
def test_preferences_decide_where_a_ue_goes(app, body, levels, expected):
    assert targets(app, body, levels) == expected


@pytest.mark.parametrize(("app", "enough_dbm"), [("greedy", -86.9), ("a3", -83.9)])
def test_a_threshold_of_100_percent_adds_3_01_db(app, enough_dbm):
    assert targets(app, {"threshold": 100}, {0: -90, 1: enough_dbm}, 20008) == (1, 1)
    assert targets(app, {"threshold": 100}, {0: -90, 1: enough_dbm - 0.1}, 20008) == (None, None)


def test_a_deleted_policy_stops_acting():
    with Harness("greedy") as ric:
        ric.policy(TSP, preference("FORBID", 1))
        assert ric.measure(Ue(26, 0, {0: -90, 1: -80})) == []
        ric.policy(TSP, None)
        assert ric.measure(Ue(26, 0, {0: -90, 1: -80})) == [(26, 1)]


@pytest.mark.parametrize(
    "body",
    [
        preference("FORBID", 0, primary=False),
        preference("FORBID", 999),
        preference("FORBID", 0, scope={"sliceId": {"sst": 2, "plmnId": PLMN}}),
    ],
)
def test_a_policy_that_cannot_apply_is_not_enforced(body):
    with Harness("greedy") as ric:
        assert ric.policy(TSP, body) == "ERROR"
        assert ric.measure(Ue(26, 0, {0: -80, 1: -90})) == []
