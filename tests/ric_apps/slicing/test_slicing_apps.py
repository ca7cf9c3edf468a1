"""The slicing apps, A1's targets, and the way from training to an xApp, through whole runs."""

from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pytest import approx

import riclab
import riclab.learning.gym
from ric.sdk import Slice, SliceAgent, XApp
from ric.sdk.testing import Harness
from ric_apps.slicing.static import SliceStatic
from ric_schemas.a1 import QOS_TARGET, SLICE_SLA_TARGET, PolicyResponse
from ric_schemas.kpis import Kpis
from ric_schemas.rc import SliceQuotaControl
from riclab.e2ap.rc_controls import decode_control, encode_control

CELL_MBPS = 41.2
SHORT = {"warmup_s": 2, "duration_s": 3}
BUSY = SHORT | {"layout.sites": 1, "ues.count": 90, "ues.margin_m": 300}
TRIO = SHORT | {
    "ues.tracks": [{"x_m": [50], "y_m": [y_m]} for y_m in (0, 5, 10)],
    "slices": [{"name": "one", "sd": 1, "share": 0.33}, {"name": "two", "sd": 2, "share": 0.67}],
}
"""Three full buffers in one cell."""
ONE = {"sliceId": {"sst": 1, "sd": "000001", "plmnId": {"mcc": "001", "mnc": "01"}}}
BEARER = {"qosId": {"5qI": 9}}


def refusals(result):
    return [reason for app in result.apps for reason in app.refusal_reasons]


@pytest.mark.parametrize(
    ("policy_type", "body", "least_mbps", "most_mbps"),
    [
        (SLICE_SLA_TARGET, {"scope": ONE, "sliceSlaObjectives": {"guaDlThptPerSlice": 25_000}}, 25, 28),
        (SLICE_SLA_TARGET, {"scope": ONE, "sliceSlaObjectives": {"maxDlThptPerSlice": 5000}}, 4.5, 5.5),
        (QOS_TARGET, {"scope": ONE | BEARER, "qosObjectives": {"gfbr": 25_000}}, 25, 28),
        (QOS_TARGET, {"scope": ONE | BEARER, "qosObjectives": {"mfbr": 5000}}, 4.5, 5.5),
    ],
)
def test_an_operators_target_is_met(policy_type, body, least_mbps, most_mbps):
    policies = [{"type": policy_type, "id": "target", "body": body}]
    result = riclab.run("srsran-lab", "slice-sla", settings=TRIO | {"policies": policies})
    assert least_mbps <= result.by_slice["one"].throughput_mbps <= most_mbps
    assert result.kpis.throughput_mbps == approx(CELL_MBPS / 3, rel=0.01)


def test_a_target_for_one_ue_needs_no_slices_and_ends_with_its_policy():
    body = {"scope": {"ueId": f"{1:016x}"} | BEARER, "qosObjectives": {"gfbr": 30_000}}
    policies = [{"type": QOS_TARGET, "id": "target", "body": body, "until_s": 4}]
    settings = TRIO | {"slices": [], "policies": policies, "warmup_s": 0, "duration_s": 7}
    result = riclab.run("srsran-lab", "slice-sla", settings=settings, frames=True)
    mbps = result.frames.ues.filter(ue_id=1)["throughput_mbps"]
    assert 30 <= mbps[10:40].mean() <= 33
    assert mbps[50:].mean() == approx(CELL_MBPS / 3, rel=0.01)
    assert refusals(result) == []


def test_a_target_that_cannot_act_is_not_enforced():
    with Harness("slice-sla", slices=[Slice(name="other", sd=9)]) as harness:
        capped = {"scope": ONE, "sliceSlaObjectives": {"maxDlThptPerUe": 1}}
        assert harness.policy(SLICE_SLA_TARGET, capped) == "ERROR"
        assert PolicyResponse.decode(harness.messages[-1]).enforce_reason == "SCOPE_NOT_APPLICABLE"
        counted = {"scope": ONE, "sliceSlaObjectives": {"maxNumberOfUes": 1}}
        assert harness.policy(SLICE_SLA_TARGET, counted) == "ERROR"
        assert PolicyResponse.decode(harness.messages[-1]).enforce_reason == "STATEMENT_NOT_APPLICABLE"


def test_slice_sla_and_its_oracle_miss_fewer_slas_than_no_quotas():
    plain, managed = (riclab.run("three-slices", app, settings=BUSY).kpis for app in ("none", "slice-sla"))
    (oracle,) = riclab.oracle("three-slices", seeds=1, settings=BUSY).apps
    assert max(managed.sla_violation_pct, oracle.kpis["sla_violation_pct"].mean) < 0.75 * plain.sla_violation_pct
    assert managed.offered_mbps == plain.offered_mbps


def test_a_limit_of_a_few_percent_holds_over_links_that_differ():
    body = {"scope": ONE, "sliceSlaObjectives": {"maxDlThptPerSlice": 4500}}
    policies = [{"type": SLICE_SLA_TARGET, "id": "limit", "body": body}]
    result = riclab.run("three-slices", "slice-sla", settings=BUSY | {"policies": policies})
    broadband_ues = 45
    assert broadband_ues * result.by_slice["broadband"].throughput_mbps == approx(4.5, rel=0.1)


def test_slice_sla_helps_when_the_tick_is_longer_than_its_period():
    settings = BUSY | {"tick_ms": 500}
    plain, managed = (riclab.run("three-slices", app, settings=settings).kpis for app in ("none", "slice-sla"))
    assert managed.sla_violation_pct < plain.sla_violation_pct


def test_slice_static_climbs_to_the_best_ratios_that_keep_the_volume():
    def evaluate(settings, runs, duration_s):
        ratios = [each["min_pct"] for each in settings]
        return [
            [Kpis(sla_violation_pct=abs(r["a"] - 16) + 100 - r["b"], throughput_mbps=1 if r["b"] < 60 else 0.9)]
            for r in ratios
        ]

    slices = Slice(name="a"), Slice(name="b", sd=1)
    site = SimpleNamespace(slices=slices, duration_s=1, evaluate=evaluate, progress=lambda *_: None)
    assert SliceStatic.prepare(site, SliceStatic.Controls())["min_pct"].tolist() == [16, 48]


def test_slice_static_refuses_ratios_that_exceed_a_cell():
    with pytest.raises(riclab.InputError, match="more than 100"):
        riclab.run("three-slices", 'slice-static:min_pct={"video":80,"sensors":40}')


class ByUse(SliceAgent):
    def choose(self, features):
        return features[:, :, 2] * [0, 2, 4]


def test_an_agent_gets_the_same_kpis_as_an_xapp_as_in_training():
    env = gymnasium.make_vec("riclab/Slicing-v0", num_envs=3, settings=BUSY)
    features, info = env.reset(options={"run_seed": 4})
    total = 0
    while "kpis" not in info:
        features, rewards, _, _, info = env.step(ByUse().choose(features))
        total += rewards.sum()
    assert info["kpis"][0] == riclab.run("three-slices", ByUse, seed=4, settings=BUSY).kpis
    assert total < 0


def test_the_environment_passes_gymnasiums_checks():
    check_env(gymnasium.make("riclab/Slicing-v0", settings=BUSY).unwrapped, skip_render_check=True)


class Echo(XApp):
    async def on_start(self):
        await self.kpm.subscribe_slices(self.guarantee, ["RRU.PrbTotDl"])

    def guarantee(self, report):
        for row in report:
            self.rc.set_slice_quota(row.cell, row.slice, int(row.values["RRU.PrbTotDl"]) // 2)


def test_the_harness_has_slices():
    with Harness(Echo, slices=[Slice(name="video", sd=2)]) as harness:
        harness.slice_kpm({(3, "video"): {"RRU.PrbTotDl": 40}})
        expected = {"cell": 3, "slice_id": 0x01000002, "min_pct": 20, "max_pct": 100, "dedicated_pct": 0}
        assert [each.values for each in harness.controls] == [expected]


class Bidder(XApp):
    class Controls(XApp.Controls):
        slice: str
        max_pct: int

    async def on_start(self):
        await self.kpm.subscribe_slices(self.bid, ["RRU.PrbTotDl"], 500)

    def bid(self, report):
        self.rc.set_slice_quota(np.unique(report.cell), self.controls.slice, max_pct=self.controls.max_pct)


class Outbidder(Bidder):
    priority = Bidder.priority + 1


@pytest.mark.parametrize(("other_slice", "expected_pct"), [("one", [20, 80]), ("two", [20, 50])])
def test_apps_conflict_over_one_slice_of_a_cell_and_not_over_two(other_slice, expected_pct):
    loser = riclab.AppSpec(Bidder, {"slice": other_slice, "max_pct": 50})
    result = riclab.run(
        "srsran-lab", [riclab.AppSpec(Outbidder, {"slice": "one", "max_pct": 20}), loser], settings=TRIO
    )
    mbps = [result.by_slice["one"].throughput_mbps, 2 * result.by_slice["two"].throughput_mbps]
    assert 100 * np.array(mbps) / CELL_MBPS == approx(expected_pct, rel=0.01)
    assert any("conflict" in reason for reason in refusals(result)) == (other_slice == "one")


def test_frames_and_traces_have_the_slices(tmp_path):
    trace = tmp_path / "slices.mcap"
    result = riclab.run("srsran-lab", Echo, settings=TRIO, record=trace, frames=True)
    assert sorted(result.frames.ues.unique("ue_id")["slice"]) == ["one", "two", "two"]
    replayed = riclab.replay(trace, Echo)
    assert replayed.apps[0].controls == result.apps[0].controls > 0


def test_a_slice_quota_survives_asn_1():
    columns = {"cell": [2**35, 1], "slice_id": [0x01000002, 0x80FFFFFF], "min_pct": [20, 0], "max_pct": [80, 0]}
    control = SliceQuotaControl(
        dedicated_pct=np.array([5, 0]), **{key: np.array(each) for key, each in columns.items()}
    )
    decoded = [decode_control(payload) for payload in encode_control(control, b"\0\xf1\x10")]
    assert [row for each in decoded for row in each.rows()] == control.rows()
