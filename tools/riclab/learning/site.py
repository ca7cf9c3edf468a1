"""A scenario as an app's preparation and training see it: surveys, trials and environments on training seeds."""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, Any

from e2sim.o1 import O1Collector, describe_cells
from e2sim.ran.network import Network
from e2sim.ran.radio import ModelRadio
from e2sim.scenario import MODES, Scenario
from e2sim.stepper import Ran
from ric.sdk.loading import AppSpec
from ric.sdk.observation import Enricher, Observer, Reward
from ric.sdk.preparation import RatedPower, Survey
from ric_schemas.errors import InputError
from ric_schemas.kpis import Kpis
from ric_schemas.o1 import PERIOD_MS, O1Cells, O1Data
from riclab.child_process import cores
from riclab.learning.seeds import TRAINING_SEEDS
from riclab.runs.hash_seed import standby_worker
from riclab.runs.job import Job
from riclab.runs.pool import run_all
from riclab.scenario_import import load_scenario

if TYPE_CHECKING:
    from gymnasium.vector import VectorEnv

TICKS_WORTH_A_WORKER = 50_000
"""Fewer take less time than starting a process."""

OnProgress = Callable[[float, float], object]


class SimulatedSite:
    """The `Site` of ric.sdk.preparation. The scenario's operator policies play no part in it.

    It never shows the channel of the scenario's own runs. Surveys see one that differs from it by
    `channel.change_since_survey`. Trials and environments see a third, which differs from the surveyed one by as much,
    so that a map is as wrong in a trial as it will be in a run.
    """

    modes: tuple[str, ...] = MODES

    def __init__(
        self,
        scenario: Scenario,
        app: AppSpec | None = None,
        on_progress: OnProgress | None = None,
        seeds: range = TRAINING_SEEDS,
        survey_change: float | None = None,
    ) -> None:
        """`survey_change` sets the surveyed channel apart, in place of the scenario's `change_since_survey`."""
        self._scenario = scenario.model_copy(update={"policies": ()})
        self._app, self._on_progress, self._seeds = app, on_progress, seeds
        self.ue_count, self.tick_ms = scenario.ues.count, scenario.tick_ms
        self.plmn = scenario.layout.plmn
        self.duration_s = scenario.duration_s
        self.slices = tuple(each.announced() for each in scenario.slices)
        self.objective = scenario.objective
        change = scenario.channel.change_since_survey
        self._survey_change = change if survey_change is None else survey_change
        self._surveyed = _redrawn(self._scenario, self._survey_change)
        self._on_trial = _redrawn(self._surveyed, change)

    @cached_property
    def cells(self) -> O1Cells:
        return describe_cells(self._empty_network)

    @cached_property
    def power(self) -> RatedPower:
        network = self._empty_network
        power = network.power
        return RatedPower(network.cell_states.can_sleep, power.asleep_w, power.idle_w, power.full_w)

    @cached_property
    def _empty_network(self) -> Network:
        empty = _changed(self._surveyed, {"ues.count": 0, "ues.tracks": ()})
        return Network(empty, ModelRadio(empty, self._seeds[0]))

    def survey(self, runs: int | range = 1, *, duration_s: float = 30, ues: int | None = None) -> list[Survey]:
        # The last tick of a run is not measured, so one more completes the last period.
        length_s = max(duration_s, PERIOD_MS / 1000) + 2 * self.tick_ms / 1000
        changes = {"warmup_s": 0, "duration_s": length_s, "ran_a3.enabled": True}
        asked_ues = self.ue_count if ues is None else ues
        granted_ues = max(math.ceil(asked_ues * self._scenario.o1.survey_share), min(asked_ues, len(self.modes)))
        scenario = _changed(self._surveyed, changes | {"ues.count": granted_ues})
        return [_survey(scenario, seed) for seed in self._seeds_of(runs)]

    def evaluate(
        self,
        settings: Sequence[Mapping[str, object]],
        runs: int | range,
        *,
        app: str | None = None,
        duration_s: float = 20,
    ) -> list[list[Kpis]]:
        spec = AppSpec(app) if app else self._app
        if spec is None:
            raise InputError("name the app to evaluate")
        scenario = load_scenario(self._on_trial, {"duration_s": duration_s})
        specs = [AppSpec(spec.source, {**spec.controls, **controls}) for controls in settings]
        jobs = [Job(scenario=scenario, apps=(each,), seed=seed) for seed in self._seeds_of(runs) for each in specs]
        results = run_all(jobs, cores(), self.progress) if jobs else []
        return [[result.kpis for result in results[index :: len(specs)]] for index in range(len(specs))]

    def evaluate_a3(
        self, settings: Sequence[tuple[float, int]], runs: int | range, *, duration_s: float = 20
    ) -> list[list[Kpis]]:
        from riclab.learning.a3_sweep import sweep_a3

        scenario = load_scenario(self._on_trial, {"duration_s": duration_s})
        if scenario.ran_a3.enabled:
            controls = [{"offset_db": offset_db, "ttt_ms": ttt_ms} for offset_db, ttt_ms in settings]
            return self.evaluate(controls, runs, app="a3", duration_s=duration_s)

        def in_a_worker(seed: int) -> list[Kpis]:
            with standby_worker() as worker:
                results = worker.call("sweep_a3", scenario=scenario, seed=seed, settings=settings)
            return [Kpis.model_validate(kpis) for kpis in results]

        seeds = self._seeds_of(runs)
        if len(seeds) * len(settings) * scenario.end_ms / scenario.tick_ms < TICKS_WORTH_A_WORKER:
            by_run = [sweep_a3(scenario, seed, settings) for seed in seeds]
        else:
            with ThreadPoolExecutor(cores()) as threads:
                by_run = list(threads.map(in_a_worker, seeds))
        return [[run[index] for run in by_run] for index in range(len(settings))]

    def environment(
        self,
        observer: Callable[[], Observer],
        reward: Reward | None = None,
        *,
        num_envs: int | None = None,
        enrichment: Enricher | None = None,
    ) -> "VectorEnv[Any, Any, Any]":
        from riclab.learning.gym import HandoverVectorEnv

        return HandoverVectorEnv(num_envs, self._on_trial, observer=observer, reward=reward, enrichment=enrichment)

    def variant(self, settings: Mapping[str, object], scenario: str | None = None) -> "SimulatedSite":
        changed = _changed(load_scenario(scenario) if scenario else self._scenario, settings)
        return SimulatedSite(changed, self._app, self._on_progress, self._seeds, self._survey_change)

    def progress(self, done: float, total: float) -> None:
        if self._on_progress:
            self._on_progress(done, total)

    def _seeds_of(self, runs: int | range) -> list[int]:
        return [self._seeds[run] for run in (runs if isinstance(runs, range) else range(runs))]


def _redrawn(scenario: Scenario, share: float) -> Scenario:
    """The scenario with this share of the variance of its shadowing and LOS state drawn anew."""
    if not share:
        return scenario
    channel = scenario.channel.model_copy(update={"redrawn": (*scenario.channel.redrawn, share)})
    return scenario.model_copy(update={"channel": channel})


def _changed(scenario: Scenario, settings: Mapping[str, object]) -> Scenario:
    """With fewer UEs, the flight plans of those that have gone go too."""
    if isinstance(count := settings.get("ues.count"), int):
        settings = {"flights.plans": [plan for plan in scenario.flights.plans if plan.ue_id < count], **settings}
    return load_scenario(scenario, settings)


def _survey(scenario: Scenario, seed: int) -> Survey:
    radio = ModelRadio(scenario, seed)
    network = Network(scenario, radio)
    ran = Ran(network)
    collector = O1Collector(network, seed)
    periods = []
    while not network.ended:
        ran.step()
        if not network.ended and (data := collector.collect()):
            periods.append(data)
    return Survey(tuple(periods), O1Data.joined(periods), radio.mobility.mode.copy())
