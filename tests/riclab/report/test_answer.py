import re

import numpy as np
import pytest
from scipy.stats import ttest_rel

from ric_schemas.kpis import Kpis, Score
from ric_schemas.objective import Objective
from riclab.report.answer import answer
from riclab.report.ranking import holm, rank, verdict
from riclab.report.wording import labels, short_names
from riclab.results import EntryResult, FailedRun, Verdict

LOW, HIGH = [100, 200, 300, 400], [150, 249, 351, 450]


def test_holm_steps_down_and_never_falls():
    # 0.005 x 4, 0.01 x 3, 0.03 x 2, and 0.04 x 1 raised to the one before it.
    corrected = holm(np.array([0.01, 0.04, np.nan, 0.03, 0.005]))
    assert corrected == pytest.approx([0.03, 0.06, np.nan, 0.06, 0.02], nan_ok=True)


def test_the_correction_covers_every_pair_and_every_judged_kpi(row, comparison):
    ranking = rank(comparison(row("b", utility=LOW), row("a", utility=HIGH), row("c", utility=[0, 300, 100, 350])))
    assert ranking.tests == 3 * 4
    assert ranking.points[0].rivals["b"][0].p == pytest.approx(12 * ttest_rel(HIGH, LOW).pvalue)


def test_pairing_finds_a_lead_that_is_small_beside_the_spread_of_seeds(row, comparison):
    found = answer(comparison(row("old", utility=LOW), row("new", utility=HIGH)))
    assert found.headline == "new is better than old on net utility"
    assert found.sentences == ["new leads old by 50 points (20.0%) in net utility, which is significant (p < 0.001)."]


def test_a_lead_over_a_mean_near_zero_has_no_percentage(row, comparison):
    found = answer(comparison(row("old", utility=[1, 2, 1, 0]), row("new", utility=HIGH)))
    assert found.sentences[0].startswith("new leads old by 299 points in net utility")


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
    (point,) = rank(comparison(dropping, row("steady", utility=LOW, handovers=[30] * 4))).points
    utility, _, changes, *_ = (gap.difference.mean for gap in point.rivals["dropping"])
    assert (point.leader, utility, changes) == ("steady", 12 * 5 - 50, 30 - 32)


def test_an_app_that_mostly_drops_links_cannot_win_on_any_score(row, comparison):
    idle = row("idle", utility=[9000] * 4, handovers=[0] * 4, reestablishments=[3] * 4)
    found = answer(comparison(idle, row("old", utility=LOW), row("new", utility=HIGH)))
    assert found.headline == "new is better than old on net utility"
    assert found.limits == ["Limit: re-establishments at most handovers. Ruled out: idle (3.0 against 0.0)."]


def test_failing_on_a_hard_seed_earns_nothing(row, comparison):
    failure = FailedRun(name="shy", point={}, seed=0, error="no")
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


def test_names_that_shorten_alike_are_numbered():
    names = [f"a3:ttt_ms={ms},hysteresis_db=0.5" for ms in (40, 80)]
    assert list(labels(names).values()) == [f"1. {names[0]}", f"2. {names[1]}"]


def test_a_tie_says_what_still_tells_the_apps_apart(row, comparison):
    found = answer(comparison(row("a", utility=[101, 199, 302, 400], outage_pct=[0.25] * 4), row("b", utility=LOW)))
    assert found.headline == "No clear winner between a and b"
    assert found.sentences[1] == "a does better than b on outage, by 0.75 percentage points."


def test_names_that_differ_only_in_the_middle_stay_three_apps(row, comparison):
    names = [f"/{'home/' * 8}{variant}/{'deep/' * 12}app.py" for variant in ("one", "two", "six")]
    utilities = HIGH, [160, 230, 355, 440], LOW
    found = answer(comparison(*(row(name, utility=each) for name, each in zip(names, utilities, strict=True))))
    first, second, third = found.names.values()
    assert (first[:5], second[:5], third[:5]) == ("…one/", "…two/", "…six/")
    assert found.headline == f"No clear winner between {first} and {second}"
    assert f"{first} is significantly ahead of {third}." in found.remarks


@pytest.mark.parametrize("width", [14, 60])
def test_short_names_are_never_alike(width):
    names = [f"{'a' * 90}{x}{'b' * 90}{y}{'c' * 90}" for x in "12" for y in "12"] + ["a\tb", "a\nb"]
    shortened = short_names(names, width).values()
    assert len(set(shortened)) == len(names)
    assert max(map(len, shortened)) <= width


def test_every_figure_covers_the_shared_seeds_and_the_row_that_failed_is_marked(row, comparison):
    failures = [FailedRun(name="shy", point={}, seed=0, error="no")]
    study = comparison(row("shy", utility=[None, *HIGH[1:]]), row("brave", utility=LOW), failures=failures)
    # On seeds 1 to 3, the means are 350 and 300.
    assert answer(study).finding.startswith("shy leads brave by 50 points (16.7%)")
    html = study._repr_html_()
    assert re.findall(r"</th>\s*<td>(\d+) ", html) == ["350", "300"]
    assert html.count("failed on 1 of 4 seeds") == 1
    assert "3 shared seeds (of 0-3)" in html


def test_an_app_is_not_ruled_out_on_seeds_that_are_not_shared(row, comparison):
    rows = row("a", utility=HIGH, reestablishments=[90, 0, 0, 0]), row("b", utility=[None, *LOW[1:]])
    assert answer(comparison(*rows)).headline == "a is better than b on net utility"


def test_a_sweep_has_one_count_of_wins_even_where_a_rival_is_ruled_out(row, comparison):
    rivals = [{"utility": LOW}, {"utility": HIGH}, {"utility": [9000] * 4, "reestablishments": [11] * 4}]
    rows = [
        each for x, kpis in enumerate(rivals) for each in (row("a", {"x": x}, utility=HIGH), row("b", {"x": x}, **kpis))
    ]
    found = answer(comparison(*rows))
    assert found.verdicts == ["a comes first", "no clear winner", "a comes first"]
    assert set(re.findall(r"\d of \d", " ".join([found.headline, *found.sentences]))) == {"2 of 3"}


def test_a_sweep_names_the_settings_at_which_an_app_is_ruled_out(row, comparison):
    drops = {"a": [0, 11, 0], "b": [11, 0, 11], "c": [11, 11, 11]}
    rows = [
        row(name, {"x": x}, utility=HIGH, reestablishments=[each[x]] * 4)
        for x in range(3)
        for name, each in drops.items()
    ]
    (limit,) = answer(comparison(*rows)).limits
    assert limit.endswith("Ruled out: b (at x=0 and x=2), c (at every setting) and a (at x=1).")


def test_a_setting_at_which_all_runs_failed_is_counted(row, comparison):
    rows = row("a", {"x": 0}, utility=HIGH), row("b", {"x": 0}, utility=LOW)
    found = answer(comparison(*rows, failures=[FailedRun(name="a", point={"x": 1}, seed=0, error="no")]))
    assert found.headline == "a is the best at 1 of 2 settings"


@pytest.mark.parametrize("levels", [(-80, -90), (-80, -80)])
@pytest.mark.parametrize("points", [[{}], [{"x": 0}, {"x": 1}]])
def test_nothing_is_said_of_significance_where_nothing_was_tested(row, comparison, levels, points):
    rows = [row(name, point, rsrp_dbm=[dbm]) for point in points for name, dbm in zip("ab", levels, strict=True)]
    recorded = EntryResult.unranked("recorded", Score(kpis=Kpis(rsrp_dbm=-60)))
    assert "signific" not in comparison(*rows, recorded)._repr_html_()


@pytest.mark.parametrize(
    ("seeds", "points", "headline"),
    [
        (4, [{}], "a leads b on net utility, but drops far more links"),
        (1, [{}], "a leads on net utility, in a single run, but drops far more links"),
        (4, [{"x": 0}, {"x": 1}], "a leads at all 2 settings, but drops far more links"),
    ],
)
def test_a_leader_that_drops_far_more_links_is_not_called_better(row, comparison, seeds, points, headline):
    dropping = {"utility": [900] * seeds, "handovers": [50] * seeds, "reestablishments": [24] * seeds}
    steady = {"utility": [100] * seeds, "reestablishments": [1] * seeds}
    rows = [each for point in points for each in (row("a", point, **dropping), row("b", point, **steady))]
    found = answer(comparison(*rows))
    assert found.headline == headline
    assert found.prices[0].endswith("a drops 24.0 links a run, where b drops 1.0.")


def test_the_largest_price_comes_first_and_is_against_the_rival_that_does_best(row, comparison):
    leader = row("a", utility=HIGH, throughput_mbps=[4.9] * 4, throughput_p5_mbps=[1.8] * 4)
    near = row("near", utility=LOW, throughput_p5_mbps=[1.9] * 4)
    far = row("far", utility=[0] * 4, throughput_p5_mbps=[2.0] * 4)
    first, second = answer(comparison(leader, near, far)).prices
    assert "worse than far on 5th pct. throughput, by 0.20 Mbit/s (10.0%), and also does worse than near" in first
    assert "on mean throughput, by 0.10 Mbit/s (2.0%)" in second


def test_the_correction_hides_no_price(row, comparison):
    edge = [1.9, 1.8, 1.7, 1.6]
    assert 0.05 / 2 < ttest_rel(edge, [2] * 4).pvalue < 0.05
    leader = row("a", utility=HIGH, throughput_p5_mbps=edge)
    (price,) = answer(comparison(leader, row("b", utility=LOW, throughput_p5_mbps=[2.0] * 4))).prices
    assert "on 5th pct. throughput, by 0.25 Mbit/s (12.5%), which is not significant after correcting for many" in price
    assert "comparisons (p = 0.061)" in price


def test_a_lead_never_reads_as_zero(row, comparison):
    found = answer(comparison(row("a", utility=[100.2]), row("b", utility=[100])))
    assert found.finding.startswith("a leads b by less than 1 point")


def test_nobody_wins_if_every_app_is_ruled_out(row, comparison):
    study = comparison(
        *(row(name, utility=each, reestablishments=[11] * 4) for name, each in (("a", HIGH), ("b", LOW)))
    )
    assert answer(study).headline == "No winner: every app breaks a limit"
    assert verdict(study) == Verdict(rank_by="net_utility", leader=None, significant=False, ruled_out=["a", "b"])


def test_the_objective_says_which_kpi_decides_and_in_which_direction(row, comparison):
    rows = row("a", utility=HIGH, outage_pct=[3, 4, 3, 4]), row("b", utility=LOW, outage_pct=[1, 2, 1.1, 2])
    study = comparison(*rows, objective=Objective(rank_by="outage_pct"))
    assert answer(study).headline == "b is better than a on outage"
    assert verdict(study) == Verdict(rank_by="outage_pct", leader="b", significant=True, ruled_out=[])


@pytest.mark.parametrize(("failures_pct", "leader", "ruled_out"), [(2, "a", []), (2.01, "b", ["a"]), (None, "a", [])])
def test_a_limit_rules_out_the_best_score_only_beyond_its_bound(row, comparison, failures_pct, leader, ruled_out):
    rows = row("a", utility=HIGH, handover_failure_pct=[failures_pct] * 4), row("b", utility=LOW)
    study = comparison(*rows, objective=Objective(limits=["handover_failure_pct <= 2"]))
    expected = Verdict(rank_by="net_utility", leader=leader, significant=leader == "a", ruled_out=ruled_out)
    assert verdict(study) == expected
    assert answer(study).first_lines[1].startswith("Limit: handover failures at most 2% of attempts.")
    assert ("Ruled out: a (2.01%)." in answer(study).first_lines[1]) == bool(ruled_out)


def test_a_small_loss_at_the_fifth_percentile_stands_in_the_first_lines(row, comparison):
    worse = {"throughput_mbps": [2] * 4, "outage_pct": [50] * 4, "ping_pong_pct": [60] * 4, "handovers": [40] * 4}
    leader = row("a", utility=HIGH, throughput_p5_mbps=[1.9] * 4, **worse)
    rival = row("b", utility=LOW, throughput_p5_mbps=[2] * 4, ping_pong_pct=[0] * 4)
    found = answer(comparison(leader, rival))
    assert len(found.prices) == 5
    assert "5th pct. throughput" in found.first_lines[-1]
