"""Puts a ranking in plain words."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from riclab.report.metrics import NET_UTILITY, NOTHING, RSRP, Metric, counted, short, yardstick
from riclab.report.ranking import ALPHA, Contest, Gap, Ranking, rank
from riclab.results import Comparison

NAMED = 3
"""A sentence names this many apps, and counts the rest."""
FEW_SEEDS = 10


class Answer(NamedTuple):
    headline: str
    sentences: list[str]
    method: str
    ranking: Ranking


def answer(comparison: Comparison) -> Answer:
    ranking = rank(comparison)
    contests = [contest for contest in ranking.contests if contest.rivals]
    names = {row.name for row in comparison.apps if row.ranked}
    if len(names) > 1 and any(gaps[0].difference.mean is not None for c in contests for gaps in c.rivals.values()):
        swept = len(ranking.contests) > 1
        headline, sentences = _sweep(contests, ranking.metrics[0]) if swept else _one_point(contests[0])
        method = _method(ranking)
    elif len(names) == 1:
        headline, method = f"Only {_name(*names)} has results, so there is nothing to compare", ""
        sentences = ["Add another app with --app to rank them."]
    else:
        headline, method = "These runs cannot rank the apps", ""
        sentences = ["No two apps have a deciding KPI on the same seed."]

    if ranking.tests and len(comparison.seeds) < FEW_SEEDS and not all(contest.clear for contest in contests):
        sentences.append(f"With only {len(comparison.seeds)} seeds, few differences can be significant: raise --seeds.")
    if barred := dict.fromkeys(f"“{_name(name)}”" for contest in contests for name in contest.barred):
        where = " at some settings" if any(len(contest.barred) < len(barred) for contest in contests) else ""
        sentences.append(f"Ruled out{where} for {yardstick(comparison).foul}: {_some(barred)}.")
    if comparison.failures:
        failed = _some(dict.fromkeys(_name(failure.name) for failure in comparison.failures))
        sentences.append(
            f"{counted(len(comparison.failures), 'run')} of {failed} failed, which may bias these results."
        )
    return Answer(headline, sentences, method, ranking)


def p_value(p: float | None) -> str:
    if p is None:
        return NOTHING
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def relative(gap: Gap, signed: bool = False) -> str:
    """A percentage of a level in dBm, of a percentage or of a negative score would mislead, and is left out."""
    if gap.difference.mean is None or (gap.rival_mean or 0) <= 0 or gap.metric.unit.startswith("%"):
        return ""
    percent = 100 * gap.difference.mean / (gap.rival_mean or 1)
    return f"{percent:+z.1f}%".replace("-", "\N{MINUS SIGN}") if signed else f"{abs(percent):.1f}%"


def _one_point(contest: Contest) -> tuple[str, list[str]]:
    leader = _name(contest.leader)
    if not contest.deciding:
        return f"{leader} wins, as every other app is ruled out", []
    deciding = {_name(rival): gap for rival, gap in contest.deciding.items()}
    second, gap = next(iter(deciding.items()))
    metric = gap.metric.name
    trades = _trades(contest)
    if not any(each.direction for gaps in contest.rivals.values() for each in gaps):
        return "The apps are level", ["They do not differ on any KPI that is judged."]

    if gap.direction <= 0:
        return f"No clear winner between {leader} and {second}", [f"Neither has a lead in {metric}.", *trades]

    lead = f"{leader} leads {second} by {_amount(gap)} in {metric}"
    if gap.p is None:
        doubt = "One run cannot show whether that is significant."
        return f"{leader} leads on {metric}, in a single run", [f"{lead}. {doubt}", *trades]

    sentences = [f"{lead}, which is {'' if gap.won else 'not '}significant ({p_value(gap.p)})."]
    beaten = [rival for rival, each in deciding.items() if each.won]
    level = [rival for rival in deciding if rival not in beaten]
    if level:
        between = f"among {len(level) + 1} apps" if len(level) >= NAMED else f"between {_some([leader, *level])}"
        headline = f"No clear winner {between}"
        sentences += [f"{leader} is significantly ahead of {_some(beaten)}."] if beaten else []
        wins = [each for each in next(iter(contest.rivals.values()))[1:] if each.won and not gap.won]
        sentences += [f"{leader} does better than {second} on {each.metric.name}, by {_amount(each)}." for each in wins]
    elif len(contest.rivals) == 1:
        headline = f"{leader} is better than {second} on {metric}"
    else:
        headline = f"{leader} is the best of {len(contest.rivals) + 1} apps on {metric}"
        sentences += [f"Its lead over {_some(beaten[1:])} is significant too."] if beaten[1:] else []
    return headline, sentences + trades


def _trades(contest: Contest) -> list[str]:
    """On each other metric, the rivals that beat the leader."""
    sentences = []
    for column in list(zip(*contest.rivals.values(), strict=True))[1:]:
        gaps = zip(contest.rivals, column, strict=True)
        if losses := [(rival, gap) for rival, gap in gaps if _is_loss(gap) and rival not in contest.barred]:
            (rival, gap), *rest = losses
            others = f", and also worse than {_some(_name(name) for name, _ in rest)}" if rest else ""
            sentences.append(
                f"Trade-off: {_name(contest.leader)} does worse than {_name(rival)} on {gap.metric.name}, "
                f"by {_amount(gap)}{others}."
            )
    return sentences


def _is_loss(gap: Gap) -> bool:
    return gap.direction < 0 and (gap.significant or gap.p is None)


def _sweep(contests: Sequence[Contest], metric: Metric) -> tuple[str, list[str]]:
    total = len(contests)
    leads = [
        (contest, gap) for contest in contests for gap in islice(contest.deciding.values(), 1) if gap.direction > 0
    ]
    leaders = Counter(contest.leader for contest, _ in leads)
    sentences = []
    for leader, count in leaders.most_common(NAMED):
        own = [(contest, gap) for contest, gap in leads if contest.leader == leader]
        margins = [abs(gap.difference.mean or 0) for _, gap in own]
        span = " to ".join(dict.fromkeys(map(metric.number, (min(margins), max(margins)))))
        sentences.append(
            f"{_name(leader)} leads on {metric.name} at {count} of {total} settings, by {span} {_unit(metric)}; "
            f"that is significant at {sum(contest.clear for contest, _ in own) or 'none'} of them."
        )
    traded = [gap for c in contests for rival in c.deciding for gap in c.rivals[rival][1:] if _is_loss(gap)]
    if traded:
        names = _some(dict.fromkeys(gap.metric.name for gap in traded))
        sentences.append(f"Trade-off: at some settings another app does better than the leader on {names}.")

    winners = Counter(contest.leader for contest in contests if contest.clear)
    if not winners:
        return "No clear winner at any setting of the sweep", sentences
    if len(winners) > 1:
        return "The best app depends on the swept values", sentences
    ((winner, count),) = winners.items()
    if 2 * count < total:
        return f"No clear winner at {total - count} of {total} settings", sentences
    where = f"all {total}" if count == total else f"{count} of {total}"
    return f"{_name(winner)} is the best at {where} settings", sentences


def _method(ranking: Ranking) -> str:
    deciding = ranking.metrics[0]
    method = f"{deciding.title} decides, since a recording tells neither throughput nor failures."
    if deciding is NET_UTILITY:
        method = (
            "Net utility decides: 1 point per Mbit delivered, less 5 per cell change and 10 more per ping-pong. "
            "Cell changes are handovers plus re-establishments, so dropping a link saves nothing."
        )
    if ranking.tests:
        method += (
            f" Significant means p < {ALPHA} in a two-sided t-test, paired by seed, after Holm's correction for "
            f"{ranking.tests:,} tests: every pair of apps, on each KPI that is judged."
        )
    return method


def _amount(gap: Gap) -> str:
    text = f"{gap.metric.number(abs(gap.difference.mean or 0))} {_unit(gap.metric)}"
    return f"{text} ({percent})" if (percent := relative(gap)) else text


def _unit(metric: Metric) -> str:
    """Of a difference."""
    return "dB" if metric is RSRP else "percentage points" if metric.unit.startswith("%") else metric.unit


def _name(name: str) -> str:
    return short(name, 60)


def _some(names: Iterable[str]) -> str:
    listed = list(names)
    if len(listed) > NAMED + 1:
        listed[NAMED:] = [f"{len(listed) - NAMED} others"]
    return " and ".join(filter(None, [", ".join(listed[:-1]), listed[-1]]))
