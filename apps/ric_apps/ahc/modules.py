"""The torch form of the networks. Only training imports this."""

import torch
from torch import Tensor, nn

from ric_apps.ahc.guard import GUARD_FEATURES

WIDTH, GUARD_WIDTH = 48, 32
BRIEF_OUTAGE_HARM = 0.1
"""Of one report in outage, as a share of a failed handover's."""


class Actor(nn.Module):
    """Scores each candidate with the same weights, beside a summary of all of them, so any number of cells will do.

    It starts at 0, which leaves the planner's ranking as it is.
    """

    def __init__(self, features: int) -> None:
        super().__init__()
        self.encode = nn.Sequential(nn.Linear(features, WIDTH), nn.ReLU())
        self.own, self.context = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH, bias=False)
        self.score = nn.Linear(WIDTH, 1, bias=False)
        nn.init.zeros_(self.score.weight)

    def forward(self, state: Tensor) -> Tensor:
        encoded = self.encode(state)
        hidden = torch.relu(self.own(encoded) + self.context(encoded.mean(dim=1, keepdim=True)))
        score: Tensor = self.score(hidden)[..., 0]
        return score


class Critic(nn.Module):
    """The first candidate is always the serving cell."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.encode = nn.Sequential(nn.Linear(features, WIDTH), nn.ReLU())
        self.value = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))

    def forward(self, state: Tensor) -> Tensor:
        encoded = self.encode(state)
        value: Tensor = self.value(torch.cat([encoded[:, 0], encoded.mean(dim=1)], dim=1))[:, 0]
        return value


class OutageGuard(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Linear(GUARD_FEATURES, GUARD_WIDTH), nn.ReLU()),
            *(nn.Linear(GUARD_WIDTH, GUARD_WIDTH), nn.ReLU()),
            nn.Linear(GUARD_WIDTH, 2),
        )
        # The direct term keeps links far weaker or stronger than any in training on the right side.
        self.direct = nn.Linear(GUARD_FEATURES, 2).requires_grad_(False)
        nn.init.zeros_(self.direct.weight)[:, :2] = -2
        nn.init.constant_(self.direct.bias, -5)
        self.harms = nn.Buffer(torch.tensor([1 - BRIEF_OUTAGE_HARM, BRIEF_OUTAGE_HARM]))

    def logits(self, features: Tensor) -> Tensor:
        """Of a failed handover and of outage, (links, 2)."""
        logits: Tensor = self.layers(features) + self.direct(features)
        return logits

    def forward(self, features: Tensor) -> Tensor:
        return self.logits(features).sigmoid() @ self.harms
