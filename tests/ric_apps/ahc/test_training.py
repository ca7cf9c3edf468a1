import numpy as np
import pytest

import riclab
from e2sim.scenario_files import load_scenario
from ric_apps.ahc.rollout import play
from ric_apps.ahc.site_model import SITE_MODEL
from riclab.learning.site import SimulatedSite

torch = pytest.importorskip("torch")

from ric_apps.ahc import guard_training, ppo, training  # noqa: E402
from ric_apps.ahc.modules import Actor, Critic  # noqa: E402


def test_advantages_match_a_hand_calculation():
    # The errors are 1 + 0.5 * 2 - 1 = 1 and 2 + 0.5 * 4 - 2 = 2.
    assert ppo.advantages(torch.tensor([1.0, 2]), torch.tensor([1.0, 2, 4]), 0.5, 0.5).tolist() == [1.5, 2]


def test_the_objective_gives_no_credit_beyond_the_clip_and_all_the_blame():
    ratio = torch.tensor([1.5, 1.5, 0.5, 0.5])
    objective = ppo.clipped_objective(ratio, torch.tensor([1.0, -1, 1, -1]), 0.2)
    assert objective.item() == pytest.approx((1.2 - 1.5 + 0.5 - 0.8) / 4)


def test_ppo_learns_to_take_a_cell_that_pays_later_over_one_that_pays_now():
    """Of three cells, one pays 0.3 at once, and another 1 at the next step. The features say which, and what is due."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    rng, actor, critic = np.random.default_rng(0), Actor(3), Critic(3)
    optimiser = torch.optim.Adam([*actor.parameters(), *critic.parameters()], 0.01)
    patient_shares = []
    for _ in range(20):
        state, action = torch.zeros(9, 64, 3, 3), torch.zeros(8, 64, dtype=torch.int64)
        state[..., :2] = torch.eye(3)[torch.rand(9, 64, 3).argsort()][..., :2]
        with torch.no_grad():
            for step in range(8):
                action[step] = torch.distributions.Categorical(logits=actor(state[step])).sample()
                state[step + 1, :, :, 2] = state[step, range(64), action[step], 1:2]
            chosen, last_value = state[:8].take_along_dim(action[..., None, None], dim=2)[:, :, 0], critic(state[8])
        patient_shares.append(chosen[..., 1].mean())

        def judge(rows, states=state[:8].flatten(0, 1), actions=action.flatten()):  # noqa: B008
            policy = torch.distributions.Categorical(logits=actor(states[rows]))
            return ppo.Judgement(policy.log_prob(actions[rows]), policy.entropy(), critic(states[rows]))

        reward = 0.3 * chosen[..., 0] + chosen[..., 2]
        ppo.update(judge, reward, last_value, optimiser, rng, ppo.Hyperparameters(minibatch=128))
    assert patient_shares[0] == pytest.approx(1 / 3, abs=0.1)
    assert patient_shares[-1] > 0.9


def test_the_exact_twin_of_a_run_has_its_links_without_their_noise(village):
    site = SimulatedSite(load_scenario(village, {"duration_s": 1}))
    truth, noisy = guard_training.TrueLinks(site, 0.5).record(seed=1), guard_training.TrueLinks(site, 0.5)
    reports = []
    noisy.observe = lambda report, observe=noisy.observe: reports.append(report) or observe(report)
    play(site, noisy, seed=1)
    last = reports[-1]
    errors_db = last.serving_sinr_db - 10 * np.log10(truth.sinr(last.time_ms, last.ue_id, last.serving_cell))
    assert 0.1 < np.median(np.abs(errors_db)) < 2


def test_a_resumed_training_ends_as_an_unbroken_one_and_its_networks_run(village, village_model, monkeypatch, tmp_path):
    small = {"SCENARIOS": (None,), "GUARD_RUNS": 1, "GUARD_CROWD": {}, "PAIRS_PER_UPDATE": 1, "TRIAL_RUNS": 1}
    small |= {"UPDATES": {"plan": 2, "paper": 1}, "RUN": {"warmup_s": 0, "duration_s": 5}, "FIRST_SITE_SEED": 77}
    for name, value in (small | {"fit_site": lambda site: SITE_MODEL.read(village_model)}).items():
        monkeypatch.setattr(training, name, value)
    whole = riclab.train("ahc", village, out=tmp_path / "whole")

    update = training._Learner.update
    with monkeypatch.context() as patch, pytest.raises(Exception, match="ZeroDivisionError"):
        patch.setattr(
            training._Learner, "update", lambda self, index, *rest: 1 / 0 if index else update(self, 0, *rest)
        )
        riclab.train("ahc", village, out=tmp_path / "broken")
    resumed = riclab.train("ahc", village, out=tmp_path / "broken", resume=True)

    assert resumed.curves == whole.curves
    for name in "guard", "ranker-plan", "ranker-paper":
        assert (resumed.folder / f"{name}.onnx").read_bytes() == (whole.folder / f"{name}.onnx").read_bytes()
    result = riclab.run(village, f"ahc:model={village_model},networks={whole.folder}", settings={"duration_s": 1})
    assert result.fallback_pct < 20
