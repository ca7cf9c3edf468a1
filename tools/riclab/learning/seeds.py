"""Keeps the seeds of training apart from those of evaluation."""

from ric_schemas.errors import InputError

EVALUATION_SEEDS = range(2**62)
# The gap is wider than any comparison, so one that starts on an evaluation seed never reaches a training seed.
TRAINING_SEEDS = range(2**62 + 2**32, 2**63)


def require_evaluation_seed(seed: int) -> None:
    if seed not in EVALUATION_SEEDS:
        raise InputError(f"seed {seed} is not from 0 to 2^62 - 1; higher ones are kept for training")
