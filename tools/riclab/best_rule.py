"""Measures handover apps against the best rule, over seeds and sites: tables, paired tests and the frontier.

The best rule of a site is the setting of A3, gated A3 or conditional handover that has the fewest changes of cell
among those that meet the scenario's objective on training runs. docs/learning.md is the guide.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from e2sim.scenario import Scenario
from ric.sdk.loading import AppSpec
from ric_apps.a3_gated import GatedA3
from ric_apps.a3_tuned import A3Tuned
from ric_apps.cho import ChoTuned
from ric_apps.tuning import FASTEST_A3
from ric_schemas.kpis import CELL_CHANGES
from riclab.experiments import compare
from riclab.learning.oracle import oracle
from riclab.planning import Entry, label
from riclab.report import drawing
from riclab.report.ranking import t_tests
from riclab.results import Comparison, Estimate, Estimates, estimate_of
from riclab.scenario_import import load_scenario
from riclab.training import prepare

TUNED_RULES: dict[str, type[A3Tuned | GatedA3 | ChoTuned]] = {
    "a3-tuned": A3Tuned,
    "a3-gated": GatedA3,
    "cho-tuned": ChoTuned,
}
CHANGES = "changes_per_ue_min"
"""The key of handovers plus re-establishments per UE-minute, beside the KPIs of a result."""
COLUMNS = {
    "Changes per UE-minute": (CHANGES, 2),
    "Mbit/s": ("throughput_mbps", 2),
    "5th percentile": ("throughput_p5_mbps", 2),
    "Failures %": ("handover_failure_pct", 2),
    "Outage %": ("outage_pct", 3),
}
"""By heading, the KPI and its decimals."""
FRONTIER_OFFSETS_DB = (1, 2, 3, 4, 5, 6, 8)

Settings = Mapping[str, object]


class Difference(NamedTuple):
    """One result minus another, paired by seed and site."""

    estimate: Estimate
    p: float
    """Of a two-sided t-test. With several sites it allows for the runs of a site being alike."""


@dataclass(frozen=True)
class BestRuleStudy:
    """The same seeds on each of several sites. A result is an `Estimate` for each KPI, over all of those runs.

    Example:
        study = BestRuleStudy("urban-ring")
        print(study.table({"`ahc`": study.run("ahc")}))
    """

    scenario: str | Path = "urban-ring"
    settings: Settings = field(default_factory=dict)
    seeds: range = range(1000, 1030)
    site_seeds: Sequence[int] = range(100, 105)
    """By default, seeds and sites that no built-in app was trained or developed on."""

    def run(self, app: Entry, settings: Settings | None = None) -> Estimates:
        """Run an app. `settings` are for what changes no rule's run, such as the survey or the position error."""
        return self._on_each_site(lambda site_seed: self._compare(app, site_seed, settings or {}))

    def oracle(self, handover_cost_mbit: float, outage_cost_mbit_s: float = 100) -> Estimates:
        """Run the oracle at these costs."""
        return self._on_each_site(
            lambda site_seed: oracle(
                self._site(site_seed),
                handover_cost_mbit=[handover_cost_mbit],
                outage_cost_mbit_s=outage_cost_mbit_s,
                seeds=len(self.seeds),
                first_seed=self.seeds[0],
            )
        )

    @cached_property
    def chosen_rules(self) -> dict[int, AppSpec]:
        """The best rule of each site, as a plain app with its controls."""
        return {site_seed: _best_rule_of(self._site(site_seed)) for site_seed in self.site_seeds}

    @cached_property
    def best_rule(self) -> Estimates:
        """The result of each site's best rule."""
        return self._on_each_site(lambda site_seed: self._compare(self.chosen_rules[site_seed], site_seed, {}))

    @cached_property
    def most_a3_mbps(self) -> float:
        """The mean throughput of the best A3 setting. The floor is a share of it."""
        results = [self.run(f"a3:offset_db={offset_db},ttt_ms={ttt_ms}") for offset_db, ttt_ms in FASTEST_A3]
        return max(result["throughput_mbps"].mean or 0 for result in results)

    def table(self, results: Mapping[str, Estimates]) -> str:
        """A Markdown table of the best rule and these results, by name.

        A cell has the mean with its 95% interval, and in brackets its share of the best rule's. A star marks a
        difference from the best rule with p < 0.05. The last column is the throughput that the floor applies to.
        """
        rows = []
        for name, result in {"Best rule": self.best_rule, **results}.items():
            cells = [self._cell(result, kpi, decimals) for kpi, decimals in COLUMNS.values()]
            rows.append([name, *cells, _share(result["throughput_mbps"].mean, self.most_a3_mbps, decimals=1)])
        return markdown_table(["", *COLUMNS, "Of A3's most Mbit/s"], rows)

    def site_table(self, result: Estimates) -> str:
        """A Markdown table with each site's best rule, and the means of this result and of that rule."""
        rows = []
        for index, (site_seed, rule) in enumerate(self.chosen_rules.items()):
            cells = []
            for kpi, decimals in COLUMNS.values():
                means = (_site_mean(each[kpi], index) for each in (result, self.best_rule))
                cells.append(" / ".join(f"{mean:.{decimals}f}" for mean in means))
            rows.append([str(site_seed), f"`{label(rule)}`", *cells])
        return markdown_table(["Site", "Best rule", *COLUMNS], rows)

    def rule_curves(self, offsets_db: Sequence[float] = FRONTIER_OFFSETS_DB) -> dict[str, list[Estimates]]:
        """For `draw_frontier`: the results of each rule's first variant, at each offset."""
        curves = {}
        for rule in (app.rule for app in TUNED_RULES.values()):
            curves[rule.app] = [self.run(AppSpec(rule.app, rule.variants[0](offset_db))) for offset_db in offsets_db]
        return curves

    def draw_frontier(self, curves: Mapping[str, Sequence[Estimates]], path: Path) -> None:
        """Save a figure of changes of cell against throughput and against outage, with a line for each name."""
        looks = {name: drawing.Look.nth(index)._asdict() for index, name in enumerate(curves)}
        legend = [drawing.key(name, **look) for name, look in looks.items()]
        floor_mbps = self._site(self.site_seeds[0]).objective.throughput_floor * self.most_a3_mbps
        floor_look = {"color": drawing.GREY, "linestyle": ":"}
        with drawing.house_style():
            figure, panels = drawing.panels(2, 2, 3.0, legend=[*legend, drawing.key("floor", **floor_look)])
            for axes, kpi in zip(panels, ("throughput_mbps", "outage_pct"), strict=True):
                for name, results in curves.items():
                    changes = [result[CHANGES].mean or 0 for result in results]
                    axes.plot(changes, [result[kpi].mean or 0 for result in results], **looks[name])
                axes.set_xlim(left=0)
                axes.set_xlabel("Changes of cell per UE-minute")
            panels[0].axhline(floor_mbps, **floor_look)  # type: ignore[arg-type]
            panels[0].set_title("Mean throughput, Mbit/s")
            panels[1].set_title("Outage, % of UE time")
            panels[1].set_yscale("symlog", linthresh=0.01)
            panels[1].set_ylim(0, 2 * panels[1].get_ylim()[1])
            panels[1].yaxis.set_major_formatter("{x:g}")
            figure.savefig(path, dpi=110)

    def smaller(self, seeds: int, sites: int) -> "BestRuleStudy":
        """The study on the first so many of its seeds and sites."""
        return replace(self, seeds=self.seeds[:seeds], site_seeds=self.site_seeds[:sites])

    def _site(self, site_seed: int, settings: Settings | None = None) -> Scenario:
        return load_scenario(self.scenario, {**self.settings, **(settings or {}), "site_seed": site_seed})

    def _compare(self, app: Entry, site_seed: int, settings: Settings) -> Comparison:
        return compare(self._site(site_seed, settings), [app], seeds=len(self.seeds), first_seed=self.seeds[0])

    def _on_each_site(self, run: Callable[[int], Comparison]) -> Estimates:
        """Join the sites' results, and add the rate of changes and the share of a fallback rule."""
        scenario = self._site(self.site_seeds[0])
        ue_minutes = scenario.ues.count * scenario.duration_s / 60
        values: dict[str, list[float | None]] = {}
        for site_seed in self.site_seeds:
            (row,) = run(site_seed).apps
            changes = Estimate.of([(count or 0) / ue_minutes for count in estimate_of(CELL_CHANGES, row.kpis).values])
            fallback_pct = row.fallback_pct or changes.only([False] * len(self.seeds))
            for name, estimate in (row.kpis | {CHANGES: changes, "fallback_pct": fallback_pct}).items():
                values.setdefault(name, []).extend(estimate.values)
        return {name: Estimate.of(each, len(self.site_seeds)) for name, each in values.items()}

    def _cell(self, result: Estimates, kpi: str, decimals: int) -> str:
        text = interval(result[kpi], decimals)
        if result is self.best_rule:
            return text
        star = "\\*" if difference(result[kpi], self.best_rule[kpi]).p < 0.05 else ""
        return f"{text} ({_share(result[kpi].mean, self.best_rule[kpi].mean)}{star})"


def difference(ours: Estimate, theirs: Estimate) -> Difference:
    """The paired difference of two estimates from one study."""
    estimate = ours.minus(theirs)
    (p,) = t_tests(np.array([estimate.values], float), estimate.sites)
    return Difference(estimate, float(p))


def weighted_sum(result: Estimates, weights: Mapping[str, float]) -> Estimate:
    """An app's own objective: each run's sum of these KPIs, with their weights."""
    total = sum(weight * np.array(result[kpi].values, float) for kpi, weight in weights.items())
    return Estimate.of(np.asarray(total).tolist(), result[CHANGES].sites)


def interval(estimate: Estimate, decimals: int) -> str:
    """The mean, and half the width of its 95% interval."""
    if estimate.mean is None:
        return "none"
    spread = "" if estimate.ci95 is None else f" ±{estimate.ci95:.{decimals}f}"
    return f"{estimate.mean:z.{decimals}f}{spread}"


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table whose cells are already text."""
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _best_rule_of(scenario: Scenario) -> AppSpec:
    """Tune each rule, or read its tuning from the cache. All have the same training runs, so their merits compare."""
    models = {app: app.model_kind.read(prepare(name, scenario)) for name, app in TUNED_RULES.items()}
    best = max(models, key=lambda app: (models[app]["meets_objective"].item(), models[app]["merit"].item()))
    controls = {
        name: int(value) if value == int(value) else round(value, 2)
        for name, value in best.rule.chosen(models[best]).items()
    }
    return AppSpec(best.rule.app, controls)


def _site_mean(estimate: Estimate, site: int) -> float:
    by_site = np.array(estimate.values, float).reshape(estimate.sites, -1)
    return float(np.nanmean(by_site[site]))


def _share(ours: float | None, theirs: float | None, decimals: int = 0) -> str:
    return f"{ours / theirs:.{decimals}%}" if ours is not None and theirs else "-"
