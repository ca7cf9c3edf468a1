import os
from pathlib import Path

import pytest

from ric.sdk import MobilityEvent, RApp
from ric.sdk.testing import Harness, Ue
from ric_schemas.errors import InputError
from short_runs import app_class

BUILT_IN_TYPES = {"OSC_TrafficSteeringThreshold_1.0.0": 20008, "ORAN_TrafficSteeringPreference_2.0.0": 20020}


def listener(subscribe):
    def on_start(self):
        self.seen = []
        subscribe(self)

    return Harness(app_class(on_start=on_start))


@pytest.mark.parametrize(("name", "number"), BUILT_IN_TYPES.items())
def test_a_built_in_policy_type_arrives_by_either_of_its_ids(name, number):
    for subscribed, put in (name, number), (number, name):
        with listener(lambda app, by=subscribed: app.a1.subscribe_policies(app.seen.append, by)) as ric:
            assert ric.policy(put, {}) == "OK"
            assert [(policy.type_name, policy.type_id) for policy in ric.app.seen] == [(name, number)]


def test_kpm_reports_on_cells_and_on_ues_reach_their_own_subscriptions():
    def subscribe(app):
        app.kpm.subscribe_cells(lambda report: app.seen.append(("cells", *report["DRB.UEThpDl"])), ["DRB.UEThpDl"])
        app.kpm.subscribe_ues(lambda report: app.seen.append(("ues", *report["DRB.UEThpDl"])), ["DRB.UEThpDl"])

    with listener(subscribe) as ric:
        ric.cell_kpm({1: {"DRB.UEThpDl": 10}})
        ric.ue_kpm({7: {"DRB.UEThpDl": 20}}, cell=0)
        assert ric.app.seen == [("cells", 10), ("ues", 20)]


def test_an_event_arrives_with_its_time_and_cells():
    with listener(lambda app: app.rc.subscribe_events(app.seen.extend)) as ric:
        ric.advance(250)
        ric.event(7, MobilityEvent.HANDOVER_FAILED, 1, 2)
        (event,) = ric.app.seen
    assert (event.event_ms, event.ue_id, event.source_cell, event.target_cell) == (250, 7, 1, 2)
    assert event.event == MobilityEvent.HANDOVER_FAILED


def test_an_app_that_changes_folder_stays_there_and_leaves_the_test_where_it_was(tmp_path):
    def subscribe(app):
        os.chdir(tmp_path)
        app.every(100, lambda: app.seen.append(Path.cwd()))

    home = Path.cwd()
    with listener(subscribe) as ric:
        ric.advance(100)
        assert (ric.app.seen, Path.cwd()) == ([tmp_path], home)


def test_an_rapp_is_refused():
    with pytest.raises(InputError, match="Planner is an rApp"):
        Harness(type("Planner", (RApp,), {}))


def test_slips_in_a_test_are_named():
    ue = Ue(7, serving=1, rsrp_dbm={1: -90, 2: -80})
    with Harness("greedy") as ric:
        with pytest.raises(TypeError, match=r"measure\(\*ues\)"):
            ric.measure([ue])
        with pytest.raises(ValueError, match="time cannot go back"):
            ric.measure(ue, after_ms=-5)
        assert ric.measure(ue) == [(7, 2)]
