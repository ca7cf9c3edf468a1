"""`riclab train ahc`: the outage guard from KPI feedback, and then each entry's ranker by PPO."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from ric.sdk import Site
from ric.sdk.preparation import Arrays
from ric_apps.ahc import guard_training, ranker_training
from ric_apps.ahc.advisor import FEATURES, Advisor, Ranker
from ric_apps.ahc.controls import AhcControls, PaperControls
from ric_apps.ahc.links import GUARD_FEATURES, REPORT_MS
from ric_apps.ahc.modules import Actor, Critic, OutageGuard
from ric_apps.ahc.networks import GUARD, kind_of, load_network, ranker_name
from ric_apps.ahc.ranking import CANDIDATES
from ric_apps.ahc.rollout import Pair, Period, roll_out
from ric_apps.ahc.selector import Guard, Options, Selector
from ric_apps.ahc.site_model import SiteModel, fit_site
from ric_apps.learning.networks import load_weights, to_onnx
from ric_apps.learning.training import Training
from ric_schemas.columns import Float32Array, Int64Array
from ric_schemas.kpis import Kpis

FIRST_SITE_SEED = 2**40
"""Far from any site that a user would name, so that no network has seen the site that it is judged on."""
SCENARIOS = (None, None, "hex-macro")
"""The training sites. None is the scenario that was asked for."""
RUN = {"warmup_s": 0, "duration_s": 30, "tick_ms": REPORT_MS, "ran_a3.enabled": False}
GUARD_RUNS = 24
GUARD_CROWD = {"ues.count": 400, "ues.pedestrian.share": 0.3, "ues.drone.share": 2.5, "ues.uav.share": 2.5}
"""Load plays no part in outage, and UEs aloft have the most of it."""
UPDATES = {"plan": 20, "paper": 12}
RUNS_PER_UPDATE = 8
ACTOR_RATE, CRITIC_RATE = 1e-3, 3e-3


class _Place(NamedTuple):
    site: Site
    model: Arrays


def train(site: Site, controls: AhcControls, training: Training) -> None:
    """`controls` set the utility of the entry that was named. The other entry keeps its defaults."""
    entries = {each.state: each for each in (AhcControls(), PaperControls(), controls)}
    learners = {state: _Learner(each) for state, each in entries.items()}
    if training.start_from:
        load_weights(learners[controls.state].actor, training.start_from, kind_of(ranker_name(controls.state)))
    parts = {f"{state} {name}": part for state in learners for name, part in learners[state].parts.items()}
    done = training.restore(**parts)

    places = list(_places(site))
    stages: list[Callable[[], object]] = [partial(_teach_guard, places, entries["plan"], training)]
    for state, learner in learners.items():
        stages += [partial(learner.update, update, places, training) for update in range(UPDATES[state])]
    for index, stage in enumerate(stages[done:], start=done + 1):
        stage()
        training.checkpoint(index, **parts)
        site.progress(index, len(stages))

    for state, learner in learners.items():
        _save(training, ranker_name(state), learner.actor, (CANDIDATES, FEATURES[state]))


class _Learner:
    def __init__(self, controls: AhcControls) -> None:
        self._controls = controls
        self.actor, self._critic = Actor(FEATURES[controls.state]), Critic(FEATURES[controls.state])
        self._optimiser = torch.optim.Adam([{"params": each.parameters()} for each in (self.actor, self._critic)])
        self.parts = {"actor": self.actor, "critic": self._critic, "optimiser": self._optimiser}

    def update(self, index: int, places: Sequence[_Place], training: Training) -> None:
        controls = self._controls
        rng = np.random.default_rng([training.seed, list(FEATURES).index(controls.state), index])
        choose = partial(ranker_training.sample, controls=controls, rng=rng)
        guard, runs, kpis = load_network(GUARD, training.folder), [], []
        for run in range(RUNS_PER_UPDATE):
            periods, run_kpis = _run(places, run, controls, guard, _running(self.actor), choose, rng)
            runs.append(ranker_training.trajectory(periods, controls))
            kpis.append(run_kpis)

        left = 1 - index / UPDATES[controls.state]
        for group, rate in zip(self._optimiser.param_groups, (ACTOR_RATE * left, CRITIC_RATE), strict=True):
            group["lr"] = rate
        figures = ranker_training.improve(self.actor, self._critic, self._optimiser, runs, rng)
        figures["episode_reward"] *= controls.score_unit
        for name in "handovers_per_ue_min", "throughput_mbps", "outage_pct", "ping_pong_pct":
            figures[name] = float(np.mean([getattr(each, name) or 0 for each in kpis]))
        episodes = (index + 1) * RUNS_PER_UPDATE
        training.log(episodes, **{f"{controls.state} {name}": value for name, value in figures.items()})


def _places(site: Site) -> Iterator[_Place]:
    for index, scenario in enumerate(SCENARIOS):
        variant = site.variant(RUN | {"site_seed": FIRST_SITE_SEED + index}, scenario)
        yield _Place(variant, fit_site(variant))


def _teach_guard(places: Sequence[_Place], controls: AhcControls, training: Training) -> None:
    crowded = [_Place(site.variant(GUARD_CROWD), model) for site, model in places]
    parts = []
    for run in range(GUARD_RUNS):
        periods, _ = _run(crowded, run, controls, _unguarded, None, guard_training.cling, training.rng)
        parts.append(guard_training.examples(periods, training.rng))
    guard = OutageGuard()
    guard_training.fit_guard(guard, parts, training)
    _save(training, GUARD, guard, (GUARD_FEATURES,))


def _unguarded(features: Float32Array) -> Float32Array:
    return np.zeros(len(features), np.float32)


def _run(
    places: Sequence[_Place],
    number: int,
    controls: AhcControls,
    guard: Guard,
    ranker: Ranker | None,
    choose: Callable[[Options], Int64Array],
    rng: np.random.Generator,
) -> tuple[Sequence[Period], Kpis]:
    """One run in eight is at the last site. Two go without the classifier or the forecasts, as users may."""
    turn = number % 8
    site, model = places[-1 if turn == 7 else turn % max(len(places) - 1, 1)]
    controls = controls.model_copy(update={5: {"classifier": False}, 6: {"forecasts": False}}.get(turn, {}))
    selector = Selector(guard)
    selector.set_cells(dict.fromkeys(site.cells.id.tolist()))
    return roll_out(site, Pair(Advisor(SiteModel(model), controls, ranker), selector, choose), int(rng.integers(2**62)))


def _running(module: torch.nn.Module) -> Callable[[Float32Array], Float32Array]:
    @torch.inference_mode()
    def run(features: Float32Array) -> Float32Array:
        result: Float32Array = module(torch.from_numpy(features)).numpy()
        return result

    return run


def _save(training: Training, name: str, module: torch.nn.Module, shape: tuple[int, ...]) -> None:
    example = {"features": np.zeros((2, *shape), np.float32)}
    training.save(f"{name}.onnx", to_onnx(module, kind_of(name), example, ["output"]))
