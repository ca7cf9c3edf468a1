"""Trains a handover policy with Stable-Baselines3, and compares it with A3 as an xApp.

pip install stable-baselines3
python examples/train_with_sb3.py policy.npz [STEPS]
"""

import sys
from pathlib import Path

import gymnasium
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv

import riclab
from riclab.cli.tables import show_comparison


class Sb3Env(VecEnv):
    """Stable-Baselines3 has a vector interface of its own, which resets in the step that ends an episode."""

    def __init__(self, env):
        self.env = env
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def reset(self):
        seed = self._seeds[0]
        self._reset_seeds()
        return self.env.reset(seed=seed)[0]

    def step_async(self, actions):
        self.actions = actions

    def step_wait(self):
        features, rewards, _, truncated, _ = self.env.step(self.actions)
        infos = [{} for _ in features]
        if truncated.all():
            infos = [{"terminal_observation": row, "TimeLimit.truncated": True} for row in features]
            features = self.reset()
        return features, rewards / 5, truncated, infos

    def close(self):
        self.env.close()

    def get_attr(self, name, indices=None):
        return [getattr(self.env, name)] * self.num_envs

    def env_is_wrapped(self, wrapper_class, indices=None):
        return [False] * self.num_envs

    def set_attr(self, *arguments, **keywords):
        raise NotImplementedError("the sub-environments are the UEs of one network")

    env_method = set_attr


def main(path, steps=1_000_000, seeds=10):
    if path.exists():
        sys.exit(f"{path} exists already")
    env = Sb3Env(gymnasium.make_vec("riclab/Handover-v0", num_envs=100, scenario="urban-ring"))
    options = {"n_steps": 125, "batch_size": 1250, "n_epochs": 4, "learning_rate": 3e-3, "gamma": 0.97}
    policy = PPO("MlpPolicy", env, seed=0, policy_kwargs={"net_arch": [32, 32]}, **options).learn(steps).policy

    # Plain arrays, since Stable-Baselines3's own files are pickles.
    layers = [*policy.mlp_extractor.policy_net[::2], policy.action_net]
    with path.open("xb") as file:
        np.savez(file, *(np.column_stack([each.weight.detach(), each.bias.detach()]) for each in layers))

    app = riclab.AppSpec(str(Path(__file__).with_name("sb3_agent.py")), {"weights": str(path)})
    show_comparison(riclab.compare("urban-ring", ["a3", app], seeds=seeds))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
