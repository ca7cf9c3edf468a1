from pathlib import Path

import numpy as np

from ric.sdk import Agent


class Sb3Agent(Agent):
    """Runs the policy that train_with_sb3.py saved: `riclab run --app examples/sb3_agent.py:weights=policy.npz`."""

    class Controls(Agent.Controls):
        weights: Path

    def __init__(self) -> None:
        with np.load(self.controls.weights) as stored:
            self.layers = list(stored.values())

    def choose(self, features, action_mask):
        for layer in self.layers:
            logits = features @ layer[:, :-1].T + layer[:, -1]
            features = np.tanh(logits)
        return logits.argmax(axis=1)
