"""Prints the tables of docs/ahc.md as Markdown, and draws its figure: `python examples/ahc_study.py [PART ...]`.

Most parts have 30 seeds on each of five sites. `--seeds N` and `--sites N` make them smaller.
"""

import argparse
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean

import numpy as np

import riclab
from ric_apps.ahc.cell_ranker import RESIDUAL_FADES_M
from ric_apps.ahc.controls import AhcControls, PaperControls
from ric_apps.ahc.measurements import places
from ric_apps.ahc.mode_classification import MODES
from ric_apps.ahc.site_model import kinematics_of, load_site, positions_after
from ric_apps.ahc.trajectory_prediction import constant_velocity
from ric_apps.learning.reports import all_cells
from riclab.best_rule import CHANGES, BestRuleStudy, difference, interval, markdown_table
from riclab.learning.seeds import EVALUATION_SEEDS
from riclab.learning.site import SimulatedSite
from riclab.report.wording import counted
from riclab.results import Estimate, Estimates

FIGURE = Path(__file__).parents[1] / "docs/images/ahc-frontier.png"
FILE_TRAFFIC = {"traffic.model": "ftp", "traffic.file_mb": 0.5, "traffic.files_per_s": 1}
WRONG_MAPS = {
    "All of the channel redrawn": {"channel.change_since_survey": 1},
    "A tenth of the survey": {"o1.survey_share": 0.1},
    "10 m of position error": {"o1.position_error_m": 10},
}
CAUTIOUS = "ahc:caution=2,fairness_weight=0.05"
BOLD = "ahc:caution=0.1"
ABLATIONS = ("forecasts=false", "classifier=false", "refresh=false", "conditional=false", "actuation=policy")
ORACLE_COSTS_MBIT = (5, 20)
ORACLE_OUTAGE_MBIT_S = 1000
HORIZONS_S = np.array([0.1, 1, 4, 8])


@cache
def study_of(scenario: str, seeds: int, sites: int, files: bool = False) -> BestRuleStudy:
    return BestRuleStudy(scenario, FILE_TRAFFIC if files else {}).smaller(seeds, sites)


def show(title: str, study: BestRuleStudy, table: str) -> None:
    size = f"{counted(len(study.site_seeds), 'site')} with {counted(len(study.seeds), 'seed')} each"
    print(f"\n### {title}: `{study.scenario}`, {size}\n\n{table}", flush=True)


def oracles(study: BestRuleStudy, costs_mbit: Sequence[float] = ORACLE_COSTS_MBIT) -> dict[str, Estimates]:
    return {f"Oracle, {cost} Mbit a handover": study.oracle(cost, ORACLE_OUTAGE_MBIT_S) for cost in costs_mbit}


def utility(study: BestRuleStudy, result: Estimates, controls: AhcControls) -> Estimate:
    """The terms of the app's utility that have a KPI, in Mbit per UE-minute."""
    tuned = (load_site(riclab.prepare("ahc", settings={"site_seed": site})) for site in study.site_seeds)
    throughput_weight = controls.throughput_weight or fmean(model.throughput_weight for model in tuned)
    kpi = {name: np.nan_to_num(np.array(estimate.values, float)) for name, estimate in result.items()}
    ping_pongs = kpi["handovers_per_ue_min"] * kpi["ping_pong_pct"] / 100
    failures = kpi[CHANGES] * kpi["handover_failure_pct"] / 100
    outage_s = 60 * kpi["outage_pct"] / 100
    total = (
        throughput_weight * 60 * kpi["throughput_mbps"]
        - controls.handover_weight * kpi[CHANGES]
        - controls.ping_pong_weight * ping_pongs
        - controls.outage_weight * (failures + outage_s)
    )
    return Estimate.of(total.tolist(), len(study.site_seeds))


def show_ppo_test(study: BestRuleStudy, controls: AhcControls, ours: Estimates, without_ppo: Estimates) -> None:
    pairs = {
        "Utility, Mbit per UE-minute": (utility(study, ours, controls), utility(study, without_ppo, controls)),
        "Changes per UE-minute": (ours[CHANGES], without_ppo[CHANGES]),
    }
    rows = []
    for name, pair in pairs.items():
        gain = difference(*pair)
        rows.append([name, *(f"{each.mean:.2f}" for each in pair), interval(gain.estimate, 2), f"{gain.p:.2g}"])
    show("PPO", study, markdown_table(["", "With PPO", "Without", "Difference", "p"], rows))


def ring(seeds: int = 30, sites: int = 5) -> None:
    study = study_of("urban-ring", seeds, sites)
    ours = study.run("ahc")
    without_ppo = study.run("ahc:ppo=false")
    results = {"`ahc`": ours, f"`{CAUTIOUS}`": study.run(CAUTIOUS), "`ahc:ppo=false`": without_ppo}
    show("The best rule", study, study.table(results | oracles(study)))
    show("By site, `ahc` / the best rule", study, study.site_table(ours))
    show_ppo_test(study, AhcControls(), ours, without_ppo)


def hex_macro(seeds: int = 30, sites: int = 5) -> None:
    study = study_of("hex-macro", seeds, sites)
    show("Full buffers", study, study.table({"`ahc`": study.run("ahc"), **oracles(study, [20])}))


def files(seeds: int = 30, sites: int = 5) -> None:
    study = study_of("hex-macro", seeds, sites, files=True)
    ours = {f"`{app}`": study.run(app) for app in ("ahc", BOLD)}
    show("File traffic", study, study.table(ours | oracles(study, [20])))


def wrong_maps(seeds: int = 30, sites: int = 5) -> None:
    study = study_of("urban-ring", seeds, sites)
    results = {name: study.run("ahc", settings) for name, settings in WRONG_MAPS.items()}
    for part in "ppo", "refresh":
        results[f"All redrawn, `{part}=false`"] = study.run(f"ahc:{part}=false", {"channel.change_since_survey": 1})
    show("Wrong maps", study, study.table(results))


def ablation(seeds: int = 30, sites: int = 5) -> None:
    study = study_of("urban-ring", seeds, sites)
    apps = ["ahc", *(f"ahc:{each}" for each in ABLATIONS)]
    show("Ablation", study, study.table({f"`{app}`": study.run(app) for app in apps}))


def paper(seeds: int = 30, sites: int = 5) -> None:
    study = study_of("urban-ring", seeds, sites)
    results = {app: study.run(app) for app in ("a3", "load-balance", "ml-assisted", "ahc-paper", "ahc-paper:ppo=false")}
    rows = []
    for app, result in results.items():
        kpis = CHANGES, "throughput_mbps", "ping_pong_pct", "handover_failure_pct"
        rows.append([f"`{app}`", *(interval(result[kpi], 2) for kpi in kpis), interval(result["outage_pct"], 3)])
    headings = ["", "Changes per UE-minute", "Mbit/s", "Ping-pong %", "Failures %", "Outage %"]
    show("The paper's schemes", study, markdown_table(headings, rows))
    show_ppo_test(study, PaperControls(), results["ahc-paper"], results["ahc-paper:ppo=false"])


def frontier(seeds: int = 10, sites: int = 2) -> None:
    study = study_of("urban-ring", seeds, sites)
    curves = study.rule_curves([1, 2, 3, 5, 8])
    curves["ahc"] = [study.run(f"ahc:handover_weight={weight}") for weight in (5, 12, 30, 80)]
    curves["ahc-paper"] = [study.run("ahc-paper")]
    curves["oracle"] = list(oracles(study, [0.5, 2, 5, 20]).values())
    study.draw_frontier(curves, FIGURE)
    show("Frontier", study, f"It is in {FIGURE}.")


def models(seeds: int = 1, sites: int = 1) -> None:
    """On 700 UEs of one run on the live channel. The truth is what they report later, errors included."""
    study = study_of("urban-ring", 1, 1)
    scenario = riclab.load_scenario(study.scenario, {"site_seed": study.site_seeds[0]})
    model = load_site(riclab.prepare("ahc", scenario))
    (survey,) = SimulatedSite(scenario, seeds=EVALUATION_SEEDS, survey_change=0).survey(duration_s=40, ues=700)
    by_period = kinematics_of(survey)
    estimated = model.classifier.follow(np.array([each.descriptors for each in by_period]))[1:].argmax(axis=2)
    is_right = estimated[5:25] == survey.mode
    shares = [is_right.mean(), *(is_right[:, survey.mode == mode].mean() for mode in range(len(MODES)))]
    show("Modes told right, 6 to 25 s", study, markdown_table(["All", *MODES], [[f"{each:.1%}" for each in shares]]))

    cell, reported_dbm = all_cells(survey.data.history)
    level_dbm = np.full((*cell.shape[:2], len(model.cells)), np.nan)
    np.put_along_axis(level_dbm, places(model.cells, cell), reported_dbm, axis=2)

    def squared_errors(period: int) -> Iterable[tuple[str, np.ndarray]]:
        kinematics = by_period[period]
        mode = np.eye(len(MODES))[estimated[period]]
        path_m = model.trajectories.predict(kinematics, mode, np.append(0, HORIZONS_S))
        true_m = positions_after(survey, period, HORIZONS_S)
        paths_m = {"forest": path_m[:, 1:], "constant velocity": constant_velocity(kinematics, HORIZONS_S)}
        for name, forecast_m in paths_m.items():
            yield f"Position, {name} (m)", np.square(forecast_m - true_m)[..., :2].sum(axis=2).mean(axis=0)

        # Reports trail the channel by the filter's lag, so the map is read that much earlier on the path.
        mapped = model.map.at(path_m - kinematics.velocity_m_s[:, None] * model.lag_ms / 1000)
        mapped_dbm = mapped.share_db + mapped.total_dbm
        sample = 10 * period + 9
        last_dbm = level_dbm[sample][:, None]
        kept = np.exp(-np.linalg.norm(path_m - path_m[:, :1], axis=2) / RESIDUAL_FADES_M)[..., None]
        corrected_dbm = mapped_dbm + kept * (last_dbm - mapped_dbm[:, :1])
        later_dbm = level_dbm[sample + np.rint(10 * HORIZONS_S).astype(int)].swapaxes(0, 1)
        strongest = np.argsort(-last_dbm, axis=2)[..., :3]
        forecasts = {"forest": mapped_dbm[:, 1:], "forest and residual": corrected_dbm[:, 1:], "last value": last_dbm}
        for name, forecast_dbm in forecasts.items():
            error_db = np.take_along_axis(forecast_dbm - later_dbm, strongest, axis=2)
            yield f"RSRP of the 3 strongest, {name} (dB)", np.nanmean(error_db**2, axis=(0, 2))

    errors = [dict(squared_errors(period)) for period in range(5, 30)]
    rmse = {name: np.sqrt(np.mean([each[name] for each in errors], axis=0)) for name in errors[0]}
    rows = [[name, *(f"{value:.2f}" for value in values)] for name, values in rmse.items()]
    show("RMSE", study, markdown_table(["Forecast", *(f"{horizon:g} s" for horizon in HORIZONS_S)], rows))


PARTS: dict[str, Callable[..., None]] = {
    part.__name__.replace("_", "-"): part
    for part in (ring, wrong_maps, hex_macro, files, frontier, ablation, paper, models)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; all by default")
    parser.add_argument("--seeds", type=int, choices=range(2, 31), metavar="2..30", default=argparse.SUPPRESS)
    parser.add_argument("--sites", type=int, choices=range(1, 6), metavar="1..5", default=argparse.SUPPRESS)
    size = vars(parser.parse_args())
    chosen = size.pop("parts") or PARTS
    if not set(chosen) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    for name in chosen:
        PARTS[name](**size)
