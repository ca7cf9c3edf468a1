"""Prints the tables of docs/uav.md as Markdown, and draws its figure: `python examples/uav_study.py [PART ...]`."""

import argparse
from pathlib import Path

from ric_apps.uav_ddqn.app import UavDdqn
from riclab.best_rule import CHANGES, BestRuleStudy, difference, interval, markdown_table, weighted_sum
from riclab.results import Estimate, Estimates

STUDY = BestRuleStudy("uav-city")
FIRST_SITE_SEEDS = 5
"""The most seeds in the parts that have only the first site."""
FIGURE = Path(__file__).parents[1] / "docs" / "images" / "uav-frontier.png"

DEFAULTS = UavDdqn.Controls()
REDRAWN = {"channel.change_since_survey": 1}
WORLDS = {
    "As `uav-city` is": {},
    "All of the channel redrawn": REDRAWN,
    "A tenth of the survey": {"o1.survey_share": 0.1},
    "10 m of position error": {"o1.position_error_m": 10},
}
PLANS = {
    "Straying by 10 m and 10% of speed": {"flights.error_m": 10, "flights.speed_error": 0.1},
    "Half leave their plans": {"flights.leave_share": 0.5},
    "No plans": {"flights.filed_share": 0},
}
FEWEST_CHANGES_MBIT = 5000
"""A handover costs the oracle so much that throughput only breaks ties."""
NEAR_FLOOR_MBIT = 130
"""The cost at which the oracle's throughput is near the floor."""


def oracle(study: BestRuleStudy, handover_cost_mbit: float) -> Estimates:
    """With outage weighed against handovers as the app does."""
    return study.oracle(handover_cost_mbit, handover_cost_mbit * DEFAULTS.outage_weight)


def target(side: BestRuleStudy) -> str:
    """The app and the oracle against the best rule, on all of the study's seeds."""
    ours = STUDY.run("uav-ddqn")
    results = {
        "`uav-ddqn`": ours,
        "Oracle, near the floor": oracle(STUDY, NEAR_FLOOR_MBIT),
        "Oracle, with no floor": oracle(STUDY, FEWEST_CHANGES_MBIT),
    }
    return f"{STUDY.table(results)}\n\n{STUDY.site_table(ours)}"


def worlds(side: BestRuleStudy) -> str:
    """The app with a map that is wrong, thin or blurred. None of these changes a rule's run."""
    results = {name: side.run("uav-ddqn", settings) for name, settings in WORLDS.items()}
    results["All redrawn, with `mend_map=false`"] = side.run("uav-ddqn:mend_map=false", REDRAWN)
    return side.table(results)


def own_cost(side: BestRuleStudy, result: Estimates) -> Estimate:
    """What the app minimises, in handovers per UAV-minute. Throughput counts as a share of A3's most."""
    weights = {
        CHANGES: 1,
        "outage_pct": DEFAULTS.outage_weight * 60 / 100,
        "throughput_mbps": -DEFAULTS.throughput_weight * 60 / side.most_a3_mbps,
    }
    return weighted_sum(result, weights)


def dqn(side: BestRuleStudy) -> str:
    """The paired test of the app's own cost, with the network and with the fixed rule."""
    rows = []
    for name, settings in WORLDS.items():
        with_dqn = own_cost(side, side.run("uav-ddqn", settings))
        without = own_cost(side, side.run("uav-ddqn:dqn=false", settings))
        paired = difference(with_dqn, without)
        p = "<0.01" if round(paired.p, 2) == 0 else f"{paired.p:.2f}"
        rows.append([name, *(interval(each, 2) for each in (with_dqn, without, paired.estimate)), p])
    return markdown_table(["", "Cost with the DQN", "Cost without", "Difference", "p"], rows)


def frontier(side: BestRuleStudy) -> str:
    """The figure, on the first site."""
    study = side.smaller(FIRST_SITE_SEEDS, sites=1)
    weights = sorted([0, DEFAULTS.throughput_weight, 0.15, 0.5])
    curves = study.rule_curves(offsets_db=(2, 4, 6, 8))
    curves["uav-ddqn"] = [study.run(f"uav-ddqn:throughput_weight={weight}") for weight in weights]
    curves["oracle"] = [oracle(study, cost_mbit) for cost_mbit in (FEWEST_CHANGES_MBIT, 300, NEAR_FLOOR_MBIT, 50, 15)]
    study.draw_frontier(curves, FIGURE)
    return f"Saved {FIGURE}"


def plans(side: BestRuleStudy) -> str:
    """The app when UAVs do not keep to their plans, on the first site."""
    study = side.smaller(FIRST_SITE_SEEDS, sites=1)
    columns = {CHANGES: 2, "throughput_mbps": 2, "handover_failure_pct": 2, "outage_pct": 3, "fallback_pct": 0}
    rows = []
    for name, settings in {"As planned": {}, **PLANS}.items():
        result = study.run("uav-ddqn", settings)
        rows.append([name, *(interval(result[kpi], decimals) for kpi, decimals in columns.items())])
    return markdown_table(["", "Changes per UE-minute", "Mbit/s", "Failures %", "Outage %", "Safe rule %"], rows)


PARTS = {part.__name__: part for part in (target, worlds, dqn, frontier, plans)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; all by default")
    parser.add_argument("--seeds", type=int, default=len(STUDY.seeds), help="on each site, in all parts but target")
    arguments = parser.parse_args()
    if not 2 <= arguments.seeds <= len(STUDY.seeds) or not set(arguments.parts) <= set(PARTS):
        parser.error(f"give 2 to {len(STUDY.seeds)} seeds, and parts from {', '.join(PARTS)}")
    side_study = STUDY.smaller(arguments.seeds, len(STUDY.site_seeds))
    for part in arguments.parts or PARTS:
        print(f"\n### {part}\n\n{PARTS[part](side_study)}", flush=True)
