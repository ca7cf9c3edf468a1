"""Puts a ranking in plain words."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ric_schemas.kpis import CELL_CHANGES, NET_UTILITY, Kpi
from ric_schemas.objective import Limit
from riclab.report.metrics import (
    EDGE_THROUGHPUT,
    NO_PRICES,
    REESTABLISHMENTS,
    RSRP,
    limited_kpis,
    limits_at,
    with_values,
)
from riclab.report.ranking import ALPHA, Breach, Gap, PointRanking, StudyRanking, rank
from riclab.report.settings import best_settings
from riclab.report.wording import MAX_LISTED, counted, listed, number, p_value, short, short_names, with_unit
from riclab.results import BestSetting, Comparison, describe

NAME_LETTERS = 60
FEW_SEEDS = 10
FIRST_PRICES = 3
"""So many of the leader's prices stand right under the headline."""
MAX_RULED_OUT = 8
MAX_SETTINGS = 20
FAR_MORE_DROPS = 2
"""An app drops far more links than another if it drops this many times as many, and at least one more in a run."""


class Answer(NamedTuple):
    headline: str
    finding: str
    """The evidence for the headline."""
    limits: list[str]
    """A sentence for each limit: what it is, and which apps it rules out."""
    prices: list[str]
    """A sentence for each KPI on which the leader does worse than a rival, with the largest loss first."""
    settings: list[str]
    """In a sweep, a sentence for each app on its best setting and those that are level with it."""
    remarks: list[str]
    method: str
    ranking: StudyRanking
    names: dict[str, str]
    """What the sentences call each app."""
    verdicts: list[str]
    """The outcome at each point of the ranking."""
    table_kpis: list[Kpi]
    """The columns of the table of gaps: the judged and limited KPIs, the 5th percentile, and any that is lost."""

    @property
    def sentences(self) -> list[str]:
        return [*self.first_lines, *self.prices[FIRST_PRICES:], *self.settings, *self.remarks]

    @property
    def first_lines(self) -> list[str]:
        """What must be read with the headline."""
        return [self.finding, *self.limits, *self.prices[:FIRST_PRICES]]


class _Claim(NamedTuple):
    headline: str
    finding: str
    remarks: Sequence[str] = ()


class _Loss(NamedTuple):
    """A KPI on which the leader at a point does worse than one of its contenders."""

    point: PointRanking
    rival: str
    gap: Gap

    @property
    def is_far_more_drops(self) -> bool:
        gap = self.gap
        far_more = gap.leader_mean >= max(FAR_MORE_DROPS * gap.rival_mean, gap.rival_mean + 1)
        return gap.kpi == REESTABLISHMENTS and far_more

    @property
    def share(self) -> float:
        """How much of the whole is lost, by which losses on different KPIs are put in order."""
        gap = self.gap
        if gap.kpi.is_percentage:
            return gap.size / 100
        whole = gap
        if gap.kpi == REESTABLISHMENTS:
            whole = next((each for each in self.point.rivals[self.rival] if each.kpi == CELL_CHANGES), gap)
        return gap.size / (max(abs(whole.leader_mean), abs(whole.rival_mean)) or 1)


def answer(comparison: Comparison) -> Answer:
    """Say which app is better, by how much, and at what price."""
    return _Writer(comparison).answer()


def relative(gap: Gap, signed: bool = False) -> str:
    """The gap in percent of the rival's mean.

    It is empty for a level in dBm, a percentage or a negative score, and beside a mean so near 0 that it says nothing.
    """
    if gap.difference.mean is None or gap.rival_mean <= 0 or gap.kpi.is_percentage:
        return ""
    percent = 100 * gap.difference.mean / gap.rival_mean
    if abs(percent) >= 1000:
        return ""
    return f"{percent:+z.1f}%".replace("-", "\N{MINUS SIGN}") if signed else f"{abs(percent):.1f}%"


class _Writer:
    """Works with whole names throughout, and shortens one only as it goes into a sentence."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._ranking = rank(comparison)
        names = [row.name for row in comparison.apps] + [failure.name for failure in comparison.failures]
        self._names = short_names(names, NAME_LETTERS)
        self._compared = [point for point in self._ranking.points if point.rivals]
        self._swept = len(self._ranking.points) > 1
        self._losses = [loss for point in self._compared for loss in _losses(point)]

    def answer(self) -> Answer:
        best = best_settings(self._comparison) if self._swept else []
        if not self._compared and len(best) == 1:
            claim = self._best_setting(best.pop())
        elif not self._compared and best:
            claim = _Claim("The best setting in each scenario", "")
        elif not self._compared:
            claim = self._no_ranking()
        elif self._swept:
            claim = self._sweep()
        else:
            claim = self._one_point(self._compared[0])
        tabled = {EDGE_THROUGHPUT, *limited_kpis(self._comparison), *(loss.gap.kpi for loss in self._losses)}
        return Answer(
            headline=claim.headline,
            finding=claim.finding,
            limits=self._limits(),
            prices=self._prices(),
            settings=[f"{claim.headline}. {claim.finding}" for claim in map(self._best_setting, best[:MAX_SETTINGS])],
            remarks=[*claim.remarks, *self._doubts()],
            method=_method(self._ranking, self._comparison) if self._compared else "",
            ranking=self._ranking,
            names=self._names,
            verdicts=[self._verdict(point) for point in self._ranking.points],
            table_kpis=self._ranking.judged + [kpi for kpi in self._ranking.others if kpi in tabled],
        )

    def _no_ranking(self) -> _Claim:
        if not self._ranking.judged and self._comparison.apps:
            deciding = self._comparison.known_kpis[self._comparison.judged_by.rank_by]
            return _Claim("These runs cannot rank the apps", f"None has a value for {deciding.label}.")
        with_results = {self._names[row.name] for row in self._comparison.apps if row.ranked}
        if len(with_results) != 1:
            return _Claim("These runs cannot rank the apps", "On no seed do all of them have a deciding KPI.")
        others_failed = any(self._names[each.name] not in with_results for each in self._comparison.failures)
        advice = "Every run of the other apps failed." if others_failed else "Add another app with --app to rank them."
        return _Claim(f"Only {listed(with_results)} has results, so there is nothing to compare", advice)

    def _best_setting(self, best: BestSetting) -> _Claim:
        name = self._names[best.name]
        kpi = self._ranking.judged[0]
        where = short(describe(best.point), 200)
        headline = f"{name} does best at {where}"
        finding = f"Its {kpi.label} there is {with_unit(number(best.mean, kpi), kpi.unit)}."
        rivals = "setting that keeps the limits" if best.ruled_out else "setting"
        if best.point in best.ruled_out:
            headline = f"{name} breaks a limit at every setting"
            finding = f"Limits aside, it does best at {where}. {finding}"
            rivals = "setting"
        if best.level:
            finding += f" Level with that: {_settings_listed(map(describe, best.level), MAX_RULED_OUT)}."
        elif best.tested:
            finding += f" Every other {rivals} is significantly worse."
        elif best.ruled_out and best.point not in best.ruled_out and len(self._comparison.runs) > 1:
            finding += " No other setting keeps the limits."
        return _Claim(headline, finding)

    def _one_point(self, point: PointRanking) -> _Claim:
        leader = self._names[point.leader]
        deciding = self._ranking.judged[0].label
        if point.all_ruled_out:
            return _Claim("No winner: every app breaks a limit", f"Limits aside, {self._standing(point)}.")
        if not point.contenders:
            finding = f"The limits decide, and not {deciding}. Limits aside, {self._standing(point)}."
            return _Claim(f"{leader} wins, as every other app is ruled out", finding)
        if not any(gap.direction for gaps in point.rivals.values() for gap in gaps):
            return _Claim("The apps are level", "Their means do not differ on any KPI that is shown.")

        runner_up, gaps = next(iter(point.contenders.items()))
        second = self._names[runner_up]
        gap = gaps[0]
        if gap.direction <= 0:
            level = [rival for rival, each in point.contenders.items() if each[0].direction <= 0]
            return _Claim(self._no_winner([point.leader, *level]), f"They are level on {deciding}.")

        lead = f"{leader} leads {second} by {_amount(gap)} in {deciding}"
        if gap.p is None:
            but = self._but_drops([point])
            if self._comparison.is_recording:
                return _Claim(f"{leader} leads on {deciding} in this recording{but}", f"{lead}.")
            return _Claim(f"{leader} leads on {deciding}, in a single run{but}", f"{lead}. Another seed may differ.")

        finding = f"{lead}, which is {'' if gap.won else 'not '}significant ({p_value(gap.p)})."
        beaten = [self._names[rival] for rival, each in point.contenders.items() if each[0].won]
        level = [rival for rival, each in point.contenders.items() if not each[0].won]
        if not level:
            remarks = [f"Its lead over {listed(beaten[1:])} is significant too."] if beaten[1:] else []
            return _Claim(self._winner(point), finding, remarks)

        remarks = [f"{leader} is significantly ahead of {listed(beaten)}."] if beaten else []
        if not gap.won:
            wins = [each for each in gaps if each.won]
            remarks += [f"{leader} does better than {second} on {win.kpi.label}, by {_amount(win)}." for win in wins]
        return _Claim(self._no_winner([point.leader, *level]), finding, remarks)

    def _standing(self, point: PointRanking) -> str:
        """How the leader stands to the best of its rivals, whether or not they are ruled out."""
        leader = self._names[point.leader]
        rival, gaps = next(iter(point.rivals.items()))
        gap = gaps[0]
        if not gap.direction:
            return f"{leader} is level with {self._names[rival]} on {gap.kpi.label}"
        side = "ahead of" if gap.direction > 0 else "behind"
        test = "" if gap.p is None else f", which is {'' if gap.significant else 'not '}significant ({p_value(gap.p)})"
        return f"{leader} is {side} {self._names[rival]} by {_amount(gap)} in {gap.kpi.label}{test}"

    def _no_winner(self, level: Sequence[str]) -> str:
        if len(level) > MAX_LISTED:
            return f"No clear winner among {len(level)} apps"
        return f"No clear winner between {listed(self._names[name] for name in level)}"

    def _winner(self, point: PointRanking) -> str:
        """The headline for a leader that is significantly ahead of every contender."""
        leader = self._names[point.leader]
        deciding = self._ranking.judged[0].label
        beaten = [rival for rival, gaps in point.rivals.items() if gaps[0].won]
        but = self._but_drops([point])
        if len(beaten) == 1:
            verb = "leads" if but else "is better than"
            return f"{leader} {verb} {self._names[beaten[0]]} on {deciding}{but}"
        apps = f"{len(point.rivals) + 1} apps"
        if len(beaten) < len(point.rivals):
            # An app that is ruled out may well have the higher score.
            apps = f"the {len(point.contenders) + 1} remaining apps"
        return f"{leader} {'comes first' if but else 'is the best'} of {apps} on {deciding}{but}"

    def _sweep(self) -> _Claim:
        """Every count here is of the points that `StudyRanking.is_won`, as are the verdicts in the table."""
        ranking = self._ranking
        deciding = ranking.judged[0].label
        total = len(ranking.points)
        won = [point for point in ranking.points if ranking.is_won(point)]
        if all(point.all_ruled_out for point in self._compared):
            return _Claim("No winner: every app breaks a limit at every setting", "")
        if not won:
            ahead = "significantly ahead" if ranking.tests else "ahead"
            finding = f"At no setting is one app {ahead} of all the others in {deciding}."
            return _Claim("No clear winner at any setting of the sweep", finding)

        wins = Counter(point.leader for point in won)
        most = wins.most_common(MAX_LISTED)
        finding = " ".join(self._wins([point for point in won if point.leader == name]) for name, _ in most)
        if len(wins) > 1:
            return _Claim("The best app depends on the swept values", finding)
        if 2 * len(won) < total:
            return _Claim(f"No clear winner at {total - len(won)} of {total} settings", finding)
        but = self._but_drops(won)
        verb = "is the best" if ranking.tests and not but else "leads"
        where = f"all {total}" if len(won) == total else f"{len(won)} of {total}"
        return _Claim(f"{self._names[won[0].leader]} {verb} at {where} settings{but}", finding)

    def _wins(self, won: Sequence[PointRanking]) -> str:
        """A sentence on the points that one app has won."""
        kpi = self._ranking.judged[0]
        margins = [next(iter(point.contenders.values()))[0].size for point in won if point.contenders]
        reasons = []
        if margins:
            span = " to ".join(dict.fromkeys([_size(min(margins), kpi), _size(max(margins), kpi)]))
            lead = "a significant lead" if self._ranking.tests else "a lead"
            reasons.append(f"with {lead} of {with_unit(span, kpi.difference_unit)} in {kpi.label}")
        if len(margins) < len(won):
            reasons.append("because every other app is ruled out")
        where = f"{len(won)} of {len(self._ranking.points)} settings"
        return f"{self._names[won[0].leader]} comes first at {where}, {', or '.join(reasons)}."

    def _verdict(self, point: PointRanking) -> str:
        if not point.rivals:
            return "nothing to compare"
        if point.all_ruled_out:
            return "every app breaks a limit"
        return f"{self._names[point.leader]} comes first" if self._ranking.is_won(point) else "no clear winner"

    def _but_drops(self, points: Sequence[PointRanking]) -> str:
        """What a headline must add if it names the leader of these points."""
        named = {point.point for point in points}
        drops = any(loss.is_far_more_drops and loss.point.point in named for loss in self._losses)
        return ", but drops far more links" if drops else ""

    def _prices(self) -> list[str]:
        """For each leader and KPI, the largest loss. Dropping far more links comes first, whatever its share.

        A loss at the 5th percentile, which a mean hides, is always among the first.
        """
        grouped: dict[tuple[str, Kpi], list[_Loss]] = {}
        for loss in self._losses:
            grouped.setdefault((loss.point.leader, loss.gap.kpi), []).append(loss)
        groups = list(grouped.values())
        for losses in groups:
            losses.sort(key=lambda loss: (loss.is_far_more_drops, loss.gap.size), reverse=True)
        groups.sort(key=lambda losses: (losses[0].is_far_more_drops, losses[0].share), reverse=True)
        edge = next((place for place, losses in enumerate(groups) if losses[0].gap.kpi == EDGE_THROUGHPUT), 0)
        if edge >= FIRST_PRICES:
            groups.insert(FIRST_PRICES - 1, groups.pop(edge))

        # A sweep can have many leaders. The table has the losses of all of them.
        shown = groups[: 2 * len(self._ranking.judged + self._ranking.others)]
        return [self._price(losses) for losses in shown]

    def _price(self, losses: Sequence[_Loss]) -> str:
        """A sentence on the first of these losses, which also names the other rivals at its point."""
        point, rival, gap = losses[0]
        leader = self._names[point.leader]
        text = f"{leader} does worse than {self._names[rival]} on {gap.kpi.label}, by {_amount(gap)}"
        if losses[0].is_far_more_drops:
            ours = number(gap.leader_mean, gap.kpi)
            theirs = number(gap.rival_mean, gap.kpi)
            text = f"{leader} drops {ours} links a run, where {self._names[rival]} drops {theirs}"
        if gap.p is not None and not gap.significant:
            text += f", which is not significant after correcting for many comparisons ({p_value(gap.p)})"
        others = [self._names[loss.rival] for loss in losses[1:] if loss.point is point]
        if others:
            text += f", and also does worse than {listed(others)}"
        where = f" at {short(point.point, 200)}" if self._swept else ""
        if any(loss.point is not point for loss in losses):
            where = f", largest{where}"
        return f"Trade-off{where}: {text}."

    def _limits(self) -> list[str]:
        points = self._ranking.points
        limits = dict.fromkeys(limit for point in points for limit in limits_at(self._comparison, point.point))
        # A limit between two KPIs is a safeguard, which is of interest only where it acts.
        sentences = [(limit, self._ruled_out_by(limit)) for limit in limits]
        return [
            f"Limit: {self._limit_in_words(limit)}. {outcome or self._kept(limit)}"
            for limit, outcome in sentences
            if outcome or not isinstance(limit.bound, str)
        ]

    def _limit_in_words(self, limit: Limit) -> str:
        known = self._comparison.known_kpis
        kpi = known[limit.kpi]
        if isinstance(limit.bound, str):
            return f"{kpi.label} {limit.relation_in_words} {known[limit.bound].label}"
        return f"{kpi.label} {limit.relation_in_words} {with_unit(f'{limit.bound:,.10g}', kpi.unit)}"

    def _ruled_out_by(self, limit: Limit) -> str:
        """A sentence on the apps that break this limit. It is empty if none does."""
        kpi = self._comparison.known_kpis[limit.kpi]
        broken: dict[str, dict[str, Breach]] = {}
        for point in self._ranking.points:
            for name, breaches in point.ruled_out.items():
                for breach in breaches:
                    if breach.limit == limit:
                        broken.setdefault(name, {})[point.point] = breach
        apps = []
        for name, by_point in broken.items():
            if not self._swept:
                (breach,) = by_point.values()
                detail = _beside_bound(breach, kpi)
            elif len(by_point) == len(self._ranking.points):
                detail = "at every setting"
            else:
                detail = f"at {_settings_listed(by_point, MAX_LISTED)}"
            apps.append(f"{self._names[name]} ({detail})")
        return f"Ruled out: {listed(apps, MAX_RULED_OUT)}." if apps else ""

    def _kept(self, limit: Limit) -> str:
        if with_values([self._comparison.known_kpis[limit.kpi]], self._comparison.apps):
            return "No app breaks it."
        return "No run has a value to check it by."

    def _doubts(self) -> list[str]:
        """Sentences on too few seeds, and on runs that failed."""
        comparison = self._comparison
        shared = [row.shared_seeds for row in comparison.with_means_on_shared_seeds().apps if row.ranked]
        seeds = max((len(comparison.seeds if each is None else each) for each in shared), default=0)
        sentences = []
        undecided = not all(map(self._ranking.is_won, self._compared))
        sites = len(comparison.site_seeds)
        if sites and undecided and sites < FEW_SEEDS:
            sentences.append(f"With only {sites} sites, few differences can be significant: raise --site-seeds.")
        if sites and seeds == 1:
            sentences.append("With one seed, the intervals cover the sites, but no other movement: raise --seeds.")
        elif self._ranking.tests and undecided and seeds < FEW_SEEDS:
            sentences.append(f"With only {seeds} seeds, few differences can be significant: raise --seeds.")
        if comparison.failures:
            failed = listed(dict.fromkeys(self._names[each.name] for each in comparison.failures))
            sentence = f"{counted(len(comparison.failures), 'run')} of {failed} failed."
            if any(shared):
                where = " at each setting" if self._swept else ""
                sentence += f" Means and tests cover only the seeds that all apps with results completed{where},"
                sentence += " which may be the easier ones."
            sentences.append(sentence)
        return sentences


def _losses(point: PointRanking) -> list[_Loss]:
    """Where the leader does worse than a contender. Dropping far more links counts even if it is not significant.

    A leader that has no contenders is held against its best rival. At the 5th percentile, it is held against all.
    """
    if point.all_ruled_out:
        return []
    held_against = list(point.contenders) or list(point.rivals)[:1]
    candidates = [
        _Loss(point, rival, gap)
        for rival, gaps in point.rivals.items()
        for gap in gaps[1:]
        if gap.kpi not in NO_PRICES and (rival in held_against or gap.kpi == EDGE_THROUGHPUT)
    ]
    return [loss for loss in candidates if loss.gap.lost or loss.is_far_more_drops]


def _settings_listed(points: Iterable[str], most: int) -> str:
    """The descriptions of points of a sweep, in a row. One that sets several keys stands in brackets."""
    shortened = (short(point, 200) for point in points)
    return listed((f"({point})" if "," in point else point for point in shortened), most)


def _beside_bound(breach: Breach, kpi: Kpi) -> str:
    """The mean that breaks a limit, with more digits if it would read as the bound itself."""
    text = number(breach.mean, kpi)
    bound = number(breach.bound, kpi)
    if text == bound:
        text = f"{breach.mean:,.6g}"
    if isinstance(breach.limit.bound, str):
        return f"{text} against {bound}"
    return with_unit(text, "%" if kpi.is_percentage else kpi.unit)


def _method(ranking: StudyRanking, comparison: Comparison) -> str:
    deciding = ranking.judged[0]
    method = f"Apps are ranked by {deciding.label}, and {deciding.better} is better."
    if comparison.is_recording and comparison.judged_by.rank_by == RSRP.name:
        method = f"{deciding.title} decides, since a recording tells neither throughput nor failures."
    if deciding == NET_UTILITY:
        method = f"Net utility decides: {NET_UTILITY.meaning}. Cell changes are handovers plus re-establishments."
    if ranking.tests:
        method += (
            f" Significant means p < {ALPHA} in a two-sided t-test, paired by seed, after Holm's correction for "
            f"{counted(ranking.tests, 'test')}: every pair of apps, on {listed(kpi.label for kpi in ranking.judged)}."
        )
    if comparison.site_seeds:
        method += " Intervals and tests cover both sites and seeds, and count no two runs on one site as independent."
    if ranking.other_tests:
        method += f" The other KPIs are corrected apart, for {counted(ranking.other_tests, 'test')}."
    return method


def _amount(gap: Gap) -> str:
    """The size of a gap with its unit, such as "0.20 Mbit/s (3.0%)"."""
    text = with_unit(_size(gap.size, gap.kpi), gap.kpi.difference_unit)
    text = re.sub(r"(?<![\d,.])1 points$", "1 point", text)
    percent = relative(gap)
    return f"{text} ({percent})" if percent else text


def _size(size: float, kpi: Kpi) -> str:
    """A difference that is not 0, written so that it does not read as 0."""
    if round(size, kpi.decimals):
        return number(size, kpi)
    return f"less than {number(10**-kpi.decimals, kpi)}"
