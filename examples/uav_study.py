"""Reproduces the tables of docs/uav.md, as Markdown: `python examples/uav_study.py [PART ...] [--seeds N]`.

The transfer part needs the `train` extra.
"""

import argparse
import copy
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import riclab
from ric_apps.uav_ddqn.app import UavDdqn
from ric_apps.uav_ddqn.policy import NETWORK, SHIPPED_NETWORK
from ric_apps.uav_ddqn.radio_map import RadioMap
from riclab.learning.a3_sweep import sweep_a3
from riclab.learning.site import SimulatedSite
from riclab.results import EntryResult, Estimate

SCENARIO = "uav-city"
OUTAGE_LIMIT_PCT = 0.1
A3_SETTINGS = [(offset / 4, ttt_ms) for offset in range(25) for ttt_ms in (0, 100, 160)]
"""Offsets in dB and times-to-trigger. The first is `greedy`."""
WEIGHT = UavDdqn.Controls().outage_weight
UMI = {"channel.model": "UMi"}
CONDITIONS = {
    "Another site": {"site_seed": 7},
    "30-60 m": {"ues.uav.height_m": (30, 60)},
    "150-300 m": {"ues.uav.height_m": (150, 300)},
    "UMi-AV": UMI,
    "Straying by 10 m and 10% of speed": {"flights.error_m": 10, "flights.speed_error": 0.1},
    "Straying by 30 m and 20% of speed": {"flights.error_m": 30, "flights.speed_error": 0.2},
    "Half leave their plans": {"flights.leave_share": 0.5},
    "No plans": {"flights.filed_share": 0},
}
FIGURES = ["Handovers per UAV-minute", "Outage %", "Mbit/s"]


class Figures:
    """Over the seeds. Handovers include re-establishments."""

    def __init__(self, runs: Iterable[dict], fallback_pct: Estimate | None = None) -> None:
        runs = list(runs)
        scenario = riclab.load_scenario(SCENARIO)
        uav_minutes = scenario.ues.count * scenario.duration_s / 60
        self.handovers = Estimate.of([(run["handovers"] + run["reestablishments"]) / uav_minutes for run in runs])
        self.outage = Estimate.of([run["outage_pct"] for run in runs])
        self.throughput = Estimate.of([run["throughput_mbps"] for run in runs])
        self.fallback_pct = fallback_pct

    @classmethod
    def of(cls, entry: EntryResult) -> "Figures":
        by_seed = zip(*(each.values for each in entry.kpis.values()), strict=True)
        return cls((dict(zip(entry.kpis, values, strict=True)) for values in by_seed), entry.fallback_pct)

    def cells(self) -> list[str]:
        return [interval(self.handovers, 1), interval(self.outage, 3), interval(self.throughput, 1)]


def interval(estimate: Estimate, decimals: int) -> str:
    return f"{estimate.mean:.{decimals}f} ±{estimate.ci95:.{decimals}f}"


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def map_file(settings: dict, **controls: object) -> Path:
    """How plans are flown changes nothing in a survey, so those conditions share a map."""
    site = {key: value for key, value in settings.items() if not key.startswith("flights.")}
    return riclab.prepare(riclab.AppSpec("uav-ddqn", controls), SCENARIO, settings=site)


def read_map(settings: dict, **controls: object) -> RadioMap:
    return RadioMap(**UavDdqn.model_kind.read(map_file(settings, **controls)))


def ddqn(settings: dict, seeds: int, **controls: object) -> Figures:
    app = riclab.AppSpec("uav-ddqn", {"model": str(map_file(settings)), **controls})
    return Figures.of(riclab.compare(SCENARIO, [app], seeds=seeds, settings=settings, jobs=1).apps[0])


def a3(settings: dict, seeds: int) -> dict[tuple[float, int], Figures]:
    runs = [sweep_a3(riclab.load_scenario(SCENARIO, settings), seed, A3_SETTINGS) for seed in range(seeds)]
    return {setting: Figures(vars(run[index]) for run in runs) for index, setting in enumerate(A3_SETTINGS)}


def best_a3(sweep: dict[tuple[float, int], Figures]) -> tuple[float, int] | None:
    """The fewest handovers within the outage limit. It is picked on the very seeds that are reported, in its favour."""
    within = [setting for setting, figures in sweep.items() if figures.outage.mean <= OUTAGE_LIMIT_PCT]
    return min(within, key=lambda setting: sweep[setting].handovers.mean, default=None)


def oracle(settings: dict, seeds: int, *weights: float) -> Iterable[Figures]:
    """A handover costs so many Mbit that throughput only breaks ties."""
    for weight in weights:
        costs = {"handover_cost_mbit": [5000], "outage_cost_mbit_s": 5000 * weight}
        yield Figures.of(riclab.oracle(SCENARIO, seeds=seeds, settings=settings, **costs).apps[0])


def target(seeds: int) -> None:
    """Three times the seeds of the other parts."""
    sweep = a3({}, 3 * seeds)
    best = best_a3(sweep)
    rows = {"`greedy`": sweep[0, 0], "`a3`, by default": sweep[3, 160]}
    rows |= {"Best A3 within the limit: {:g} dB, {} ms".format(*best): sweep[best]} if best else {}
    rows |= {"`uav-ddqn`": ddqn({}, 3 * seeds), "Oracle": next(oracle({}, 3 * seeds, WEIGHT))}
    table(f"Unseen flights, {3 * seeds} seeds", ["", *FIGURES], ([name, *each.cells()] for name, each in rows.items()))


def curve(seeds: int) -> None:
    sweep = a3({}, seeds)
    rows = {f"A3, {offset} dB, 0 ms": sweep[offset, 0] for offset in (1, 2, 3, 4, 6)}
    rows |= {f"`uav-ddqn`, weight {weight}": ddqn({}, seeds, outage_weight=weight) for weight in (150, 50, 15, 5)}
    rows |= dict(zip(["Oracle, weight 150", "Oracle, weight 1"], oracle({}, seeds, 150, 1), strict=True))
    rows = {"`greedy`": sweep[0, 0]} | rows
    table("Handovers against outage", ["", *FIGURES], ([name, *each.cells()] for name, each in rows.items()))


def conditions(seeds: int) -> None:
    def row(name: str, settings: dict) -> list[str]:
        sweep, ours = a3(settings, seeds), ddqn(settings, seeds)
        best = interval(sweep[setting].handovers, 1) if (setting := best_a3(sweep)) else "none"
        fewest = interval(next(oracle(settings, seeds, WEIGHT)).handovers, 1)
        return [name, *ours.cells(), f"{ours.fallback_pct.mean:.0f}", *sweep[0, 0].cells()[:2], best, fewest]

    headings = ["", *FIGURES, "Fallback %", "`greedy` handovers", "`greedy` outage %", "Best A3", "Oracle"]
    table("Other conditions", headings, (row(*condition) for condition in CONDITIONS.items()))


def transfer(seeds: int) -> None:
    import torch

    from ric_apps.learning.networks import load_weights
    from ric_apps.uav_ddqn import training
    from ric_apps.uav_ddqn.ddqn import QNetwork
    from ric_apps.uav_ddqn.watch import Watch

    torch.set_num_threads(1)
    torch.manual_seed(0)
    city = SimulatedSite(riclab.load_scenario(SCENARIO))
    untrained, shipped = QNetwork(training.FEATURES), QNetwork(training.FEATURES)
    load_weights(shipped, SHIPPED_NETWORK, NETWORK)
    scratch, tuning = training.FROM_SCRATCH, training.FINE_TUNING

    def cost(network: QNetwork, settings: dict) -> float:
        """Minus the reward, on 40 training flights that are the same for every network."""
        radio_map = read_map(settings)
        env = city.variant(settings | {"ues.count": 40}).environment(
            lambda: training.BriefedObserver(Watch(radio_map, WEIGHT))
        )
        features, info = env.reset(seed=0)
        while "kpis" not in info:
            values = network(torch.from_numpy(features), torch.from_numpy(info["action_mask"]))
            features, *_, info = env.step(values.argmax(dim=1).numpy())
        kpis = info["kpis"][0]
        return (kpis.handovers + kpis.reestablishments) / 40 + WEIGHT * 60 * kpis.outage_pct / 100

    def stages(start: QNetwork, flights: Iterable[dict], schedule: training.Schedule) -> Iterator[QNetwork]:
        """The network at the start, and after each round."""
        yield start
        network, rng = copy.deepcopy(start), np.random.default_rng(0)
        maps = ((each, read_map(each, survey_flights=training.SURVEY_FLIGHTS)) for each in flights)
        agents = [training.Agent(city.variant(each), radio_map, network, rng) for each, radio_map in maps]
        for _ in training.rounds(agents, network, schedule):
            yield copy.deepcopy(network)

    def row(name: str, networks: Iterable[QNetwork], final: QNetwork, trained: int, tested: dict) -> list[str]:
        """A network has had the steps that it needs when it first comes within a quarter of the final cost."""
        enough = 1.25 * cost(final, tested)
        rounds = next((done for done, each in enumerate(networks) if cost(each, tested) <= enough), None)
        with TemporaryDirectory() as folder:
            (path := Path(folder) / "network.onnx").write_bytes(training.export(final))
            figures = ddqn(tested, seeds, network=str(path))
        needed = "not reached" if rounds is None else str(rounds * scratch.steps)
        return [name, needed, str(trained * scratch.steps), *figures.cells()]

    def trained_alone(
        name: str, start: QNetwork, flights: dict, schedule: training.Schedule, tested: dict
    ) -> list[str]:
        networks = list(stages(start, [flights], schedule))
        return row(name, networks, networks[-1], schedule.rounds, tested)

    def rows() -> Iterator[list[str]]:
        for name, flights in training.FLIGHT_SCENARIOS.items():
            yield trained_alone(f"One flight scenario: {name}", untrained, flights, scratch, {})
        averages = stages(untrained, training.FLIGHT_SCENARIOS.values(), scratch)
        yield row("Averaged", averages, shipped, scratch.rounds, {})
        yield trained_alone("UMi-AV: averaged, then fine-tuned", shipped, UMI, tuning, UMI)
        yield trained_alone("UMi-AV: from scratch", untrained, UMI, scratch, UMI)

    table("Averaging and transfer", ["Network", "Steps needed", "Steps trained", *FIGURES], rows())


PARTS = {part.__name__: part for part in (target, curve, conditions, transfer)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; all by default")
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    if arguments.seeds < 2 or not set(arguments.parts) <= set(PARTS):
        parser.error(f"an interval takes 2 seeds or more, and the parts are {', '.join(PARTS)}")
    for name in arguments.parts or PARTS:
        PARTS[name](arguments.seeds)
