from pathlib import Path

import pytest

import riclab
from ric_apps.uav_ddqn.policy import NETWORK_FILE, SHIPPED_NETWORK, fixed_rule_values
from ric_apps.uav_ddqn.state import Feature

torch = pytest.importorskip("torch")

from ric_apps.uav_ddqn import training  # noqa: E402
from ric_apps.uav_ddqn.ddqn import QNetwork  # noqa: E402

APP, SMALL = "uav-ddqn:survey_flights=20", {"layout.sites": 3, "duration_s": 3, "warmup_s": 0}


def weights(path):
    return torch.nn.utils.parameters_to_vector(training.stored_network(path).parameters()).detach()


def test_an_untrained_network_decides_as_the_fixed_rule_does():
    features = torch.rand(50, 9, len(Feature))
    values = training.new_network()(features, torch.ones(50, 9, dtype=torch.bool))
    assert values.argmax(dim=1).tolist() == fixed_rule_values(features.numpy()).argmax(axis=1).tolist()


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
    monkeypatch.setattr(training, "GLOBAL_MODEL", training.Schedule(rounds=2, steps=35))
    monkeypatch.setattr(training, "FLIGHT_SCENARIOS", dict(list(training.FLIGHT_SCENARIOS.items())[-2:]))
    done = riclab.train(APP, settings=SMALL, out=tmp_path)
    assert [step for step, loss in done.curves["loss"] if loss > 0][-1] == 70
    assert riclab.run("uav-city", f"{APP},network={tmp_path / NETWORK_FILE}", settings=SMALL).fallback_pct < 100


@pytest.mark.parametrize("start", [SHIPPED_NETWORK, Path(__file__).with_name("version-1") / "network.onnx"])
def test_fine_tuning_sets_out_from_the_given_network(monkeypatch, tmp_path, start):
    monkeypatch.setattr(training, "TRANSFER", training.Schedule(rounds=1, steps=100, first_rate=1e-4))
    riclab.train(APP, settings=SMALL, out=tmp_path, start_from=start)
    # Adam moves a weight by about the learning rate a step, at most.
    assert 0 < (weights(tmp_path / NETWORK_FILE) - weights(start)).abs().max() < 100 * 2e-4
