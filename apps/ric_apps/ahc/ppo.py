"""Proximal policy optimisation (Schulman et al., arXiv 1707.06347) for any actor-critic. It needs torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Hyperparameters:
    discount: float = 0.9
    gae_lambda: float = 0.8
    clip: float = 0.2
    entropy_bonus: float = 0.002
    value_weight: float = 0.5
    epochs: int = 2
    minibatch: int = 2048
    max_gradient_norm: float = 1.0


class Judgement(NamedTuple):
    """What the actor-critic now makes of steps that were taken. Shapes are (steps,)."""

    log_probability: Tensor
    entropy: Tensor
    value: Tensor


def advantages(reward: Tensor, value: Tensor, discount: float, gae_lambda: float) -> Tensor:
    """Generalised advantage estimation. `value` (steps + 1, ...) ends with that of the state after the last step."""
    result = reward + discount * value[1:] - value[:-1]
    for step in reversed(range(len(result) - 1)):
        result[step] += discount * gae_lambda * result[step + 1]
    return result


def clipped_objective(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    return torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()


def update(
    judge: Callable[[Tensor], Judgement],
    reward: Tensor,
    last_value: Tensor,
    optimiser: torch.optim.Optimizer,
    rng: np.random.Generator,
    settings: Hyperparameters,
) -> dict[str, float]:
    """Learn from one rollout with rewards (steps, environments), and return the mean of each term of the loss.

    `judge` takes indices into the flattened rollout. `last_value` is 0 for an episode that ended by itself.
    """
    with torch.no_grad():
        parts = [judge(rows) for rows in torch.split(torch.arange(reward.numel()), settings.minibatch)]
        old = Judgement(*map(torch.cat, zip(*parts, strict=True)))
        values = torch.cat([old.value.view_as(reward), last_value[None]])
        advantage = advantages(reward, values, settings.discount, settings.gae_lambda).flatten()
        returns = advantage + old.value
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)

    terms = []
    for _ in range(settings.epochs):
        for rows in torch.split(torch.from_numpy(rng.permutation(len(advantage))), settings.minibatch):
            new = judge(rows)
            ratio = (new.log_probability - old.log_probability[rows]).exp()
            surrogate = clipped_objective(ratio, advantage[rows], settings.clip)
            value_loss, entropy = (new.value - returns[rows]).square().mean(), new.entropy.mean()
            optimiser.zero_grad()
            torch.autograd.backward(settings.value_weight * value_loss - surrogate - settings.entropy_bonus * entropy)
            for group in optimiser.param_groups:
                torch.nn.utils.clip_grad_norm_(group["params"], settings.max_gradient_norm)
            optimiser.step()
            terms.append([each.item() for each in (surrogate, value_loss, entropy)])
    return dict(zip(("surrogate", "value_loss", "entropy"), np.mean(terms, axis=0).tolist(), strict=True))
