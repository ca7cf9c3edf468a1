import runpy

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import NormalizeObservation, RecordEpisodeStatistics

import riclab.learning.gym  # noqa: F401
from ric.sdk import Agent, Enrichment, RadioObserver, RApp, Utility
from ric_schemas.errors import InputError
from short_runs import EXAMPLES, SHORT, short_run

ID = "riclab/Handover-v0"


def policy(features):
    """Uses leads, trends, load and the time on the cell."""
    return ((features[:, 4] + 0.2 * features[:, 7] - 0.1 * features[:, 10] > 0.2) & (features[:, 3] > 0.2)).astype(int)


def play(env, **reset):
    features, info = env.reset(**reset)
    rewards = []
    while "kpis" not in info:
        features, reward, terminated, truncated, info = env.step(policy(features))
        rewards.append(reward)
        assert not terminated.any()
        assert truncated.tolist() == ["kpis" in info] * env.num_envs
    return info["kpis"], np.array(rewards)


class Eager(RadioObserver):
    """Decides twice a second, acts in between too, and depends on events and enrichment."""

    report_ms = 200

    def __init__(self):
        super().__init__(period_ms=500)
        self.events, self.margin_db = 0, 100

    def on_events(self, events):
        self.events += len(events)

    def on_enrichment(self, enrichment):
        self.margin_db = enrichment.payload

    def between(self, report):
        lead_db = report.neighbour_rsrp_dbm[:, 0] - report.serving_rsrp_dbm
        urgent = lead_db > self.margin_db + self.events % 3
        return report.ue_id[urgent], report.neighbour_cell[urgent, 0]


def margin_from(data):
    return [Enrichment("margin", data.end_ms / 4000)]


class Enricher(RApp):
    def on_period(self, data):
        for each in margin_from(data):
            self.a1.put_enrichment(each.job, each.payload)


@pytest.mark.filterwarnings("error")
def test_the_environment_passes_gymnasiums_checker():
    check_env(gymnasium.make(ID, settings=SHORT).unwrapped)


@pytest.mark.filterwarnings("error")
def test_a_sub_environment_of_the_vector_form_passes_it_too():
    class Last(gymnasium.Env):
        """The checker takes no vector environment."""

        def __init__(self):
            self.vector = gymnasium.make_vec(ID, 120, settings=SHORT)
            self.observation_space = self.vector.single_observation_space
            self.action_space = self.vector.single_action_space

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            features, info = self.vector.reset(seed=seed, options=options)
            assert features in self.vector.observation_space
            return features[-1], info

        def step(self, action):
            *results, info = self.vector.step(np.full(120, action))
            return *(each[-1] if each.ndim > 1 else each[-1].item() for each in results), info

    check_env(Last(), skip_render_check=True, skip_close_check=True)


@pytest.mark.parametrize(
    ("scenario", "settings", "observer"),
    [
        ("urban-ring", {"ues.count": 100}, RadioObserver),
        ("urban-ring", {"ues.count": 100, "control_delay_ms": 0}, Eager),
        ("urban-ring", {"ues.count": 30, "tick_ms": 10}, RadioObserver),
        ("hex-macro", {"ues.count": 300, "handover.max_ues_per_cell": 6}, RadioObserver),
        ("hex-macro", {"ues.count": 300, "control_delay_ms": 250}, Eager),
    ],
)
def test_a_policy_gives_the_same_kpis_here_and_through_the_ric(scenario, settings, observer):
    class Deployed(Agent):
        companions = (Enricher,)

        def make_observer(self):
            return observer()

        def choose(self, features, action_mask):
            return policy(features)

    arguments = {"scenario": scenario, "settings": SHORT | settings, "observer": observer, "enrichment": margin_from}
    kpis, _ = play(gymnasium.make_vec(ID, settings["ues.count"], **arguments), options={"run_seed": 3})
    assert kpis[0] == short_run(Deployed, scenario=scenario, settings=settings, seed=3).kpis
    assert kpis[0].handovers > 5


def test_rewards_add_up_to_the_utility():
    env = gymnasium.make_vec(ID, 100, settings=SHORT | {"warmup_s": 0.1}, reward=Utility(per_reestablishment=0))
    kpis, rewards = play(env, seed=0)
    assert rewards.shape == (40, 100)
    assert rewards.sum() == pytest.approx(kpis[0].utility)


def test_more_sub_environments_than_ues_take_more_networks():
    kpis, rewards = play(gymnasium.make_vec(ID, 25, settings=SHORT | {"ues.count": 10}), seed=0)
    assert len({each.throughput_mbps for each in kpis}) == 3
    assert (rewards != 0).any(axis=0).all()


def test_the_ran_moves_the_ues_that_the_agent_does_not():
    kpis, _ = play(gymnasium.make_vec(ID, 1, settings=SHORT), seed=0)
    assert kpis[0].handovers > 10


def test_reset_seeds_never_give_the_runs_of_evaluation():
    env = gymnasium.make_vec(ID, 100, settings=SHORT)
    assert not np.array_equal(env.reset(seed=0)[0], env.reset(options={"run_seed": 0})[0])


def test_gymnasiums_vector_wrappers_see_whole_episodes():
    env = RecordEpisodeStatistics(NormalizeObservation(gymnasium.make_vec(ID, 3, settings=SHORT)))
    env.reset(seed=0)
    infos = [env.step(np.zeros(3, int))[-1] for _ in range(100)]
    assert [info["episode"]["l"].tolist() for info in infos if "episode" in info] == [[49] * 3] * 2


def test_o1_data_comes_before_the_decision_of_its_instant():
    times_ms = []

    class NonRealTime(RadioObserver):
        def on_o1(self, data):
            self.end_ms = data.end_ms

        def observe(self, report):
            times_ms.append((self.end_ms, report.time_ms))
            return super().observe(report)

    play(gymnasium.make_vec(ID, 100, settings=SHORT, observer=lambda: NonRealTime(period_ms=1000)), seed=0)
    assert times_ms == [(ms, ms) for ms in (1000, 2000, 3000, 4000)]


def test_mistakes_are_named():
    env = gymnasium.make_vec(ID, 2, settings=SHORT)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step([0, 0])
    with pytest.raises(InputError, match="did you mean 'run_seed'"):
        env.reset(options={"seed": 1})
    env.reset()
    with pytest.raises(ValueError, match="expected 2 action"):
        env.step([0])
    with pytest.raises(InputError, match="with UEs"):
        gymnasium.make(ID, settings={"ues.count": 0})


def test_the_stable_baselines_example_enters_its_policy_in_a_comparison(tmp_path, capsys, monkeypatch):
    pytest.importorskip("stable_baselines3")
    monkeypatch.setattr("riclab.experiments.cores", lambda: 1)
    runpy.run_path(str(EXAMPLES / "train_with_sb3.py"))["main"](tmp_path / "policy.npz", steps=25_000, seeds=1)
    assert "Difference from a3" in capsys.readouterr().out
