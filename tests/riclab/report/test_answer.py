import numpy as np
import pytest
from scipy.stats import ttest_rel

from ric_schemas.kpis import Kpis, Score
from riclab.report.answer import answer
from riclab.report.metrics import labels
from riclab.report.ranking import holm, rank
from riclab.results import EntryResult, Failure

LOW, HIGH = [100, 200, 300, 400], [150, 249, 351, 450]


def test_holm_steps_down_and_never_falls():
    # 0.005 x 4, 0.01 x 3, 0.03 x 2, and 0.04 x 1 raised to the one before it.
    corrected = holm(np.array([0.01, 0.04, np.nan, 0.03, 0.005]))
    assert corrected == pytest.approx([0.03, 0.06, np.nan, 0.06, 0.02], nan_ok=True)


def test_the_correction_covers_every_pair_and_every_judged_kpi(row, comparison):
    ranking = rank(comparison(row("b", utility=LOW), row("a", utility=HIGH), row("c", utility=[0, 300, 100, 350])))
    assert ranking.tests == 3 * 4
    assert ranking.contests[0].rivals["b"][0].p == pytest.approx(12 * ttest_rel(HIGH, LOW).pvalue)


def test_pairing_finds_a_lead_that_is_small_beside_the_spread_of_seeds(row, comparison):
    found = answer(comparison(row("old", utility=LOW), row("new", utility=HIGH)))
    assert found.headline == "new is better than old on net utility"
    assert found.sentences == ["new leads old by 50 points (20.0%) in net utility, which is significant (p < 0.001)."]


def test_a_lead_that_only_the_uncorrected_test_finds_is_no_win(row, comparison):
    slightly = [110, 220, 330, 440]
    assert 0.05 / 4 < ttest_rel(slightly, LOW).pvalue < 0.05
    found = answer(comparison(row("old", utility=LOW), row("new", utility=slightly)))
    assert found.headline == "No clear winner between new and old"
    assert "only 4 seeds" in found.sentences[-1]


def test_what_the_leader_gives_up_is_said(row, comparison):
    found = answer(comparison(row("fast", utility=LOW, throughput_mbps=[8] * 4), row("calm", utility=HIGH)))
    assert "Trade-off: calm does worse than fast on mean throughput, by 3.00 Mbit/s (37.5%)." in found.sentences


def test_a_reestablishment_costs_as_much_as_a_handover(row, comparison):
    dropping = row("dropping", utility=HIGH, handovers=[20] * 4, reestablishments=[12] * 4)
    (contest,) = rank(comparison(dropping, row("steady", utility=LOW, handovers=[30] * 4))).contests
    utility, _, changes, _ = (gap.difference.mean for gap in contest.rivals["dropping"])
    assert (contest.leader, utility, changes) == ("steady", 12 * 5 - 50, 30 - 32)


def test_an_app_that_mostly_drops_links_cannot_win_on_any_score(row, comparison):
    idle = row("idle", utility=[9000] * 4, handovers=[0] * 4, reestablishments=[3] * 4)
    found = answer(comparison(idle, row("old", utility=LOW), row("new", utility=HIGH)))
    assert found.headline == "new is the best of 3 apps on net utility"
    assert found.sentences[-1] == "Ruled out for dropping links more often than handing over: “idle”."


def test_failing_on_a_hard_seed_earns_nothing(row, comparison):
    failure = Failure(name="shy", point={}, seed=0, error="no")
    rows = row("shy", utility=[None, *LOW[1:]]), row("brave", utility=[-900, *HIGH[1:]])
    found = answer(comparison(*rows, failures=[failure]))
    assert found.headline.startswith("brave is better")
    assert found.sentences[-1].startswith("1 run of shy failed")


@pytest.mark.parametrize(
    ("utilities", "headline"),
    [
        ([LOW], "Only a has results, so there is nothing to compare"),
        ([[1], [2]], "b leads on net utility, in a single run"),
        ([LOW, LOW], "The apps are level"),
        ([[1, None], [None, 2]], "These runs cannot rank the apps"),
    ],
)
def test_no_more_is_claimed_than_the_runs_show(row, comparison, utilities, headline):
    rows = [row(name, utility=each) for name, each in zip("ab", utilities, strict=False)]
    assert answer(comparison(*rows)).headline == headline


@pytest.mark.parametrize(
    ("second", "headline"),
    [
        ((HIGH, LOW), "a is the best at all 2 settings"),
        ((LOW, LOW), "a is the best at 1 of 2 settings"),
        ((LOW, HIGH), "The best app depends on the swept values"),
    ],
)
def test_a_sweep_is_judged_point_by_point(row, comparison, second, headline):
    points = enumerate([(HIGH, LOW), second])
    rows = [row(name, {"x": x}, utility=each) for x, pair in points for name, each in zip("ab", pair, strict=True)]
    assert answer(comparison(*rows)).headline == headline


def test_an_app_that_wins_at_few_settings_of_a_sweep_gets_no_headline(row, comparison):
    points = enumerate([(HIGH, LOW), (LOW, LOW), (LOW, LOW)])
    rows = [row(name, {"x": x}, utility=each) for x, pair in points for name, each in zip("ab", pair, strict=True)]
    assert answer(comparison(*rows)).headline == "No clear winner at 2 of 3 settings"


def test_on_a_recording_a_good_level_while_hardly_ever_measured_cannot_win(row, comparison):
    lost, found = row("lost", rsrp_dbm=[-70], unmeasured_pct=[95]), row("found", rsrp_dbm=[-90], unmeasured_pct=[5])
    recorded = EntryResult.unranked("recorded", Score(kpis=Kpis(rsrp_dbm=-60)))
    assert answer(comparison(lost, found, recorded)).headline == "found wins, as every other app is ruled out"


def test_names_that_shorten_alike_are_numbered(row, comparison):
    names = [f"a3:ttt_ms={ms},hysteresis_db=0.5" for ms in (40, 80)]
    rows = [row(name, utility=[1]) for name in names]
    assert list(labels(comparison(*rows)).values()) == [f"1. {names[0]}", f"2. {names[1]}"]


def test_a_tie_says_what_still_tells_the_apps_apart(row, comparison):
    found = answer(comparison(row("a", utility=[101, 199, 302, 400], outage_pct=[0.25] * 4), row("b", utility=LOW)))
    assert found.headline == "No clear winner between a and b"
    assert found.sentences[1] == "a does better than b on outage, by 0.75 percentage points."
