import pytest

import riclab
from ric_apps.learning.networks import load_weights
from ric_apps.uav_ddqn.policy import NETWORK, NETWORK_FILE, SHIPPED_NETWORK

torch = pytest.importorskip("torch")

from ric_apps.uav_ddqn import training  # noqa: E402
from ric_apps.uav_ddqn.ddqn import QNetwork  # noqa: E402

APP, SMALL = "uav-ddqn:survey_flights=20", {"layout.sites": 3, "duration_s": 3, "warmup_s": 0}


def weights(path):
    load_weights(network := QNetwork(training.FEATURES), path, NETWORK)
    return torch.nn.utils.parameters_to_vector(network.parameters()).detach()


def test_each_round_starts_all_agents_from_the_average_of_the_last():
    class Adding:
        """An agent whose learning adds a number to one weight."""

        def __init__(self, amount):
            self.amount, self.learner = amount, training.Learner(QNetwork(1), None, training.Hyperparameters())

        def learn(self, steps, learning_rate):
            self.learner.online.value.bias.data += self.amount
            return {"reached": self.learner.online.value.bias.item()}

    network, agents = QNetwork(1), [Adding(1), Adding(3)]
    torch.nn.init.zeros_(network.value.bias)
    assert list(training.rounds(agents, network, training.Schedule(2))) == [{"reached": 2}, {"reached": 4}]
    assert [each.value.bias.item() for each in (network, *(agent.learner.online for agent in agents))] == [4, 3, 5]


def test_training_writes_a_network_that_the_app_runs(monkeypatch, tmp_path):
    monkeypatch.setattr(training, "FROM_SCRATCH", training.Schedule(rounds=2, steps=25))
    done = riclab.train(APP, settings=SMALL, out=tmp_path)
    assert [step for step, loss in done.curves["loss"] if loss > 0] == [25, 50]
    assert riclab.run("uav-city", f"{APP},network={tmp_path / NETWORK_FILE}", settings=SMALL).fallback_pct < 100


def test_fine_tuning_sets_out_from_the_given_network(monkeypatch, tmp_path):
    monkeypatch.setattr(training, "FINE_TUNING", training.Schedule(rounds=1, steps=30, first_rate=1e-4))
    riclab.train(APP, settings=SMALL, out=tmp_path, start_from=SHIPPED_NETWORK)
    # Adam moves a weight by about the learning rate a step, at most.
    assert 0 < (weights(tmp_path / NETWORK_FILE) - weights(SHIPPED_NETWORK)).abs().max() < 30 * 2e-4
